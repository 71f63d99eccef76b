"""Backends that hand the problem to another library's solver."""
