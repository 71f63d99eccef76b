"""The value of a hyperparameter, or its candidates, as written in a spec or passed from Python."""

import numpy as np

from pensolve.errors import SpecError
from pensolve.language.arguments import Whole
from pensolve.language.arithmetic import evaluate
from pensolve_backends.arrays import Floats
from pensolve_grammar import syntax

MOST_CANDIDATES = 100_000
# In all of a spec's lists together, some of which the caller may override.
MOST_WRITTEN = 10 * MOST_CANDIDATES


def read_candidates(node: syntax.Node) -> Floats:
    """Read a number, a list, `logspace(a, b, n)` or `linspace(a, b, n)`."""
    if isinstance(node, syntax.Call) and node.name.text.lower() in ("logspace", "linspace"):
        values = _spaced(node)
    elif isinstance(node, syntax.Items):
        raise SpecError("candidates go in square brackets", node.span, "Write [0.1, 1]; the decimal mark is a point.")
    else:
        values = np.array(
            [evaluate(item, {}) for item in (node.items if isinstance(node, syntax.Sequence) else [node])]
        )
    return distinct_candidates(values, node.span.text, node.span)


def distinct_candidates(values: object, label: str, span: syntax.Span | None = None) -> Floats:
    """Return the distinct numbers, largest first."""
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise SpecError(f"{label} must be a number or a list of numbers, not {values!r}") from None
    if numbers.ndim > 1 or not 0 < numbers.size <= MOST_CANDIDATES or np.isnan(numbers).any():
        raise SpecError(f"{label} must be a number, or a list of 1 to {MOST_CANDIDATES:,} numbers", span)
    ordered = numbers.flatten()
    return ordered if (ordered[1:] < ordered[:-1]).all() else np.unique(numbers)[::-1]


def _spaced(call: syntax.Call) -> Floats:
    name = call.name.text.lower()
    if len(call.arguments) != 3:
        raise SpecError(f"{name} takes a first value, a last value and a count", call.span)
    first, last = (evaluate(end, {}) for end in call.arguments[:2])
    count = Whole("the count", None, low=1).read(call.arguments[2])
    if count > MOST_CANDIDATES:
        raise SpecError(f"a name may have at most {MOST_CANDIDATES:,} candidates", call.arguments[2].span)
    if not np.isfinite([first, last]).all():
        raise SpecError(f"the ends of {name} must be finite", call.span)
    if name == "linspace":
        return np.linspace(first, last, count)
    if min(first, last) <= 0:
        advice = "They are values, not exponents: write logspace(1e-3, 1, 50)."
        raise SpecError("the ends of logspace must be above 0", call.span, advice)
    return np.geomspace(first, last, count)
