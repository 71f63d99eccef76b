"""Which fold each row is held out in."""

import numpy as np
from numpy.typing import NDArray

from pensolve.data.dataset import Dataset
from pensolve.errors import DataError, SpecError
from pensolve.language.calls import Use
from pensolve.text import counted
from pensolve_backends.arrays import Indices

DEFAULT_FOLDS = 10


def fold_of(ranks: Indices, k: int, seed: int, class_number: int = 0) -> Indices:
    """Return the folds of the rows with these ranks in their class. Each run of k ranks gets a seeded permutation.

    Only integer arithmetic is used, so the answer is the same on any machine and for any split of the rows.
    """
    runs, run_of = np.unique(ranks // k, return_inverse=True)
    stream = _mix(_mix(np.array([seed], np.uint64)) + np.array([class_number], np.uint64))
    keys = _mix(_mix(stream + runs.astype(np.uint64))[:, None] + np.arange(k, dtype=np.uint64))
    folds: Indices = np.argsort(keys, axis=1, kind="stable")[run_of, ranks % k]
    return folds


def _mix(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's output function (Steele, Lea and Flood, 2014)."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state ^ state >> np.uint64(31)


def assign_folds(tune: Use, dataset: Dataset) -> Indices:
    """Return each row's fold, counted from 0, with no fold empty."""
    k, rows = tune.option("k"), len(dataset.weights)
    if "folds" in dataset.labels:
        return _given_folds(tune, dataset)
    units, noun = (dataset.labels["by"].codes, "group") if "by" in dataset.labels else (np.arange(rows), "row")
    count = int(units.max()) + 1
    if count < (k or 2):
        advice = "Use fewer folds." if count > 1 else "Give each hyperparameter one value."
        raise DataError(f"cross-validation needs at least {counted(k or 2, noun)}, but has {count}", advice)
    if tune.word.name == "loo":
        return units
    return fold_of(units, k or min(DEFAULT_FOLDS, count), tune.option("seed"))


def _given_folds(tune: Use, dataset: Dataset) -> Indices:
    folds, name = dataset.labels["folds"].codes, dataset.roles.parts["folds"].name
    if not folds.any():
        raise DataError("every row is in the same fold", "Cross-validation needs at least two.", column=name)
    if groups := dataset.labels.get("by"):
        pairs = np.unique(np.column_stack([groups.codes, folds]), axis=0)
        if len(pairs) > len(groups.levels):
            raise SpecError(
                "the given folds split a group that 'by' keeps together", tune.span, "Use one or the other."
            )
    return folds
