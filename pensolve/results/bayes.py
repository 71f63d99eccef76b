"""The prior under which a penalized fit is the posterior mode."""

import numpy as np

from pensolve_backends.terms import Separable, Term


def describe_prior(
    penalties: list[Term], total_weight: float, noise: float | None, *, standardized: bool
) -> str | None:
    """Name the prior of an elastic-net penalty of one point. `noise` is σ, for squared loss only."""
    term = penalties[0] if penalties else None
    same = all(
        isinstance(other, Separable) and np.array_equal(other.columns, term.columns)
        for other in penalties
        if isinstance(term, Separable)
    )
    if not (isinstance(term, Separable) and same and noise != 0):
        return None
    tables = [other.table for other in penalties if isinstance(other, Separable)]
    variance = (noise or 1) ** 2 / total_weight
    l1, l2 = sum(table.slope[0, -1] for table in tables), sum(table.curvature[0, -1] for table in tables)
    parts = [f"a Laplace prior of scale {variance / l1:.4g}"] if l1 else []
    parts += [f"a normal prior with sd {np.sqrt(variance / l2):.4g}"] if l2 else []
    if not parts:
        return None
    plain = all(isinstance(other, Separable) and np.all(other.weight == 1) for other in penalties)
    subject = f"each penalized {'standardized ' * standardized}coefficient{'' if plain else ' with factor 1'}"
    taking = "" if noise is None else f", taking the noise to be the residuals' {noise:.4g}"
    return f"The penalty amounts to {' times '.join(parts)} on {subject}{taking}."
