"""Arithmetic on numbers and hyperparameters. A hyperparameter that varies along a path is an array."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pensolve.errors import SpecError, suggestion
from pensolve.language.names import english
from pensolve_grammar import syntax

OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
}
FUNCTIONS = {"sqrt": np.sqrt, "exp": np.exp, "log": np.log}
INFINITY = "inf"

Values = Mapping[str, Any]


def hyperparameters_in(node: syntax.Node) -> dict[str, syntax.Name]:
    """Return each name in an expression, with its first use."""
    names = [name for name in syntax.walk(node) if isinstance(name, syntax.Name) and name.text.lower() != INFINITY]
    return {english(name.text): name for name in reversed(names)}


def evaluate(node: syntax.Node, values: Values, leaf: Callable[[syntax.Node], Any] | None = None) -> Any:
    """Work out an expression. `leaf` gives a value to whatever is neither a number nor a hyperparameter."""
    match node:
        case syntax.Number():
            return np.float64(node.value)
        case syntax.Name() if english(node.text) in values:
            value = values[english(node.text)]
            return np.float64(value) if isinstance(value, float) else value  # Python's own floats raise on overflow
        case syntax.Name() if node.text.lower() == INFINITY:
            return np.float64(np.inf)
        case syntax.Negation():
            return -evaluate(node.operand, values, leaf)
        case syntax.Sum() | syntax.Product() | syntax.Power():
            total, *operands = (evaluate(operand, values, leaf) for operand in node.operands)
            try:
                with np.errstate(all="ignore"):  # callers refuse a result that is not a number
                    for symbol, operand in zip(node.operators, operands, strict=True):
                        total = OPERATIONS[symbol](total, operand)
            except TypeError:
                raise SpecError("this is not linear in the coefficients", node.span) from None
            return total
        case syntax.Call(arguments=(argument,)) if node.name.text.lower() in FUNCTIONS:
            with np.errstate(all="ignore"):
                return FUNCTIONS[node.name.text.lower()](evaluate(argument, values))
        case _ if leaf:
            return leaf(node)
        case syntax.Call():
            advice = suggestion(node.name.text, FUNCTIONS)
            raise SpecError(f"{node.name.text!r} is not a function of one number", node.name.span, advice)
        case _:
            raise SpecError(f"expected a number here, not {node.span.text}", node.span)


def points_of(values: Values) -> int:
    return max([getattr(value, "size", 1) for value in values.values()] or [1])


def values_at(values: Values, point: int) -> dict[str, float]:
    return {name: float(value[point] if np.ndim(value) else value) for name, value in values.items()}
