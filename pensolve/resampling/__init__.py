"""How far a fit would move on other data: refits on resamples and, for a stack, bounds."""
