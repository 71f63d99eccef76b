"""Losses with their data, in solver units. Each implements `problem.Smooth`."""
