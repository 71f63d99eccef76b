"""The kinds of argument that a word of the vocabulary can take."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pensolve.errors import SpecError, suggestion
from pensolve.language.arithmetic import evaluate
from pensolve_grammar import syntax


@dataclass(frozen=True)
class Real:
    """Arithmetic on numbers and hyperparameters; required unless it has a default.

    A name left unset in a `strength` or `radius` gets the automatic grid.
    """

    name: str
    low: float = 0
    high: float = math.inf
    default: float | None = None
    positive: bool = False
    finite: bool = True
    strength: bool = False
    radius: bool = False

    def check(self, value: Any, node: syntax.Node, owner: str) -> None:
        values = np.atleast_1d(value)
        good = (values > 0 if self.positive else values >= self.low) & (values <= self.high)
        if self.finite:
            good &= np.isfinite(values)
        if not good.all():
            raise SpecError(f"{self.name} of {owner} must be {self.range}, not {values[~good][0]:g}", node.span)

    @property
    def range(self) -> str:
        if self.high < math.inf:
            return f"between {self.low:g} and {self.high:g}"
        number = "a finite number" if self.finite else "a number"
        return f"{number} above 0" if self.positive else number if self.low < 0 else f"{number} of at least 0"


@dataclass(frozen=True)
class PerFeature(Real):
    """`{feature: number}`, or the name of a dict or array from Python. Other features get the default."""


@dataclass(frozen=True)
class Whole:
    name: str
    default: int | None
    low: int = 0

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

    def read(self, node: syntax.Node) -> str:
        word = node.text if isinstance(node, syntax.Name | syntax.String) else node.span.text
        if word.lower() not in self.words:
            raise SpecError(f"{word!r} is not a choice for {self.name}", node.span, suggestion(word, self.words))
        return word.lower()


@dataclass(frozen=True)
class Column:
    name: str
    default = None

    def read(self, node: syntax.Node) -> syntax.Name | syntax.String:
        if not isinstance(node, syntax.Name | syntax.String):
            advice = 'Quote a name that is a number or holds other characters, as in "2019" or "HLA-A".'
            raise SpecError(f"{self.name} takes the name of one column", node.span, advice)
        return node


Argument = Real | Whole | Choice | Column
