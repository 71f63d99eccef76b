"""Write an expression for CVXPY, whose rules must show it convex, with every part of size about 1."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import cvxpy as cp
import numpy as np

from pensolve.definitions.expression import Expression
from pensolve.errors import SpecError

# CVXPY takes a power as a fraction, which is this close if it is not exact.
LARGEST_DENOMINATOR = 2**24
# These keep the sizes of the parts finite.
LARGEST_LOG, POWERS = 100, (0.001, 20)
RULES = (
    "Convex parts may be added, multiplied by a number of at least 0, or put through a convex function "
    "that rises with them."
)


@dataclass(frozen=True)
class Scaled:
    """The value level + size·unit, where only `unit` varies. If that is concave, `blame` made it so."""

    unit: Any
    size: Any = 1.0
    level: Any = 0.0
    blame: Expression | None = None

    def folded(self, size: Any = None) -> "Scaled":
        """Return the same value with no level, and with this size if one is given."""
        size = _nonzero(self.reach) if size is None else size
        if self.unit is None:
            return Scaled(self.level / size, size)
        return Scaled(cp.multiply(self.size / size, self.unit) + self.level / size, size)

    @property
    def reach(self) -> Any:
        return np.maximum(self.size, np.abs(self.level))

    def evened(self) -> "Scaled":
        """Return the same value with no level, and one size for all entries."""
        return self.folded(_nonzero(np.max(self.reach)))


def to_convex(body: Expression, names: Mapping[str, Any], subject: str) -> Scaled:
    """Raise a `SpecError` about the `subject` unless the body is convex. `names` holds numbers, and one `Scaled`."""
    writer = _Writer(names, subject)
    found = writer.write(body)
    if not found.unit.is_convex():
        raise writer.refusal(found.blame or body, "is concave")
    return found


@dataclass(frozen=True)
class _Writer:
    names: Mapping[str, Any]
    subject: str

    def refusal(self, node: Expression, problem: str, advice: str = RULES) -> SpecError:
        return SpecError(f"{self.subject} cannot be shown to be convex: {node.text} {problem}", node.span, advice)

    @np.errstate(all="ignore")
    def write(self, node: Expression) -> Scaled:
        if not node.varies:
            if not np.isfinite(value := node.value(self.names)).all():
                raise SpecError(f"in {self.subject}, {node.text} is not a finite number", node.span)
            return Scaled(None, 0.0, value)
        if not node.operands:
            found: Scaled = self.names[str(node.head)]
            return found
        operands = [self.write(operand) for operand in node.operands]
        found = self._applied(node, *operands)
        concave = next((part for part in operands if part.unit is not None and not part.unit.is_convex()), None)
        inherited = concave and concave.blame if node.head in ("+", "*", "sum", "mean") else None
        if not (found.unit.is_convex() or found.unit.is_concave()):
            raise self.refusal(inherited, "is concave") if inherited else self.refusal(node, "breaks the rules")
        return replace(found, blame=inherited or node)

    def _applied(self, node: Expression, *operands: Scaled) -> Scaled:
        first, last = operands[0], operands[-1]
        if node.atom.fixed and not (np.all(last.level > 0) and (np.ndim(last.level) == 0 or node.head == "hypot")):
            raise self.refusal(node, "needs one number above 0 for its constant", "")
        match node.head:
            case "+":
                size = _nonzero(reduce(np.maximum, (part.size for part in operands)))
                units = [cp.multiply(part.size / size, part.unit) for part in operands if part.unit is not None]
                return Scaled(sum(units[1:], units[0]), size, sum(part.level for part in operands))
            case "-":
                return Scaled(-first.unit, first.size, -first.level)
            case "*" if first.unit is None or last.unit is None:
                factor, other = (first.level, last) if first.unit is None else (last.level, first)
                return Scaled(
                    cp.multiply(np.sign(factor), other.unit), np.abs(factor) * other.size, factor * other.level
                )
            case "*":
                raise self.refusal(node, "multiplies two parts that both vary", "Write a square as x^2.")
            case "^" if first.unit is None and np.all(first.level > 0):
                return _exp(last, np.log(first.level))
            case "^" if last.unit is None and np.ndim(last.level) == 0:
                return self._power(node, first, float(last.level))
            case "^":
                raise self.refusal(node, "needs one fixed exponent, or a fixed base above 0", "")
            case "exp":
                return _exp(first, 1.0)
            case "log":
                return Scaled(cp.log((x := first.folded()).unit), 1.0, np.log(x.size))
            case "sqrt":
                return Scaled(cp.sqrt((x := first.folded()).unit), np.sqrt(x.size))
            case "softplus":
                size = np.maximum(first.size, 1)
                return Scaled(cp.multiply(1 / size, cp.logistic(first.folded(1.0).unit)), size)
            case "hypot":
                x = first.folded(np.maximum(first.reach, np.sqrt(last.level)))
                sides = cp.vstack([x.unit, np.broadcast_to(np.sqrt(last.level) / x.size, x.unit.shape)])
                return Scaled(cp.reshape(cp.norm(sides, 2, axis=0), x.unit.shape, order="C"), x.size)
            case "huber":
                x = first.evened()
                bend = min(last.level / x.size, 1.0)
                return Scaled(cp.huber(x.unit, last.level / x.size) / (2 * bend), x.size**2 * bend)
            case "max" | "min" if len(operands) == 2:
                size = _nonzero(np.maximum(first.reach, last.reach))
                pick = cp.maximum if node.head == "max" else cp.minimum
                return Scaled(pick(first.folded(size).unit, last.folded(size).unit), size)
            case "sum" | "mean":
                count, size = first.unit.size, _nonzero(np.max(first.size))
                share = 1 if node.head == "sum" else 1 / count
                level = np.sum(first.level + np.zeros(count))
                return Scaled(cp.sum(cp.multiply(first.size / size, first.unit)), size * share, level * share)
            case "sum_largest":
                x = first.evened()
                whole, part = divmod(float(last.level), 1)
                shares = (int(whole), 1 - part), (int(whole) + 1, part)
                return Scaled(sum(share * _largest(x.unit, k) for k, share in shares if k and share), x.size)
        x = first.folded() if node.atom.reads == "each" else first.evened()
        return Scaled(getattr(cp, str(node.head))(x.unit), x.size)

    def _power(self, node: Expression, base: Scaled, exponent: float) -> Scaled:
        if exponent in (0, 1):
            return base if exponent else Scaled(0 * base.unit, 0.0, 1.0)
        if not POWERS[0] <= abs(exponent) <= POWERS[1]:
            raise SpecError(f"in {self.subject}, an exponent's size must be from {POWERS[0]} to {POWERS[1]}", node.span)
        x, is_even = base.folded(), exponent > 0 and exponent % 2 == 0
        if not (is_even or x.unit.is_nonneg()):
            raise self.refusal(node, "needs a base that cannot be negative", "Wrap the base in abs(…) or pos(…).")
        # CVXPY confines the base of any power but 2, 4, 8, … to x ≥ 0.
        unit = cp.abs(x.unit) if is_even and exponent != 2 else x.unit
        return Scaled(cp.power(unit, exponent, LARGEST_DENOMINATOR), x.size**exponent)


def _largest(unit: Any, count: int) -> Any:
    return cp.sum_largest(unit, count) if count < unit.size else cp.sum(unit)


def _exp(x: Scaled, rate: Any) -> Scaled:
    outside = np.clip(rate * x.level, -LARGEST_LOG, LARGEST_LOG)
    return Scaled(cp.exp(cp.multiply(rate * x.size, x.unit) + (rate * x.level - outside)), np.exp(outside))


def _nonzero(size: Any) -> Any:
    return np.where(size > 0, size, 1.0)[()]
