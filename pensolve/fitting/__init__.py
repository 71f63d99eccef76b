"""Fit a path on some rows: build the loss, choose a backend, and return the result in the user's units."""
