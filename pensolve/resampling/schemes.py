"""Which rows a resample holds, and how many times each."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pensolve.data.dataset import Dataset
from pensolve.errors import DataError
from pensolve.language.calls import Use
from pensolve.text import counted
from pensolve.tuning.folds import ordered_periods, rarest_classes
from pensolve_backends.arrays import Indices


class Scheme(Protocol):
    """`units` gives each row's unit: the rows that are drawn together."""

    @property
    def units(self) -> Indices: ...

    @property
    def description(self) -> str: ...

    def draw(self, generator: np.random.Generator) -> Indices:
        """Return the units drawn, with repeats."""


@dataclass(frozen=True)
class Stratified:
    """The bootstrap of rows or groups, in which each stratum keeps its size."""

    units: Indices
    description: str
    strata: list[Indices]

    def draw(self, generator: np.random.Generator) -> Indices:
        return np.concatenate([generator.choice(members, len(members)) for members in self.strata])


@dataclass(frozen=True)
class MovingBlocks:
    """Runs of consecutive periods. They wrap round, or the latest periods would be drawn less than the others."""

    units: Indices
    periods: int
    length: int

    @property
    def description(self) -> str:
        return f"moving blocks of {counted(self.length, 'period')}"

    def draw(self, generator: np.random.Generator) -> Indices:
        starts = generator.integers(self.periods, size=math.ceil(self.periods / self.length))
        return (starts[:, None] + np.arange(self.length)).ravel()[: self.periods] % self.periods


def choose_scheme(tune: Use, dataset: Dataset) -> Scheme:
    if tune.word.name == "rolling":
        units = ordered_periods(dataset)
        count = _count(units, "period")
        # The cube root is the usual rate for a variance; a gap says that dependence lasts at least that long.
        length = max(math.ceil(np.cbrt(count)), tune.option("gap") + 1)
        return MovingBlocks(units, count, min(length, count // 2))
    groups, response = dataset.labels.get("by"), dataset.response
    units, noun = (groups.codes, "group") if groups else (np.arange(len(dataset.weights)), "row")
    count = _count(units, noun)
    description = f"whole groups of {dataset.roles.parts['by'].name}" if groups else "rows"
    if (kinds := response.strata) is None:
        return Stratified(units, description, [np.arange(count)])
    stratum = rarest_classes(kinds, units)
    description += f", stratified by {'class' if response.event is None else 'event'}"
    return Stratified(units, description, [np.flatnonzero(stratum == number) for number in np.unique(stratum)])


def _count(units: Indices, noun: str) -> int:
    if not units.any():
        raise DataError(f"resampling needs at least 2 {noun}s, but has 1")
    return int(units.max()) + 1
