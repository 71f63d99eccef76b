"""Tie a spec's names to features and values, and lower its terms to the backends' primitives."""
