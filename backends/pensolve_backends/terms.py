"""The primitives that every penalty and constraint is lowered to.

A term acts on the flat coefficient vector b (features × outputs, row by row) and has one set of numbers per
path point. Its `source` is a tag that means something only to whoever made the term.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.table import Table
from pensolve_backends.units import Units, power_of_two


@dataclass(frozen=True)
class Separable:
    """Σ weightᵢ · φ(scaleᵢ · (b[columnsᵢ] − targetᵢ)), with positive weights and scales."""

    columns: Indices
    scale: Floats
    target: Floats
    weight: Floats
    table: Table
    source: Hashable

    def at(self, points: Indices) -> Self:
        return replace(self, table=self.table.at(points))

    def rescaled(self, units: Units) -> "Separable":
        unit = units.coef[self.columns]
        weight = self.weight / units.objective
        return Separable(self.columns, self.scale * unit, self.target / unit, weight, self.table, self.source)

    def for_outputs(self, outputs: int) -> "Separable":
        scale, target, weight = (np.repeat(part, outputs) for part in (self.scale, self.target, self.weight))
        return Separable(each_output(self.columns, outputs), scale, target, weight, self.table, self.source)

    def select(self, columns: Indices) -> "Separable | None":
        """Return what is left of the term, if anything, with only these coefficients, renumbered; others are 0."""
        kept, renumbered = _among(self.columns, columns)
        parts = self.scale[kept], self.target[kept], self.weight[kept]
        return Separable(renumbered, *parts, self.table, self.source) if kept.any() else None

    def coupled(self, size: int) -> "Coupled":
        """Return the same term, written with a matrix."""
        rows = np.arange(len(self.columns) + 1)
        matrix = sp.csr_array((self.scale, self.columns, rows), shape=(len(self.columns), size))
        return Coupled(matrix, self.scale * self.target, self.weight, self.table, self.source)


@dataclass(frozen=True)
class Coupled:
    """Σ weightᵢ · φ((matrix·b − offset)ᵢ): linear relations, and terms that compare coefficients."""

    matrix: sp.csr_array
    offset: Floats
    weight: Floats
    table: Table
    source: Hashable

    def at(self, points: Indices) -> Self:
        return replace(self, table=self.table.at(points))

    def rescaled(self, units: Units) -> Self:
        cells = self.matrix.data * units.coef[self.matrix.indices], self.matrix.indices, self.matrix.indptr
        # Intercepts may follow the features. SciPy sorts indices in place, so the two matrices must not share them.
        matrix = sp.csr_array(cells, shape=(len(self.offset), len(units.coef)), copy=True)
        return replace(self, matrix=matrix, weight=self.weight / units.objective)

    def for_outputs(self, outputs: int) -> "Coupled":
        matrix = sp.csr_array(sp.kron(self.matrix, sp.eye_array(outputs), format="csr"))
        return Coupled(
            matrix, np.repeat(self.offset, outputs), np.repeat(self.weight, outputs), self.table, self.source
        )

    def select(self, columns: Indices) -> "Coupled | None":
        matrix = self.matrix[:, columns]
        kept = np.diff(matrix.indptr) > 0
        return (
            Coupled(matrix[kept], self.offset[kept], self.weight[kept], self.table, self.source) if kept.any() else None
        )

    def coupled(self, size: int) -> Self:
        return self


@dataclass(frozen=True)
class Ball:
    """The constraint Σ |scaleᵢ · b[columnsᵢ]|^power ≤ radius, with power 1 or 2."""

    columns: Indices
    scale: Floats
    power: int
    radius: Floats
    source: Hashable

    def at(self, points: Indices) -> Self:
        return replace(self, radius=self.radius[points])

    def rescaled(self, units: Units) -> Self:
        """Change units, and bring the largest scale to about 1, so that the multiplier is of that order too."""
        scale = self.scale * units.coef[self.columns]
        size = 2.0 ** np.frexp(scale.max())[1]
        return replace(self, scale=scale / size, radius=self.radius / size**self.power)

    def for_outputs(self, outputs: int) -> Self:
        return replace(self, columns=each_output(self.columns, outputs), scale=np.repeat(self.scale, outputs))

    def select(self, columns: Indices) -> Self | None:
        kept, renumbered = _among(self.columns, columns)
        return replace(self, columns=renumbered, scale=self.scale[kept]) if kept.any() else None

    def measure(self, coef: Floats) -> Floats:
        """Return the left-hand side, for each row of coefficients."""
        sizes: Floats = np.abs(coef[:, self.columns] * self.scale) ** self.power
        return np.asarray(sizes.sum(axis=1))

    def priced(self, multipliers: Floats) -> Separable:
        """Return multiplier × the left-hand side as a penalty. A radius of 0 has no finite price, so it pins."""
        l1, l2 = (multipliers, 0 * multipliers) if self.power == 1 else (0 * multipliers, 2 * multipliers)
        table = Table.elastic(np.where(self.radius == 0, np.inf, l1), l2)
        count = len(self.columns)
        return Separable(self.columns, self.scale, np.zeros(count), np.ones(count), table, self.source)


@dataclass(frozen=True)
class GroupNorms:
    """strength · Σ weightᵍ · ‖scale · b[columns]‖₂, where group g has the entries `starts[g]` to `starts[g + 1]`."""

    columns: Indices
    scale: Floats
    starts: Indices
    weight: Floats
    strength: Floats
    source: Hashable

    def at(self, points: Indices) -> Self:
        return replace(self, strength=self.strength[points])

    def rescaled(self, units: Units) -> Self:
        """Change units, and bring each group's largest scale to about 1."""
        scale = self.scale * units.coef[self.columns]
        sizes = power_of_two(np.maximum.reduceat(scale, self.starts[:-1]))
        weight = self.weight * sizes / units.objective
        return replace(self, scale=scale / np.repeat(sizes, np.diff(self.starts)), weight=weight)

    def for_outputs(self, outputs: int) -> Self:
        """A group holds its features' coefficients for every output."""
        columns, scale = each_output(self.columns, outputs), np.repeat(self.scale, outputs)
        return replace(self, columns=columns, scale=scale, starts=self.starts * outputs)

    def split(self) -> "list[Term]":
        """Return the groups of one coefficient as a lasso, and the others."""
        sizes = np.diff(self.starts)
        alone, terms = np.repeat(sizes == 1, sizes), list[Term]()
        if alone.any():
            table, scale = Table.elastic(self.strength, 0 * self.strength), self.scale[alone]
            terms.append(Separable(self.columns[alone], scale, 0 * scale, self.weight[sizes == 1], table, self.source))
        if not alone.all():
            parts = self.columns[~alone], self.scale[~alone], np.append(0, np.cumsum(sizes[sizes > 1]))
            terms.append(GroupNorms(*parts, self.weight[sizes > 1], self.strength, self.source))
        return terms

    def value(self, coef: Floats) -> Floats:
        norms = np.sqrt(np.add.reduceat((coef[:, self.columns] * self.scale) ** 2, self.starts[:-1], axis=1))
        return np.asarray(self.strength * (norms @ self.weight))


class ConvexFunction(Protocol):
    def value(self, z: Floats) -> float: ...

    def expression(self, variable: Any, scale: Floats) -> tuple[Any, float, float]:
        """Return e, a and c such that the value at scale·variable is a·e + c, with e CVXPY's and of size about 1."""


@dataclass(frozen=True)
class Convex:
    """weight · Σ function(scale · b[columns]), over the rows of `columns`: one for each output.

    There is a function for each point. Points that have the same object share one compiled problem.
    """

    columns: Indices
    scale: Floats
    weight: Floats
    functions: tuple[ConvexFunction, ...]
    name: str
    source: Hashable

    def at(self, points: Indices) -> Self:
        return replace(self, weight=self.weight[points], functions=tuple(self.functions[at] for at in points))

    def rescaled(self, units: Units) -> Self:
        return replace(self, scale=self.scale * units.coef[self.columns[0]], weight=self.weight / units.objective)

    def for_outputs(self, outputs: int) -> Self:
        return replace(self, columns=each_output(self.columns[0], outputs).reshape(-1, outputs).T)

    def value(self, coef: Floats) -> Floats:
        points = zip(self.weight, self.functions, coef[:, self.columns] * self.scale, strict=True)
        return np.array([weight and weight * sum(map(function.value, z)) for weight, function, z in points])


def each_output(features: Indices, outputs: int) -> Indices:
    return (features[:, None] * outputs + np.arange(outputs)).ravel()


def _among(own: Indices, ascending: Indices) -> tuple[Mask, Indices]:
    """Return which of a term's columns are among some others, and their places there."""
    kept = np.isin(own, ascending)
    return kept, np.searchsorted(ascending, own[kept])


Piecewise = Separable | Coupled
Term = Separable | Coupled | Ball | GroupNorms | Convex


def touched(terms: Iterable[Term], size: int) -> Mask:
    """Return which coefficients some term reads."""
    found = np.zeros(size, np.bool_)
    for term in terms:
        found[term.matrix.indices if isinstance(term, Coupled) else term.columns] = True
    return found
