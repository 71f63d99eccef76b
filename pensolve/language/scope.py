"""What a penalty or a constraint is applied to, and the ways to lower it to the backends' primitives."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from pensolve.errors import SpecError
from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.terms import Ball, Coupled, Separable, Table, Term
from pensolve_grammar.syntax import Span


@dataclass(frozen=True)
class Scope:
    """Some features, in the order written, with their scales s. Terms read either b = s·β or β itself."""

    columns: Indices
    scale: Floats
    features: int
    total_weight: float
    points: int
    source: Span

    def constant(self, value: float) -> Floats:
        return np.full(self.points, value, float)

    def standardized(self, table: Table, factors: Floats | None = None, toward: Floats | None = None) -> list[Term]:
        """Σ factor·φ(s·(β − toward))."""
        factors = np.ones(len(self.columns)) if factors is None else factors
        toward = np.zeros(len(self.columns)) if toward is None else toward
        kept = slice(None) if factors.all() else factors > 0
        term = Separable(self.columns[kept], self.scale[kept], toward[kept], factors[kept], table, self.source)
        return [term] if len(term.columns) else []

    def raw(self, table: Table, target: float = 0) -> list[Term]:
        """Σ φ(β − target)."""
        ones = np.ones(len(self.columns))
        return [Separable(self.columns, ones, target * ones, ones, table, self.source)]

    def interval(self, lower: Floats, upper: Floats) -> Table:
        if (empty := (lower > upper) | (lower == np.inf) | (upper == -np.inf)).any():
            raise SpecError(f"no number lies between {lower[empty][0]:g} and {upper[empty][0]:g}", self.source)
        return Table.interval(lower, upper)

    def within(self, lower: Floats, upper: Floats) -> list[Term]:
        """lower ≤ β ≤ upper."""
        return self.raw(self.interval(lower, upper))

    def sliding(self, table: Table, stencil: Floats) -> list[Term]:
        """Σ φ(stencil · each run of consecutive β). A stencil as long as the scope gives one row."""
        count = len(self.columns) - len(stencil) + 1
        if count < 1:
            return []
        runs = np.lib.stride_tricks.sliding_window_view(self.columns, len(stencil)).flatten()
        rows = np.tile(stencil, count), runs, len(stencil) * np.arange(count + 1)
        matrix = sp.csr_array(rows, shape=(count, self.features))
        return [Coupled(matrix, np.zeros(count), np.ones(count), table, self.source)]

    def ball(self, power: int, radius: Floats) -> list[Term]:
        """Σ|b|^power ≤ radius."""
        return [Ball(self.columns, self.scale, power, radius, self.source)]
