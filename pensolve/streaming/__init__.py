"""Data that is too large for memory, or lives on a cluster: read in blocks, of which only sums are kept."""
