"""The functions that a definition is built from, and their values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Reads = Literal["each", "whole", "neighbours"]


@dataclass(frozen=True)
class Atom:
    """`reads` says whether it works on each entry, makes a vector one number, or shortens it.

    If it is `homogeneous`, a positive factor on its inputs comes out unchanged. A `fixed` last argument is no input.
    """

    usage: str
    value: Callable[..., Any]
    reads: Reads = "each"
    homogeneous: bool = True
    fixed: bool = False


def _huber(x: Any, delta: Any) -> Any:
    inner = np.minimum(np.abs(x), delta)
    return inner * (np.abs(x) - inner / 2)


def _sum_largest(x: Any, k: Any) -> Any:
    return np.sort(x)[::-1] @ np.clip(k - np.arange(len(x)), 0, 1)


# Those that users write, by name and number of arguments.
WRITTEN = {
    ("abs", 1): Atom("abs(x)", np.abs),
    ("pos", 1): Atom("pos(x)", lambda x: np.maximum(x, 0)),
    ("neg", 1): Atom("neg(x)", lambda x: np.maximum(-x, 0)),
    ("max", 2): Atom("max(x, y)", np.maximum),
    ("min", 2): Atom("min(x, y)", np.minimum),
    ("max", 1): Atom("max(b)", np.max, "whole"),
    ("min", 1): Atom("min(b)", np.min, "whole"),
    ("sum", 1): Atom("sum(b)", np.sum, "whole"),
    ("mean", 1): Atom("mean(b)", np.mean, "whole"),
    ("diff", 1): Atom("diff(b)", np.diff, "neighbours"),
    ("norm1", 1): Atom("norm1(b)", lambda x: np.abs(x).sum(), "whole"),
    ("norm2", 1): Atom("norm2(b)", np.linalg.norm, "whole"),
    ("norm_inf", 1): Atom("norm_inf(b)", lambda x: np.abs(x).max(), "whole"),
    ("sum_largest", 2): Atom("sum_largest(b, k)", _sum_largest, "whole", fixed=True),
    ("huber", 2): Atom("huber(x, δ)", _huber, homogeneous=False, fixed=True),
    ("exp", 1): Atom("exp(x)", np.exp, homogeneous=False),
    ("log", 1): Atom("log(x)", np.log, homogeneous=False),
    ("sqrt", 1): Atom("sqrt(x)", np.sqrt, homogeneous=False),
    ("softplus", 1): Atom("softplus(x)", lambda x: np.logaddexp(0, x), homogeneous=False),
}
OPERATORS = {
    "+": Atom("x + y", lambda *addends: sum(addends[1:], addends[0])),
    "-": Atom("-x", np.negative),
    "*": Atom("x * y", np.multiply, homogeneous=False),
    "^": Atom("x ^ p", np.power, homogeneous=False),
    "hypot": Atom("sqrt(c + x^2)", lambda x, c: np.sqrt(c + x**2), homogeneous=False, fixed=True),
}


def atom_of(name: str, count: int) -> Atom:
    return OPERATORS.get(name) or WRITTEN[name, count]
