"""How columns became features: a value that a model keeps, saves, and replays on new rows."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pensolve.data.table import Labels
from pensolve.language.columns import Names
from pensolve_backends.arrays import Floats, Indices

MISSING_LEVEL = "NA"


@dataclass(frozen=True)
class Categorical:
    """A categorical's levels, and each one's share of the training weight."""

    levels: tuple[str, ...]
    shares: Floats
    ordered: bool


@dataclass(frozen=True)
class OffsetRule:
    """Where a model's offset comes from. With no column, it was passed as values."""

    column: str | None
    log: bool = False


@dataclass(frozen=True)
class Candidates:
    """A log score's features: each one's positions among the columns, and whether those hold logs."""

    members: dict[str, list[int]]
    log: bool


@dataclass(frozen=True)
class Encoding:
    """`categoricals` is keyed by position in `columns`. `means` fill the other columns under `missing: mean`.

    `array_width` is set if the training data was a bare array.
    """

    columns: Sequence[str]
    categoricals: Mapping[int, Categorical]
    missing: str
    means: Floats | None
    offset: OffsetRule | None
    array_width: int | None
    candidates: Candidates | None = None

    @cached_property
    def starts(self) -> Indices:
        """Each column's first feature and, last, the number of features."""
        widths = np.ones(len(self.columns) + 1, np.int64)
        widths[0] = 0
        for column, categorical in self.categoricals.items():
            widths[column + 1] = len(categorical.levels)
        return np.cumsum(widths)

    @cached_property
    def numeric(self) -> Indices:
        """The positions of the columns that are numbers."""
        every = np.arange(len(self.columns))
        return np.delete(every, list(self.categoricals)) if self.categoricals else every

    def features_of(self, column: int) -> range:
        return range(self.starts[column], self.starts[column + 1])

    @cached_property
    def feature_names(self) -> Sequence[str]:
        if self.candidates:
            return list(self.candidates.members)
        if not self.categoricals:
            return self.columns
        names: list[str] = []
        for column, name in enumerate(self.columns):
            categorical = self.categoricals.get(column)
            names += [f"{name}={level}" for level in categorical.levels] if categorical else [name]
        return names

    @cached_property
    def lookup(self) -> Names:
        bundles = {self.columns[column]: self.features_of(column) for column in self.categoricals}
        return Names(self.feature_names, "feature", bundles)


def recode(labels: Labels, levels: Sequence[str]) -> Indices:
    """Return each row's position in `levels`: −1 if missing, and −2 if it is none of them.

    Labels match as text, or else as the same letters, number or truth value, since 007 in a file is 7 in a table.
    """
    if labels.levels == levels and MISSING_LEVEL not in levels:
        return labels.codes
    exact = {level: position for position, level in enumerate(levels)}
    loose = {_meaning(level): position for level, position in exact.items()}
    if len(loose) < len(exact):
        loose = {}
    positions = [exact.get(label, loose.get(_meaning(label), -2)) for label in labels.levels]
    return np.array([*positions, exact.get(MISSING_LEVEL, -1)])[labels.codes]


def _meaning(label: str) -> object:
    try:
        return int(label) if label.isdecimal() else float(label)
    except ValueError:
        return {"true": 1, "false": 0}.get(label.lower(), unicodedata.normalize("NFC", label))
