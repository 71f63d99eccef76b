"""What a stack gains over the two obvious alternatives: the plain average, and the best single candidate."""

import numpy as np

from pensolve.results.model import StackReport
from pensolve.tuning.holdout import Holdout
from pensolve_backends.arrays import Floats
from pensolve_backends.threads import blocks

BLOCK_CANDIDATES = 256


def report_on_stack(
    holdout: Holdout, metric: str, names: list[str], values: dict[str, float], scores: Floats
) -> StackReport | None:
    """`scores` are the stack's own, by fold. Everything is scored on the same held-out rows."""
    count = len(names)
    singles = [np.eye(part.stop - part.start, count, part.start) for part in blocks(count, BLOCK_CANDIDATES)]
    others = [holdout.score_fixed(values, coef[..., None]) for coef in (np.full((1, count), 1 / count), *singles)]
    table = np.hstack([scores[:, None], *others])
    scoring = np.isfinite(table).all(axis=1)
    if not scoring.any():
        return None
    means = np.average(table[scoring], axis=0, weights=holdout.weights[scoring])
    best = int(np.argmax(means[2:]) if metric == "auc" else np.argmin(means[2:]))
    return StackReport(metric, float(means[0]), float(means[1]), names[best], float(means[2 + best]))
