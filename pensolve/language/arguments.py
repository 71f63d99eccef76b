"""The kinds of argument that a word of the vocabulary can take."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pensolve.errors import SpecError, suggestion
from pensolve.language.arithmetic import evaluate
from pensolve.text import number_label
from pensolve_grammar import syntax


@dataclass(frozen=True)
class Real:
    """Arithmetic on numbers and hyperparameters; required unless it has a default.

    A name left unset in a `strength` or `radius` gets the automatic grid; elsewhere, it gets the `candidates` if
    there are any. The ends are excluded if `strict`. A `count` is a whole number. Like a radius and a count,
    a `spread` gives a simpler model the smaller it is.
    """

    name: str
    low: float = 0
    high: float = math.inf
    default: float | None = None
    strict: bool = False
    finite: bool = True
    strength: bool = False
    radius: bool = False
    count: bool = False
    spread: bool = False
    candidates: tuple[float, ...] = ()

    @property
    def required(self) -> bool:
        return self.default is None

    def check(self, value: Any, node: syntax.Node, owner: str) -> None:
        values = np.atleast_1d(value)
        suspects = values.tolist() if self.count else [values.min(), values.max()]
        if not all(map(self._admits, suspects)):
            bad = next(number for number in values.tolist() if not self._admits(number))
            raise SpecError(f"{self.name} of {owner} must be {self.range}, not {bad:g}", node.span)

    def _admits(self, number: float) -> bool:
        is_within = self.low < number < self.high if self.strict else self.low <= number <= self.high
        return is_within and not (self.finite and math.isinf(number)) and not (self.count and number % 1)

    @property
    def range(self) -> str:
        if self.high < math.inf:
            return f"{'strictly ' * self.strict}between {self.low:g} and {self.high:g}"
        number = "a whole number" if self.count else "a finite number" if self.finite else "a number"
        return number if self.low < 0 else f"{number} {'above' if self.strict else 'of at least'} {self.low:g}"


@dataclass(frozen=True)
class PerFeature(Real):
    """`{feature: number}`, or the name of a dict or array from Python. Other features get the default."""


@dataclass(frozen=True)
class Whole:
    name: str
    default: int | None
    low: int = 0
    required = False

    def read(self, node: syntax.Node) -> int:
        value = evaluate(node, {})
        if not (self.low <= value < 2**63 and value == int(value)):
            raise SpecError(f"{self.name} must be a whole number of at least {self.low}, not {value:g}", node.span)
        return int(value)


@dataclass(frozen=True)
class Choice:
    name: str
    default: str | None
    words: tuple[str, ...]
    required = False

    def read(self, node: syntax.Node) -> str:
        word = node.text if isinstance(node, syntax.Name | syntax.String) else node.span.text
        if word.lower() not in self.words:
            raise SpecError(f"{word!r} is not a choice for {self.name}", node.span, suggestion(word, self.words))
        return word.lower()


@dataclass(frozen=True)
class Switch:
    name: str
    default = required = False

    def read(self, node: syntax.Node) -> bool:
        return Choice(self.name, None, ("yes", "no", "true", "false")).read(node) in ("yes", "true")


@dataclass(frozen=True)
class Level:
    """One of a column's values: a name, quoted text or a number."""

    name: str
    default, required = None, False

    def read(self, node: syntax.Node) -> str:
        if isinstance(node, syntax.Name | syntax.String):
            return node.text.strip()
        return number_label(float(evaluate(node, {})))


@dataclass(frozen=True)
class Column:
    name: str
    required: bool = False
    default = None

    def read(self, node: syntax.Node) -> syntax.Name | syntax.String:
        if not isinstance(node, syntax.Name | syntax.String):
            advice = 'Quote a name that is a number or holds other characters, as in "2019" or "HLA-A".'
            raise SpecError(f"{self.name} takes the name of one column", node.span, advice)
        return node


Argument = Real | Whole | Choice | Switch | Level | Column
