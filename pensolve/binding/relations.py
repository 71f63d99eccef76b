"""Linear relations between coefficients, such as `0 <= s1 + 2*s2 <= 5`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pensolve.binding.hyperparameters import is_sum
from pensolve.errors import SpecError
from pensolve.language.arithmetic import Values, evaluate
from pensolve.language.scope import Scope
from pensolve_backends.arrays import Indices
from pensolve_backends.terms import Term
from pensolve_grammar import syntax

Select = Callable[[syntax.Node | None], Indices]


@dataclass
class Linear:
    """constant + Σ multiplier·sum(columns). Arithmetic works in place, so that a long sum takes linear time."""

    parts: list[tuple[Indices, Any]]
    constant: Any = 0.0
    __array_ufunc__ = None  # makes NumPy leave `array * Linear` to this class

    def __add__(self, other: Any) -> "Linear":
        if isinstance(other, Linear):
            self.parts += other.parts
            other = other.constant
        self.constant = self.constant + other
        return self

    def __mul__(self, other: Any) -> "Linear":
        if isinstance(other, Linear):
            return NotImplemented
        return Linear([(columns, multiplier * other) for columns, multiplier in self.parts], self.constant * other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Linear":
        return self * -1.0

    def __sub__(self, other: Any) -> "Linear":
        return self.__add__(-other)

    def __rsub__(self, other: Any) -> "Linear":
        return (-self).__add__(other)

    def __truediv__(self, other: Any) -> "Linear":
        return self.__mul__(1 / other)


@dataclass(frozen=True)
class Relation:
    node: syntax.Comparison
    select: Select

    def reshapes(self, values: Values) -> bool:
        """Whether a value that varies multiplies a coefficient, so that each point has its own matrix."""
        return any(np.ndim(multiplier) for form, _ in self._forms(values) for _, multiplier in form.parts)

    @np.errstate(all="ignore")  # what is not a finite number is refused
    def lower(self, values: Values, features: int, points: int) -> list[Term]:
        terms: list[Term] = []
        for form, operator in self._forms(values):
            listed = np.concatenate([np.empty(0, np.int64), *(columns for columns, _ in form.parts)])
            columns, slots = np.unique(listed, return_inverse=True)
            each = np.repeat([np.ravel(number)[0] for _, number in form.parts], [len(at) for at, _ in form.parts])
            multipliers, level = np.bincount(slots, each, len(columns)), np.full(points, 0.0 - form.constant)
            if not multipliers.any():
                advice = "If a feature has the same name as a hyperparameter, quote it."
                raise SpecError("this relation involves no coefficient", self.node.span, advice)
            if not np.isfinite(multipliers).all() or np.isnan(level).any():
                raise SpecError("this relation has a part that is not a finite number", self.node.span)
            columns, multipliers = columns[multipliers != 0], multipliers[multipliers != 0]
            scope = Scope(columns, np.ones(len(columns)), features, 0, points, self.node.span)
            lower = level if operator != "<=" else scope.constant(-np.inf)
            upper = level if operator != ">=" else scope.constant(np.inf)
            if len(columns) == 1:
                terms += scope.within(*np.sort([lower, upper] / multipliers, axis=0) + 0)
            else:
                terms += scope.sliding(scope.interval(lower, upper), multipliers)
        return terms

    @np.errstate(all="ignore")
    def _forms(self, values: Values) -> list[tuple[Linear, str]]:
        """Return each left side less its right, with the operator that compares it to 0."""
        sides, operators = self.node.operands, self.node.operators
        return [
            (Linear([]) + evaluate(left, values, self._leaf) - evaluate(right, values, self._leaf), operator)
            for left, right, operator in zip(sides, sides[1:], operators, strict=False)
        ]

    def _leaf(self, node: syntax.Node) -> Linear:
        if isinstance(node, syntax.Call) and is_sum(node) and node.arguments:
            return Linear([(self.select(syntax.Items(node.span, node.arguments, ())), 1.0)])
        if not isinstance(node, syntax.Name | syntax.String):
            advice = "A relation is linear: it has numbers, features, hyperparameters and sum(columns)."
            raise SpecError(f"a relation cannot hold {node.span.text}", node.span, advice)
        if len(columns := self.select(node)) > 1:
            advice = f"Name one, write sum({node.span.text}), or bound each with 'between(lo, hi) on {node.span.text}'."
            raise SpecError(f"{node.text!r} stands for {len(columns)} coefficients", node.span, advice)
        return Linear([(columns, 1.0)])
