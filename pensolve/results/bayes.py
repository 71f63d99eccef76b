"""The prior under which a penalized fit is the posterior mode."""

import numpy as np

from pensolve_backends.terms import Separable, Term


def describe_prior(
    penalties: list[Term], total_weight: float, noise: float | None, *, standardized: bool
) -> str | None:
    """Name the prior of one point's elastic-net terms, if they share their features. `noise` is squared loss's σ."""
    terms = [term for term in penalties if isinstance(term, Separable)]
    if noise == 0 or not all(np.array_equal(term.columns, terms[0].columns) for term in terms):
        return None
    variance = (noise or 1) ** 2 / total_weight
    l1, l2 = sum(term.table.slope[0, -1] for term in terms), sum(term.table.curvature[0, -1] for term in terms)
    parts = [f"a Laplace prior of scale {variance / l1:.4g}"] if l1 else []
    parts += [f"a normal prior with sd {np.sqrt(variance / l2):.4g}"] if l2 else []
    if not parts:
        return None
    plain = all(np.all(term.weight == 1) for term in terms)
    subject = f"each penalized {'standardized ' * standardized}coefficient{'' if plain else ' with factor 1'}"
    taking = "" if noise is None else f", if the noise has the residuals' sd of {noise:.4g}"
    return f"{' times '.join(parts)} on {subject}{taking}"
