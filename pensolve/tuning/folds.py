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
    run_of, places = np.divmod(ranks, k)
    runs = np.arange(run_of.min(), run_of.max() + 1)
    stream = _mix(_mix(np.array([seed], np.uint64)) + np.uint64(class_number))
    keys = _mix(_mix(stream + runs.astype(np.uint64))[:, None] + np.arange(k, dtype=np.uint64))
    folds: Indices = np.argsort(keys, axis=1, kind="stable")[run_of - runs[0], places]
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

    def __post_init__(self) -> None:
        if len(self.held_out) < 2:
            raise DataError("fewer than two folds can be fitted and scored", "Give each hyperparameter one value.")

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
    kinds, labels, rows = needed_kinds(dataset), dataset.labels, len(dataset.weights)
    if "folds" in labels:
        groups = labels["by"].codes if "by" in labels else None
        check_given_folds(tune, labels["folds"].codes, groups, dataset.roles.parts["folds"].name)
        return sparing_rare_outcomes(labels["folds"].codes, kinds)
    if tune.word.name == "rolling":
        periods = ordered_periods(dataset)
        return rolling_folds(rolling_windows(tune, int(periods.max()) + 1), periods, kinds)
    units, noun = (labels["by"].codes, "group") if "by" in labels else (np.arange(rows), "row")
    dealer, strata = Dealer.of(tune, int(units.max()) + 1, noun), dataset.response.strata
    if tune.word.name == "loo":
        return sparing_rare_outcomes(units, kinds)
    classes = np.zeros(units.max() + 1, np.int64) if strata is None else rarest_classes(strata, units)
    return sparing_rare_outcomes(dealer.deal(classes, np.bincount(classes))[units], kinds)


@dataclass(frozen=True)
class Dealer:
    """Shares out each class's units, which are rows or groups, among k folds."""

    k: int
    seed: int

    @staticmethod
    def of(tune: Use, count: int, noun: str) -> "Dealer":
        if count < (fewest := tune.option("k") or 2):
            advice = "Use fewer folds." if count > 1 else "Give each hyperparameter one value."
            raise DataError(f"cross-validation needs at least {counted(fewest, noun)}, but has {count}", advice)
        return Dealer(tune.option("k") or min(DEFAULT_FOLDS, count), tune.option("seed") or 0)

    def deal(self, classes: Indices, sizes: Indices, earlier: Indices | None = None) -> Indices:
        """Return the folds of consecutive units. Of each class's `sizes` units in all, `earlier` come before these."""
        labels = np.empty(len(classes), np.int64)
        for number in np.flatnonzero(np.bincount(classes)).tolist():
            members = classes == number
            ranks = np.arange(np.count_nonzero(members)) + (0 if earlier is None else earlier[number])
            if sizes.max() < self.k:  # no class could fill the folds alone, so their ranks run on
                labels[members] = fold_of(ranks + sizes[:number].sum(), self.k, self.seed)
            else:
                labels[members] = fold_of(ranks, self.k, self.seed, number)
        return labels


def rarest_classes(strata: Indices, units: Indices, sizes: Indices | None = None) -> Indices:
    """Return the class that each unit, a row or a group, counts as: the rarest that it holds, by the classes' sizes."""
    by_rarity = np.argsort(np.bincount(strata) if sizes is None else sizes, kind="stable")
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


def sparing_rare_outcomes(labels: Indices, kinds: list[Mask], counts: Indices | None = None) -> Folds:
    """Where one fold has every row of a needed kind, those rows stay in training. An entry may stand for `counts`."""
    spared = np.zeros(len(labels), np.bool_)
    for kind in kinds:
        spared |= kind & (np.ptp(labels[kind]) == 0)
    order = np.argsort(labels, kind="stable")
    order = order[~spared[order]]
    held_out = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    rows = counted(int(spared.sum() if counts is None else counts[spared].sum()), "row")
    note = f"{rows} with a rare outcome stayed in training, since no other fold has it."
    return Folds(held_out, None, (note,) if spared.any() else ())


def rolling_windows(tune: Use, count: int) -> Indices:
    """Split periods as scikit-learn's TimeSeriesSplit does. Return splits × (training, held out) × (first, stop)."""
    k, gap, window = (tune.option(name) for name in ("k", "gap", "window"))
    size = count // (k + 1)
    if not size or count - k * size <= gap:
        raise DataError(f"{counted(count, 'period')} cannot make {k} splits with a gap of {gap}", "Use fewer splits.")
    starts = range(count - k * size, count, size)
    return np.array([[(max(at - gap - (window or count), 0), at - gap), (at, at + size)] for at in starts])


def rolling_folds(windows: Indices, periods: Indices, kinds: list[Mask]) -> Folds:
    splits = [[np.flatnonzero((periods >= first) & (periods < stop)) for first, stop in both] for both in windows]
    kept = [(training, held_out) for training, held_out in splits if all(kind[training].any() for kind in kinds)]
    dropped = len(splits) - len(kept)
    notes = (f"Left out {counted(dropped, 'split')} whose training rows lack one kind of outcome.",) if dropped else ()
    return Folds([held_out for _, held_out in kept], [training for training, _ in kept], notes)


def ordered_periods(dataset: Dataset) -> Indices:
    """Return each row's period, counted from the earliest."""
    if (times := dataset.labels.get("time")) is None:
        return np.arange(len(dataset.weights))
    if not times.ordered:
        check_text_times(times.levels, dataset.roles.parts["time"].name)
    return times.codes


def check_text_times(levels: tuple[str, ...], name: str) -> None:
    """Text is trusted only if it sorts as time does."""
    shapes = {re.sub(r"\d", "0", level[:10]) for level in levels}
    if not (len(shapes) == 1 and re.match(r"0000(\W|Q|W|M)", min(shapes))):
        advice = "Use numbers, dates, or text that starts with the year and is padded, as in 2024-03-09."
        raise DataError(f"the order in time of values such as {levels[0]!r} is unclear", advice, column=name)


def check_given_folds(tune: Use, folds: Indices, groups: Indices | None, name: str) -> None:
    if not folds.any():
        raise DataError("every row is in the same fold", "Cross-validation needs at least two.", column=name)
    if groups is not None and len(np.unique(np.column_stack([groups, folds]), axis=0)) > groups.max() + 1:
        raise SpecError("the given folds split a group that 'by' keeps together", tune.span, "Use one or the other.")
