"""Figures. Importing a module here loads Matplotlib, so the rest of pensolve does so only when asked to draw."""
