"""A definition's body as a small tree of atoms, with its shapes checked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pensolve.definitions.atoms import Atom, atom_of
from pensolve.errors import SpecError
from pensolve_grammar.syntax import Span

# Far past any real formula, and small enough that definitions which call each other cannot explode.
MOST_PARTS, DEEPEST = 5000, 100


@dataclass(frozen=True)
class Expression:
    """An atom and its operands or, with none, a number or a name.

    One that `varies` depends on b or η. A vector is `shorter` than b by some entries; a single number has None.
    """

    head: str | float
    operands: tuple["Expression", ...] = ()
    varies: bool = False
    shorter: int | None = None
    span: Span | None = field(default=None, compare=False)
    parts: int = field(default=1, compare=False)
    depth: int = field(default=0, compare=False)

    @property
    def atom(self) -> Atom:
        return atom_of(str(self.head), len(self.operands))

    @property
    def text(self) -> str:
        if self.span and self.span.text:
            return self.span.one_line
        return self.atom.usage if self.operands else str(self.head)

    def is_a(self, name: str, *last: float) -> bool:
        """Whether this applies an atom, with these numbers for its last operands."""
        ending = tuple(operand.head for operand in self.operands[len(self.operands) - len(last) :])
        return bool(self.operands) and self.head == name and ending == last

    def walk(self) -> Iterator["Expression"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @np.errstate(all="ignore")  # callers refuse a result that is not a number
    def value(self, names: Mapping[str, Any]) -> Any:
        if not self.operands:
            return names[self.head] if isinstance(self.head, str) else np.float64(self.head)
        return self.atom.value(*(operand.value(names) for operand in self.operands))

    def degrees(self, name: str) -> set[float] | None:
        """Return the powers of a positive name in the terms that this is a sum of; None if it has no such form."""
        if not self.operands:
            return {float(self.head == name)}
        found = [operand.degrees(name) for operand in self.operands]
        each = [degrees for degrees in found if degrees is not None]
        if len(each) < len(found):
            return None
        every, last = set[float]().union(*each), self.operands[-1].head
        if every == {0} or self.head in ("sum", "mean"):
            return every
        if self.head == "+":  # a name that is taken from a number, as in 1 − α, is a share
            return None if len(every) > 1 and any(operand.is_a("-") for operand in self.operands) else every
        if self.head == "*":
            return {left + right for left in each[0] for right in each[1]}
        if self.head == "^" and not isinstance(last, str) and len(each[0]) == 1:
            return {last * min(each[0])}
        if self.atom.fixed:
            every = each[0] if each[-1] == {0} else set()
        return every if self.atom.homogeneous and len(every) == 1 else None


def apply(name: str, *operands: Expression, span: Span | None = None) -> Expression:
    """Apply an atom, in a form whose convexity the rules can see."""
    if simpler := _rewritten(name, operands):
        return apply(*simpler, span=span)
    atom, lengths = atom_of(name, len(operands)), {operand.shorter for operand in operands} - {None}
    if len(lengths) > 1:
        raise SpecError("these vectors differ in length", span, "Each diff is one entry shorter than what it is given.")
    if atom.reads != "each" and operands[0].shorter is None:
        raise SpecError(f"{atom.usage} takes a vector, and {operands[0].text} is one number", span)
    if atom.fixed and operands[-1].varies:
        raise SpecError(f"the last argument of {atom.usage} must not depend on the coefficients", span)
    parts, depth = 1 + sum(operand.parts for operand in operands), 1 + max(operand.depth for operand in operands)
    if parts > MOST_PARTS or depth > DEEPEST:
        raise SpecError(f"written out, a definition may have {MOST_PARTS:,} parts and be {DEEPEST} deep", span)
    shorter = None if atom.reads == "whole" else next(iter(lengths), None)
    if atom.reads == "neighbours" and shorter is not None:
        shorter += 1
    result = Expression(name, operands, any(operand.varies for operand in operands), shorter, span, parts, depth)
    if all(not (operand.operands or isinstance(operand.head, str)) for operand in operands):
        return Expression(float(result.value({})), span=span)
    return result


def _rewritten(name: str, operands: tuple[Expression, ...]) -> tuple[Any, ...] | None:
    """Return an atom and operands that mean the same, for the usual formulas that the rules would refuse."""
    first, last, two = operands[0], operands[-1], Expression(2.0)
    if not (first.varies or last.varies):
        return None
    if name == "*" and first == last:
        return "^", first, two
    if name == "*" and first.is_a("*") and first.operands[1] == last:
        return "*", first.operands[0], apply("^", last, two, span=last.span)
    if name == "^" and last == two and first.is_a("norm2"):
        return "sum", apply("^", first.operands[0], two, span=first.span)
    if name == "sqrt" and first.is_a("sum") and first.operands[0].is_a("^", 2.0):
        return "norm2", first.operands[0].operands[0]
    if name in ("sqrt", "log") and first.is_a("+") and len(first.operands) == 2:
        constant, other = sorted(first.operands, key=lambda operand: operand.varies)
        if name == "sqrt" and not constant.varies and other.is_a("^", 2.0):
            return "hypot", other.operands[0], constant
        if name == "log" and constant == Expression(1.0) and other.is_a("exp"):
            return "softplus", other.operands[0]
    return None
