"""Which fold each row is held out in."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pensolve.data.dataset import Dataset
from pensolve.errors import DataError, SpecError
from pensolve.language.calls import Use
from pensolve.text import counted
from pensolve_backends.arrays import Floats, Indices, Mask

DEFAULT_FOLDS = 10


def fold_of(ranks: Indices, k: int, seed: int, class_number: int = 0) -> Indices:
    """Return the folds of the rows with these ranks in their class. Each run of k ranks gets a seeded permutation.

    Only integer arithmetic is used, so the answer is the same on any machine and for any split of the rows.
    """
    runs, run_of = np.unique(ranks // k, return_inverse=True)
    stream = _mix(_mix(np.array([seed], np.uint64)) + np.uint64(class_number))
    keys = _mix(_mix(stream + runs.astype(np.uint64))[:, None] + np.arange(k, dtype=np.uint64))
    folds: Indices = np.argsort(keys, axis=1, kind="stable")[run_of, ranks % k]
    return folds


def _mix(state: NDArray[Any]) -> NDArray[Any]:
    """SplitMix64's output function (Steele, Lea and Flood, 2014)."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(state ^ state >> np.uint64(31))


@dataclass(frozen=True)
class Folds:
    """The rows that each fold holds out, and those it trains on: all the others, unless `training` lists them."""

    held_out: list[Indices]
    training: list[Indices] | None = None
    notes: tuple[str, ...] = ()

    def training_weights(self, fold: int, weights: Floats) -> Floats:
        kept = np.zeros(len(weights), np.bool_)
        kept[self.held_out[fold] if self.training is None else self.training[fold]] = True
        return weights * (~kept if self.training is None else kept)

    def labels(self, rows: int) -> Indices:
        """Return each row's fold, or −1 if it is never held out."""
        labels = np.full(rows, -1)
        for fold, members in enumerate(self.held_out):
            labels[members] = fold
        return labels


def assign_folds(tune: Use, dataset: Dataset) -> Folds:
    if tune.word.name == "rolling" and "folds" not in dataset.labels:
        folds = _without_unfittable(_rolling(tune, dataset), dataset)
    else:
        folds = _sparing_rare_outcomes(_fold_labels(tune, dataset), dataset)
    if len(folds.held_out) < 2:
        raise DataError("fewer than two folds can be fitted and scored", "Give each hyperparameter one value.")
    return folds


def _fold_labels(tune: Use, dataset: Dataset) -> Indices:
    k, rows, strata = tune.option("k"), len(dataset.weights), dataset.response.strata
    if "folds" in dataset.labels:
        return _given_folds(tune, dataset)
    units, noun = (dataset.labels["by"].codes, "group") if "by" in dataset.labels else (np.arange(rows), "row")
    count = int(units.max()) + 1
    if count < (k or 2):
        advice = "Use fewer folds." if count > 1 else "Give each hyperparameter one value."
        raise DataError(f"cross-validation needs at least {counted(k or 2, noun)}, but has {count}", advice)
    if tune.word.name == "loo":
        return units
    k, seed = k or min(DEFAULT_FOLDS, count), tune.option("seed") or 0
    if strata is None:
        return fold_of(units, k, seed)
    classes, labels = rarest_classes(strata, units), np.empty(count, np.int64)
    if np.bincount(classes).max() < k:  # no class could fill the folds alone, so their ranks run on
        labels[np.argsort(classes, kind="stable")] = fold_of(np.arange(count), k, seed)
        return labels[units]
    for number in np.unique(classes).tolist():
        labels[classes == number] = fold_of(np.arange(np.sum(classes == number)), k, seed, number)
    return labels[units]


def rarest_classes(strata: Indices, units: Indices) -> Indices:
    """Return the class that each unit, a row or a group, counts as: the rarest that it holds."""
    by_rarity = np.argsort(np.bincount(strata), kind="stable")
    places = np.full(units.max() + 1, len(by_rarity))
    np.minimum.at(places, units, np.argsort(by_rarity)[strata])
    return by_rarity[places]


def needed_kinds(dataset: Dataset) -> list[Mask]:
    """Return the kinds of row without which a fit runs to infinity: each class, an event, a count above 0."""
    response, link = dataset.response, dataset.outcome.link
    if response.event is not None:
        return [response.event]
    if response.codes is not None and link != "mixture":
        return [response.codes == number for number in range(len(response.classes or ()))]
    if link == "logit":
        return [response.values > 0, response.values < 1]
    return [response.values > 0] if link == "log" else []


def _sparing_rare_outcomes(labels: Indices, dataset: Dataset) -> Folds:
    """Where one fold has every row of a needed kind, those rows stay in training."""
    spared = np.zeros(len(labels), np.bool_)
    for kind in needed_kinds(dataset):
        spared |= kind & (np.ptp(labels[kind]) == 0)
    order = np.argsort(labels, kind="stable")
    order = order[~spared[order]]
    held_out = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    note = f"{counted(int(spared.sum()), 'row')} with a rare outcome stayed in training, since no other fold has it."
    return Folds(held_out, None, (note,) if spared.any() else ())


def _without_unfittable(folds: Folds, dataset: Dataset) -> Folds:
    assert folds.training is not None
    kinds = needed_kinds(dataset)
    kept = [fold for fold, rows in enumerate(folds.training) if all(kind[rows].any() for kind in kinds)]
    dropped = len(folds.training) - len(kept)
    notes = (f"Left out {counted(dropped, 'split')} whose training rows lack one kind of outcome.",) if dropped else ()
    return Folds([folds.held_out[fold] for fold in kept], [folds.training[fold] for fold in kept], notes)


def _rolling(tune: Use, dataset: Dataset) -> Folds:
    """Split the periods as scikit-learn's TimeSeriesSplit does."""
    k, gap, window = (tune.option(name) for name in ("k", "gap", "window"))
    periods = ordered_periods(dataset)
    count = int(periods.max()) + 1
    size = count // (k + 1)
    if not size or count - k * size <= gap:
        raise DataError(f"{counted(count, 'period')} cannot make {k} splits with a gap of {gap}", "Use fewer splits.")

    def between(first: int, stop: int) -> Indices:
        return np.flatnonzero((periods >= first) & (periods < stop))

    starts = range(count - k * size, count, size)
    training = [between(start - gap - (window or count), start - gap) for start in starts]
    return Folds([between(start, start + size) for start in starts], training)


def ordered_periods(dataset: Dataset) -> Indices:
    """Return each row's period, counted from the earliest. Text is trusted only if it sorts as time does."""
    if (times := dataset.labels.get("time")) is None:
        return np.arange(len(dataset.weights))
    shapes = {re.sub(r"\d", "0", level[:10]) for level in times.levels}
    if not times.ordered and not (len(shapes) == 1 and re.match(r"0000(\W|Q|W|M)", min(shapes))):
        advice = "Use numbers, dates, or text that starts with the year and is padded, as in 2024-03-09."
        name = dataset.roles.parts["time"].name
        raise DataError(f"the order in time of values such as {times.levels[0]!r} is unclear", advice, column=name)
    return times.codes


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
