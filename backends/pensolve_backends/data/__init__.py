"""The numbers that a loss is made from: rows, their moments, and a view of them that solvers multiply by."""
