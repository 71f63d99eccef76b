"""Look inside a problem: in formulas, across backends, or as another library's input."""
