"""`factors=` and `toward=`: a number for each of a term's features."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pensolve.errors import SpecError
from pensolve.language.arguments import PerFeature
from pensolve.language.arithmetic import Values, evaluate
from pensolve.language.columns import Selector
from pensolve.language.names import english
from pensolve_backends.arrays import Floats, Indices
from pensolve_grammar import syntax


def per_feature_numbers(
    argument: PerFeature, node: syntax.Node, columns: Indices, selector: Selector, values: Values, tables: Values
) -> Floats:
    """Return the argument's number for each of `columns`. `tables` holds the dicts and arrays passed in."""
    if isinstance(node, syntax.Mapping):
        pairs = [(pair.key, evaluate(pair.value, values)) for pair in node.pairs]
    elif not isinstance(node, syntax.Name):
        advice = "Write {feature: number, …}, or a name to pass from Python."
        raise SpecError(f"{argument.name} takes a number for each feature", node.span, advice)
    elif hasattr(passed := tables[english(node.text)], "items") and not _numbered(passed):
        pairs = [(syntax.String(node.span, str(key)), number) for key, number in passed.items()]
    else:
        numbers = _floats(passed, node)
        if numbers.shape not in ((selector.size,), columns.shape):
            counts = " or ".join(map(str, sorted({selector.size, len(columns)})))
            raise SpecError(f"{node.text} must have {counts} numbers, but has shape {numbers.shape}", node.span)
        return numbers[columns] if len(numbers) == selector.size else numbers

    numbers = np.full(len(columns), argument.default, float)
    slot_of, seen = {column: slot for slot, column in enumerate(columns.tolist())}, set[int]()
    for key, number in pairs:
        slots = [slot_of.get(column, -1) for column in selector.select(key).tolist()]
        if -1 in slots or seen.intersection(slots):
            problem = "is not among this term's features" if -1 in slots else "is given twice"
            raise SpecError(f"{key.text!r} {problem}", key.span)
        if np.size(number) != 1:
            raise SpecError(f"{key.text!r} needs one number, not {number!r}", key.span)
        numbers[slots] = _floats(number, key)
        seen.update(slots)
    return numbers


def _numbered(passed: Any) -> bool:
    """Whether this is a pandas Series with its default index, which is an array rather than a dict."""
    return not isinstance(passed, Mapping) and list(passed.keys()) == list(range(len(passed)))


def _floats(passed: Any, node: syntax.Name | syntax.String) -> Floats:
    try:
        return np.array(passed, dtype=float)
    except (TypeError, ValueError):
        raise SpecError(f"{node.text} must be given numbers, not {passed!r}", node.span) from None
