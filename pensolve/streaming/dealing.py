"""Give each row the fold that it would have in memory, from what the census knows of the blocks before it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pensolve.data.dataset import Dataset
from pensolve.language.calls import Use
from pensolve.streaming.census import Census
from pensolve.streaming.partitions import Key
from pensolve.tuning.folds import (
    Dealer,
    Folds,
    check_given_folds,
    check_text_times,
    rarest_classes,
    rolling_folds,
    rolling_windows,
    sparing_rare_outcomes,
)
from pensolve_backends.arrays import Indices, Mask

Labeller = Callable[[Key, Dataset], Indices]


@dataclass(frozen=True)
class Deal:
    """`label` gives a block's rows their folds or, with rolling `windows`, the stretches of time that they are in."""

    label: Labeller
    windows: Indices | None = None

    def folds(self, labels: Indices, kinds: list[Mask], counts: Indices) -> Folds:
        """Make folds of sets of rows, each with one label and one kind of outcome."""
        if self.windows is None:
            return sparing_rare_outcomes(labels, kinds, counts)
        return rolling_folds(self.windows, _cuts(self.windows)[labels], kinds)


def make_deal(tune: Use, census: Census) -> Deal:
    if "folds" in census.parts:
        return _given(tune, census)
    if tune.word.name == "rolling":
        return _rolling(tune, census)
    earlier, sizes = _class_ranks(census)
    if "by" not in census.parts:
        dealer = Dealer.of(tune, census.description.rows, "row")
        return Deal(partial(_by_rank, dealer, sizes, earlier))
    groups = census.parts["by"].places()
    classes = np.zeros(max(groups.values()) + 1, np.int64)
    dealer = Dealer.of(tune, len(classes), "group")
    if census.classes:
        units, strata = _paired(census, groups, _class_places(census))
        classes = rarest_classes(strata, units, sizes)
    return Deal(_looking_up("by", groups, dealer.deal(classes, np.bincount(classes))))


def _given(tune: Use, census: Census) -> Deal:
    places, groups = census.parts["folds"].places(), None
    every = folds = np.arange(max(places.values()) + 1)
    if "by" in census.parts:
        groups, folds = _paired(census, census.parts["by"].places(), places)
    check_given_folds(tune, folds, groups, census.description.parts["folds"])
    return Deal(_looking_up("folds", places, every))


def _rolling(tune: Use, census: Census) -> Deal:
    if (times := census.parts.get("time")) is None:
        windows = rolling_windows(tune, census.description.rows)
        starts = {key: int(before.sum()) for key, before in _class_ranks(census)[0].items()}
        return Deal(partial(_by_position, _cuts(windows), starts), windows)
    if times.unordered:
        check_text_times(times.in_order(), census.description.parts["time"])
    places = times.places()
    periods = np.arange(max(places.values()) + 1)
    windows = rolling_windows(tune, len(periods))
    return Deal(_looking_up("time", places, _stretches(_cuts(windows), periods)), windows)


def _class_places(census: Census) -> dict[str, int]:
    return {label: at for at, label in enumerate(census.classes.labels)} if census.classes else {}


def _class_ranks(census: Census) -> tuple[dict[Key, Indices], Indices]:
    """Return how many rows of each class come before each block, and how many there are in all."""
    places = _class_places(census)
    earlier, sizes = {}, np.zeros(max(len(places), 1), np.int64)
    for key, counts in census.counts.items():
        earlier[key] = sizes.copy()
        for label, count in counts.items():
            sizes[places.get(label, 0)] += count
    return earlier, sizes


def _paired(census: Census, groups: dict[str, int], others: dict[str, int]) -> Indices:
    return np.array([(groups[group], others[other]) for group, other in census.pairs]).T


def _cuts(windows: Indices) -> Indices:
    """Return the first period of each stretch of time that every split treats as one."""
    return np.union1d(windows, 0)


def _stretches(cuts: Indices, periods: Indices) -> Indices:
    return np.searchsorted(cuts, periods, side="right") - 1


def _looking_up(part: str, places: dict[str, int], labels: Indices) -> Labeller:
    return partial(_by_level, part, dict(zip(places, labels[list(places.values())].tolist(), strict=True)))


def _by_level(part: str, labels: dict[str, int], key: Key, dataset: Dataset) -> Indices:
    found = dataset.labels[part]
    return np.array([labels.get(level, -1) for level in found.levels])[found.codes]


def _by_rank(dealer: Dealer, sizes: Indices, earlier: dict[Key, Indices], key: Key, dataset: Dataset) -> Indices:
    strata = dataset.response.strata
    return dealer.deal(np.zeros(len(dataset.weights), np.int64) if strata is None else strata, sizes, earlier[key])


def _by_position(cuts: Indices, starts: dict[Key, int], key: Key, dataset: Dataset) -> Indices:
    return _stretches(cuts, starts[key] + np.arange(len(dataset.weights)))
