"""Users' own penalties and losses: checked for convexity, and lowered to the primitives that built-ins use."""
