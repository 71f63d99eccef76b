"""Fit the base estimators: on each split to predict its held-out rows, and on all rows to keep."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.parallel import Parallel, delayed

from pensolve.sklearn.splits import Split
from pensolve_backends.arrays import Floats, Indices

Predict = Callable[[Any, Any], Floats]


@dataclass(frozen=True)
class BaseFits:
    """`predictions[i]` holds every estimator's prediction of row `rows[i]`. Rows ascend, and may repeat."""

    rows: Indices
    predictions: Floats
    estimators: dict[str, Any]


def fit_base_estimators(
    members: dict[str, Any],
    predict: Predict,
    X: Any,
    y: Any,
    weights: Floats | None,
    splits: list[Split],
    n_jobs: int | None,
) -> BaseFits:
    # One batch, with the longest fits first, leaves no worker idle between the two kinds.
    refits = [delayed(_fit)(name, member, X, y, weights) for name, member in members.items()]
    folds = [
        delayed(_predict_held_out)(name, member, predict, X, y, weights, split)
        for name, member in members.items()
        for split in splits
    ]
    results = Parallel(n_jobs=n_jobs)(refits + folds)
    starts = range(len(refits), len(results), len(splits))
    predictions = np.stack([np.concatenate(results[start : start + len(splits)]) for start in starts], axis=1)
    rows = np.concatenate([split.test for split in splits])
    order = np.argsort(rows, kind="stable")
    return BaseFits(rows[order], predictions[order], dict(zip(members, results[: len(refits)], strict=True)))


def _predict_held_out(
    name: str, member: Any, predict: Predict, X: Any, y: Any, weights: Floats | None, split: Split
) -> Floats:
    train, test = (_safe_indexing(X, rows) for rows in split)
    if get_tags(member).input_tags.pairwise:
        train, test = (_safe_indexing(part, split.train, axis=1) for part in (train, test))
    return predict(_fit(name, member, train, y[split.train], None if weights is None else weights[split.train]), test)


def _fit(name: str, member: Any, X: Any, y: Any, weights: Floats | None) -> Any:
    estimator = clone(member)
    try:
        estimator.fit(X, y, **({} if weights is None else {_weight_keyword(estimator): weights}))
    except Exception as error:
        error.add_note(f"This happened while fitting the stack's estimator {name!r} on {len(y):,} rows.")
        raise
    return estimator


def _weight_keyword(estimator: Any) -> str:
    """Without metadata routing, a pipeline takes weights only under the name of a step."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    return "sample_weight"
