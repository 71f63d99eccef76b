"""The numeric problem, its certificate and its solvers. Nothing here knows spec text, column names or files."""
