"""A definition as a word of the vocabulary: a table where it has one, and otherwise a function for CVXPY."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pensolve.data.response import Response
from pensolve.definitions.piecewise import loss_table, penalty_tables
from pensolve.definitions.reading import Definition
from pensolve.errors import SpecError
from pensolve.language.arguments import Real
from pensolve.language.losses import OF_CLASSES, OF_MEANS, Loss
from pensolve.language.names import english, spelled
from pensolve.language.scope import Scope
from pensolve.language.word import Word
from pensolve_backends.arrays import Floats
from pensolve_backends.losses.formula import Opaque
from pensolve_backends.losses.rowwise import RowWise
from pensolve_backends.losses.tables import Tabled
from pensolve_backends.table_algebra import added, least, line
from pensolve_backends.terms import Term


def as_word(definition: Definition, formula: str) -> Word:
    name, is_penalty = definition.name, definition.kind == "penalty"
    arguments = tuple(_argument(definition, written) for written in definition.defaults)
    if is_penalty:
        ordered = any(part.is_a("diff") for part in definition.body.walk())
        return Word(name, formula, arguments, partial(lower_penalty, definition), ordered=ordered, is_defined=True)
    build, metrics = partial(_build_loss, definition), ("loss", *OF_MEANS)
    return Loss(
        name, formula, arguments, is_defined=True, build=build, form="defined", metrics=metrics, is_likelihood=False
    )


def on_two_classes(word: Word) -> Loss:
    """Return a defined loss that reads two classes as y = ±1, and predicts by the sign of η."""
    assert isinstance(word, Loss)
    formula, build = f"{word.formula}, with y = ±1", partial(word.build, of_signs=True)
    return replace(word, formula=formula, build=build, domain="signs", link="sign", metrics=("loss", *OF_CLASSES))


def _argument(definition: Definition, written: str) -> Real:
    """It is a strength if a penalty grows in a straight line with it, and a spread if it divides the penalty."""
    powers = definition.body.degrees(english(written)) if definition.kind == "penalty" else None
    divides = powers is not None and min(powers) < 0 and max(powers) <= 0
    return Real(
        written, -np.inf, default=definition.defaults[written], strength=powers in ({1}, {0, 1}), spread=divides
    )


def lower_penalty(definition: Definition, scope: Scope, *arguments: Floats) -> list[Term]:
    body, (vector,), size = definition.body, definition.inputs, len(scope.columns)
    if size < (fewest := 1 + max(part.shorter or 0 for part in body.walk())):
        raise SpecError(f"{definition.name} takes differences, so it needs at least {fewest} features", scope.source)
    names = dict(zip(map(english, definition.defaults), arguments, strict=True))
    if tables := penalty_tables(body, names, vector, scope.points, size):
        return [term for order, table in tables.items() for term in scope.differences(table, order)]
    weight, multiplier = scope.constant(1), None
    for name, values in names.items():
        if body.degrees(name) == {1} and values.min() >= 0:  # a multiplier of the whole needs no compiling anew
            weight, multiplier, names[name] = values, name, scope.constant(1)
            break
    settings = [tuple((name, float(values[point])) for name, values in names.items()) for point in range(scope.points)]
    functions = {own: _Function(definition, dict(own), multiplier).checked(size) for own in dict.fromkeys(settings)}
    return scope.convex(definition.name, weight, [functions[setting] for setting in settings])


def _build_loss(
    definition: Definition, response: Response, weights: Floats, *arguments: float, of_signs: bool = False
) -> RowWise:
    names, y = dict(zip(map(english, definition.defaults), arguments, strict=True)), response.values
    if of_signs:
        _RowFormula(definition, names).require_margin()
    found = loss_table(
        definition.body, {name: np.array([value]) for name, value in names.items()}, definition.inputs, y
    )
    if found and np.isfinite(floor := least(found[0])):
        return RowWise(Tabled(added(found[0], line(-floor, 0)), found[1]), y, weights / weights.sum(), float(floor[0]))
    formula = _RowFormula(definition, names)
    formula.check(y)
    family, shares = Opaque(formula), weights / weights.sum()
    if family.has_no_least(y, shares):
        raise SpecError(f"{definition.name} has no least value on this response", definition.body.span)
    return RowWise(family, y, shares)


@dataclass(frozen=True, eq=False)
class _Bound:
    """A definition with a number for each of its own arguments. The `multiplier` is 1 here, and applied outside."""

    definition: Definition
    names: Mapping[str, float]
    multiplier: str | None = None

    def _given(self, *inputs: Any) -> dict[str, Any]:
        return {**self.names, **dict(zip(self.definition.inputs, inputs, strict=True))}

    def _convex(self, fixed: tuple[Floats, ...], *varying: Any) -> tuple[Any, Any, Any]:
        from pensolve.definitions.conic import Scaled, to_convex

        shown = {name: value for name, value in self.names.items() if name != self.multiplier}
        subject = self.definition.name + f" with {spelled(shown)}" * bool(shown)
        found = to_convex(self.definition.body, self._given(*fixed, Scaled(*varying)), subject)
        return found.unit, found.size, found.level


class _Function(_Bound):
    """Implements `ConvexFunction`."""

    def value(self, z: Floats) -> float:
        return float(self.definition.body.value(self._given(z)))

    def expression(self, variable: Any, scale: Floats) -> tuple[Any, float, float]:
        unit, size, level = self._convex((), variable, scale)
        return unit, float(size), float(level)

    def checked(self, size: int) -> "_Function":
        import cvxpy as cp

        self.expression(cp.Variable(size), np.ones(size))
        return self


class _RowFormula(_Bound):
    """Implements `RowFormula`."""

    @property
    def can_level_off(self) -> bool:
        return any(part.varies and part.head in ("exp", "softplus", "hypot") for part in self.definition.body.walk())

    def value(self, y: Floats, eta: Floats) -> Floats:
        return np.asarray(self.definition.body.value(self._given(y, eta)))

    def expression(self, y: Floats, level: Floats, size: float, variable: Any) -> tuple[Any, Floats, Floats]:
        return self._convex((y,), variable, size, level)

    def check(self, y: Floats) -> None:
        import cvxpy as cp

        self.expression(y, 0 * y, 1.0, cp.Variable(len(y)))

    @np.errstate(all="ignore")
    def require_margin(self) -> None:
        """A loss that was written for y in {0, 1} would be another loss at ±1, and shows it by its lack of symmetry."""
        eta = np.linspace(-5, 5, 38)
        y = np.ones(len(eta))
        if not np.allclose(self.value(y, eta), self.value(-y, -eta), equal_nan=True):
            message = (
                f"Classifier reads two classes as y = −1 and y = 1, so {self.definition.name} must treat them alike"
            )
            advice = "Write it in the margin y*f, as in pos(1 - y*f)^2. To weigh the classes, pass sample_weight."
            raise SpecError(message, self.definition.body.span, advice)
