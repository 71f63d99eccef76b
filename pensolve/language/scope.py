"""What a penalty or a constraint is applied to, and the ways to lower it to the backends' primitives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from pensolve.errors import SpecError
from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.table import Table
from pensolve_backends.terms import Ball, Convex, ConvexFunction, Coupled, GroupNorms, Separable, Term
from pensolve_grammar.syntax import Span


@dataclass(frozen=True)
class Scope:
    """Some features, in the order written, with their scales s. Terms read either b = s·β or β itself.

    `groups` lists the groups among all features, for a word that reads them.
    """

    columns: Indices
    scale: Floats
    features: int
    total_weight: float
    points: int
    source: Span
    groups: Sequence[Indices] = ()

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

    def sliding(self, table: Table, stencil: Floats, *, standardized: bool = False) -> list[Term]:
        """Σ φ(stencil · each run of consecutive β, or of b). A stencil as long as the scope gives one row."""
        count = len(self.columns) - len(stencil) + 1
        if count < 1:
            return []
        runs = (np.arange(count)[:, None] + np.arange(len(stencil))).ravel()
        entries = np.tile(stencil, count) * (self.scale[runs] if standardized else 1)
        rows = entries, self.columns[runs], len(stencil) * np.arange(count + 1)
        matrix = sp.csr_array(rows, shape=(count, self.features))
        return [Coupled(matrix, np.zeros(count), np.ones(count), table, self.source)]

    def differences(self, table: Table, order: int) -> list[Term]:
        """Σ φ(each entry of b, differenced this many times)."""
        if not order:
            return self.standardized(table)
        return self.sliding(table, np.diff(np.eye(order + 1), order)[:, 0], standardized=True)

    def group_norms(self, strength: Floats, labels: Floats | None) -> list[Term]:
        """strength·Σ √|g|·‖b_g‖₂, over the features with each label of 0 or more, or else over the groups."""
        if labels is None:
            slots = np.full(self.features, -1)
            slots[self.columns] = np.arange(len(self.columns))
            members = slots[np.concatenate([np.empty(0, np.int64), *self.groups])]
            labels = np.repeat(np.arange(len(self.groups), dtype=float), list(map(len, self.groups)))
            members, labels = members[members >= 0], labels[members >= 0]
        else:
            members = np.argsort(labels, kind="stable")[np.sum(labels < 0) :]
            labels = labels[members]
        alone = np.flatnonzero(np.bincount(members, minlength=len(self.columns)) == 0)
        sizes = np.append(np.unique(labels, return_counts=True)[1], np.ones(len(alone), np.int64))
        members, starts = np.append(members, alone), np.append(0, np.cumsum(sizes))
        return [GroupNorms(self.columns[members], self.scale[members], starts, np.sqrt(sizes), strength, self.source)]

    def convex(self, name: str, weight: Floats, functions: Sequence[ConvexFunction]) -> list[Term]:
        """weight·function(b), with a function for each point."""
        return [Convex(self.columns[None], self.scale, weight, tuple(functions), name, self.source)]

    def ball(self, power: int, radius: Floats) -> list[Term]:
        """Σ|b|^power ≤ radius."""
        return [Ball(self.columns, self.scale, power, radius, self.source)]
