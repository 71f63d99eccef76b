"""A column's labels, gathered block by block and put in the order that all the rows together would give them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from pensolve.data.encoding import MISSING_LEVEL
from pensolve.data.sources import as_table
from pensolve.data.table import Labels
from pensolve_backends.arrays import Floats


class Levels(NamedTuple):
    """Each level's weight; the order that the spec or the table declares; and how many blocks saw no order."""

    weights: dict[str, float]
    declared: dict[str, None]
    unordered: int

    @staticmethod
    def of(labels: Labels, weights: Floats, declared: Sequence[str]) -> "Levels":
        totals = np.bincount(labels.codes, weights, len(labels.levels)).tolist()
        return Levels(dict(zip(labels.levels, totals, strict=True)), dict.fromkeys(declared), int(not labels.ordered))

    def in_order(self) -> tuple[str, ...]:
        present = self.weights.keys() - self._respelled().keys()
        first = [level for level in self.declared if level in present]
        rest = present.difference(first)
        # A table of just these levels sorts them as a table of all the rows would. It takes the missing one for none.
        middle = as_table(pl.Series("level", list(rest), pl.String).to_frame()).labels(0).levels
        return (*first, *middle, *[MISSING_LEVEL] * (MISSING_LEVEL in rest))

    def places(self) -> dict[str, int]:
        """Return the place in that order of every label that a block gives."""
        places = {level: at for at, level in enumerate(self.in_order())}
        return places | {short: places[long] for short, long in self._respelled().items()}

    def totals(self) -> Floats:
        places = self.places()
        return np.bincount([places[level] for level in self.weights], list(self.weights.values())).astype(float)

    def _respelled(self) -> dict[str, str]:
        """A file's block of nothing but numbers shortens 2.0 to 2, while one that also has words does not."""
        shortened = ((re.sub(r"\.0*$", "", level), level) for level in self.weights if self.unordered and "." in level)
        return {
            short: long
            for short, long in shortened
            if short != long and short in self.weights and short.lstrip("-").isdecimal()
        }
