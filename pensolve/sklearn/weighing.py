"""Fit a stack's weights to out-of-fold predictions, tuning on folds that respect the user's splits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pensolve.data.roles import Inputs
from pensolve.data.table import Table
from pensolve.job import Job, read_spec, working
from pensolve.language.spec import NOWHERE, Spec
from pensolve.language.statements import parse
from pensolve.results.model import Model
from pensolve.sklearn.splits import FEWEST_PERIODS, Timeline
from pensolve.tuning.choice import fit_model
from pensolve_backends.arrays import Floats, Indices

MOST_ORIGINS = 5


@dataclass(frozen=True)
class Layer:
    """The problem whose coefficients are the weights, with a row for each out-of-fold prediction."""

    spec: Spec
    table: Table
    y: Any
    weights: Floats


def fit_weights(
    layer: Layer,
    params: Mapping[str, Any] | None,
    rows: Indices,
    groups: Indices | None,
    timeline: Timeline | None,
    n_jobs: int,
) -> Model:
    """`rows` gives the user's row behind each of the layer's; `groups` and `timeline` cover the user's rows."""
    spec, by, time = layer.spec, None, rows if timeline is None else timeline.periods[rows]
    if timeline and spec.tune.span == NOWHERE:
        spec = _rolling(spec, len(np.unique(time[layer.weights > 0])), timeline.gap)
    if groups is not None:
        by = groups[rows]
    elif not np.diff(rows).all():
        by = rows  # copies of one row share an outcome, so they must share a fold
    weights = None if np.all(layer.weights == 1) else layer.weights
    inputs = Inputs(layer.table, layer.y, weights)
    inputs = replace(inputs, time=time) if spec.tune.word.name == "rolling" else replace(inputs, by=by)
    with working(n_jobs):
        return fit_model(Job.bind(*read_spec(spec, params, {}), inputs, None, n_jobs, progress=False))


def _rolling(spec: Spec, periods: int, gap: int) -> Spec:
    """Take the most origins that leave the first one something to train on, beyond the gap."""
    fewest = FEWEST_PERIODS - 1
    possible = [k for k in range(fewest, MOST_ORIGINS + 1) if 0 < k * (periods // (k + 1)) < periods - gap]
    statement = f"tune: rolling({max(possible, default=fewest)}, gap={gap})"
    return replace(spec, text=f"{spec.text}\n{statement}", tune=parse(statement).tune)
