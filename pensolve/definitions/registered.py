"""Penalties written in Python, as functions that return a CVXPY expression."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from pensolve.definitions.expression import Expression, apply
from pensolve.definitions.library import refuse_built_in
from pensolve.definitions.reading import Definition
from pensolve.definitions.words import as_word, lower_penalty
from pensolve.errors import SpecError
from pensolve.language.arguments import Real
from pensolve.language.names import english, spelled
from pensolve.language.scope import Scope
from pensolve.language.word import Word
from pensolve_backends.arrays import Floats
from pensolve_backends.terms import Term

Function = TypeVar("Function", bound=Callable[..., Any])
REGISTERED: dict[str, Word] = {}
TRIAL_SIZE = 5
# CVXPY's classes that are one of our atoms with the same operands.
SAME = {"addexpression": "+", "negexpression": "-", "multiply": "*", "maximum": "max", "minimum": "min"}
SAME |= {"logistic": "softplus"} | {
    name: name for name in ("abs", "exp", "log", "sum", "max", "min", "norm1", "norm_inf")
}


def penalty(function: Function) -> Function:
    """Let specs use a function `(b, *arguments) -> CVXPY expression` as a penalty, under its own name."""
    name, parameters = function.__name__, list(inspect.signature(function).parameters.values())
    refuse_built_in(name)
    if not (name.isidentifier() and parameters) or any(p.kind > p.POSITIONAL_OR_KEYWORD for p in parameters):
        raise SpecError(f"{name} must be a named function of b and then of numbers, with no *args or keyword-only ones")
    defaults = {given.name: None if given.default is given.empty else given.default for given in parameters[1:]}
    if not all(isinstance(default, int | float | None) for default in defaults.values()):
        raise SpecError(f"each default of {name} must be a number")
    formula = f"{name}({', '.join(['b', *(f'{{{position}}}' for position in range(len(defaults)))])})"
    if definition := _translated(function, defaults, TRIAL_SIZE):
        word = as_word(definition, formula)
    else:
        arguments = (Real(key, -np.inf, default=defaults[key], strength=at == 0) for at, key in enumerate(defaults))
        word = Word(name, formula, tuple(arguments), is_defined=True)
    REGISTERED[name.lower()] = replace(word, lower=partial(_lower, function, defaults))
    return function


def _lower(
    function: Callable[..., Any], defaults: dict[str, float | None], scope: Scope, *arguments: Floats
) -> list[Term]:
    if definition := _translated(function, defaults, len(scope.columns)):
        return lower_penalty(definition, scope, *arguments)
    settings = [tuple(float(values[point]) for values in arguments) for point in range(scope.points)]
    calls = {setting: _Call(function, dict(zip(defaults, setting, strict=True))) for setting in settings}
    for call in calls.values():
        call.check(len(scope.columns))
    return scope.convex(function.__name__, scope.constant(1), [calls[setting] for setting in settings])


def _translated(function: Callable[..., Any], defaults: dict[str, float | None], size: int) -> Definition | None:
    """Return the function as a definition, if it takes symbols for its arguments and uses only our atoms."""
    import cvxpy as cp

    vector, symbols = cp.Variable(size), [cp.Parameter(name=english(name)) for name in defaults]
    try:
        body = _expression(function(vector, *symbols), vector)
    except Exception:  # it is then called with numbers, which shows any fault of its own
        return None
    return (
        Definition("penalty", function.__name__, ("",), defaults, body, body.parts)
        if body.varies and body.shorter is None
        else None
    )


def _expression(node: Any, vector: Any) -> Expression:
    import cvxpy as cp

    if node is vector:
        return Expression("", (), True, 0)
    if isinstance(node, cp.Parameter):
        return Expression(node.name())
    if isinstance(node, cp.Constant):
        return Expression(float(np.asarray(node.value).reshape(())))
    kind, operands = _kind(node), [_expression(operand, vector) for operand in node.args]
    match kind:
        case "promote":
            return operands[0]
        case "divexpression":
            return apply("*", operands[0], apply("^", operands[1], Expression(-1.0)))
        case "power" if node.p.value in (1, 2) or node.args[0].is_nonneg():
            return apply("^", operands[0], _expression(node.p, vector))
        case "huber":
            return apply("*", Expression(2.0), apply("huber", operands[0], _expression(node.M, vector)))
        case "pnorm" if node.p == 2:
            return apply("norm2", *operands)
        case "quad_over_lin" if not operands[1].varies:
            squares = apply("sum", apply("^", operands[0], Expression(2.0)))
            return apply("*", squares, apply("^", operands[1], Expression(-1.0)))
    return apply(SAME[kind], *operands)


def _kind(node: Any) -> str:
    return type(node).__name__.lower().removesuffix("approx").removesuffix("atom")


@dataclass(frozen=True, eq=False)
class _Call:
    """Implements `ConvexFunction`, for a function that only CVXPY can read."""

    function: Callable[..., Any]
    arguments: dict[str, float]

    def value(self, z: Floats) -> float:
        import cvxpy as cp

        return float(np.asarray(self._of(cp.Constant(z)).value).item())

    def expression(self, variable: Any, scale: Floats) -> tuple[Any, float, float]:
        import cvxpy as cp

        return cp.sum(self._of(cp.multiply(scale, variable))), 1.0, 0.0

    def check(self, size: int) -> None:
        import cvxpy as cp

        subject = self.function.__name__ + f" with {spelled(self.arguments)}" * bool(self.arguments)
        try:
            found = self._of(cp.Variable(size, name="b"))
        except Exception as error:
            raise SpecError(f"{subject} raised {type(error).__name__}: {error}") from error
        if not isinstance(found, cp.Expression) or found.size != 1 or len(found.variables()) != 1:
            raise SpecError(f"{subject} must return a CVXPY expression that is one number, and depends on b alone")
        if culprit := _culprit(found):
            raise SpecError(f"{subject} cannot be shown to be convex: {culprit}")
        if not found.is_convex():
            raise SpecError(f"{subject} cannot be shown to be convex: {found} is concave")

    def _of(self, b: Any) -> Any:
        """Whole numbers are passed as such, for arguments like the k of sum_largest."""
        return self.function(
            b,
            *(int(value) if value.is_integer() and abs(value) < 2**31 else value for value in self.arguments.values()),
        )


def _culprit(node: Any) -> str | None:
    """Describe the innermost part that breaks the rules, or that CVXPY would confine to x ≥ 0 unasked."""
    if inner := next(filter(None, map(_culprit, node.args)), None):
        return inner
    if _kind(node) == "power" and node.p.value > 1 and node.domain and not node.args[0].is_nonneg():
        return f"{node} needs a base that cannot be negative"
    return None if node.is_convex() or node.is_concave() else f"{node} breaks the rules"
