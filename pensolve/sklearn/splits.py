"""The splits that a `cv` parameter stands for, and the order in time that they imply."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from pensolve_backends.arrays import Indices

DEFAULT_FOLDS = 5
# A rolling origin needs one period to start from and two to score.
FEWEST_PERIODS = 3


class Split(NamedTuple):
    train: Indices
    test: Indices


@dataclass(frozen=True)
class Timeline:
    """Each row's period, and how many periods the splits skip between training and testing."""

    periods: Indices
    gap: int


def make_splits(cv: Any, X: Any, y: Any, groups: Any, *, stratify: bool) -> list[Split]:
    if groups is not None and (cv is None or isinstance(cv, Integral)):
        cv = (StratifiedGroupKFold if stratify else GroupKFold)(DEFAULT_FOLDS if cv is None else cv)
    rows, splits = np.arange(len(y)), []
    for number, parts in enumerate(check_cv(cv, y, classifier=stratify).split(X, y, groups)):
        split = Split(*(rows[np.asarray(part)] if len(part) else rows[:0] for part in parts))
        if not (split.train.size and split.test.size):
            raise ValueError(f"split {number} of cv has no rows to {'test' if split.train.size else 'train'} on")
        if np.isin(split.test, split.train).any():
            raise ValueError(f"split {number} of cv tests rows that it trains on, which would reward memorizing")
        splits.append(split)
    if not splits:
        raise ValueError("cv gives no splits. A generator is used up by one fit, so pass a list.")
    return splits


def fold_labels(splits: list[Split], rows: int) -> Indices:
    """Return each row's fold, for splits that hold out each row once and train on all the others."""
    held_out = np.concatenate([split.test for split in splits])
    if not np.array_equal(np.sort(held_out), np.arange(rows)) or any(len(a) + len(b) != rows for a, b in splits):
        raise ValueError(
            "cv must hold out each row once, and train on all the others. For splits in time, write 'tune: rolling' "
            "in the spec. For any others, search over the estimator with GridSearchCV."
        )
    labels = np.empty(rows, np.int64)
    labels[held_out] = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
    return labels


def find_timeline(splits: list[Split], rows: int, groups: Indices | None) -> Timeline | None:
    """Return None unless the splits only ever predict forward: in the order of the rows, or else in their own."""
    if all(train.max() < test.min() for train, test in splits):
        periods = np.arange(rows)
        if groups is not None and (runs := np.cumsum(np.diff(groups, prepend=groups[0]) != 0))[-1] == groups.max():
            periods = runs
        gap = min(periods[test.min()] - periods[train.max()] - 1 for train, test in splits)
        return Timeline(periods, max(0, int(gap)))
    first_tested = np.full(rows, -1)
    for number, split in reversed(list(enumerate(splits))):
        first_tested[split.test] = number
    forward = all(first_tested[train].max() < number for number, (train, _) in enumerate(splits))
    return Timeline(first_tested, 0) if forward and first_tested.max() + 1 >= FEWEST_PERIODS else None
