"""Recognize terms that add up to one ridge, for which a single factorization serves a whole path."""

from collections.abc import Sequence

import numpy as np

from pensolve_backends.arrays import Floats
from pensolve_backends.terms import Separable, Term

# An eigendecomposition takes minutes past this side.
LARGEST_SIDE = 5000
# Eigenvalues under this share of the largest are rounding.
FLAT = 1e-13
# Two strengths keep one ratio along the path if it varies by no more than rounding.
PROPORTIONAL = 1e-14


def as_ridge(given: Sequence[Term], size: int) -> tuple[Floats, Floats, Floats] | None:
    """Return the strengths, weights and targets that write the terms as strength·Σ weight·(b − target)²/2."""
    terms = [term for term in given if isinstance(term, Separable)]
    if not terms or len(terms) < len(given):
        return None
    if not all(term.table.is_quadratic and not term.table.slope.any() for term in terms):
        return None
    strength = terms[0].table.curvature[:, 0]
    if not strength.any():
        return None
    weight, pulled = np.zeros((2, size))
    for term in terms:
        ratio = term.table.curvature.max() / strength.max()
        if not np.allclose(term.table.curvature[:, 0], ratio * strength, rtol=PROPORTIONAL, atol=0):
            return None
        share = ratio * term.weight * term.scale**2
        weight[term.columns] += share
        pulled[term.columns] += share * term.target
    return strength, weight, pulled / np.where(weight, weight, 1)
