"""Fit a path on some rows: build the loss, choose a backend, and bring the certified result back to the user's units."""
