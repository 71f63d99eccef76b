"""Add up the results of blocks."""

from collections.abc import Iterable
from functools import reduce
from typing import Any, TypeVar

from pensolve.streaming.opening import CannotStream

Part = TypeVar("Part")

# Each distinct label takes a few hundred bytes, in the total and in what is sent back to every worker.
MOST_LABELS = 2**22


def sum_of(parts: Iterable[Part]) -> Part | None:
    total: Part | None = reduce(merged, parts, None)
    return total


def merged(total: Any, part: Any) -> Any:
    """Return the sum. None is nothing; dicts and tuples add item by item, sets unite, and the rest have a `+`.

    The dicts and sets of `total` are changed, so that a long run of merges takes linear time. Those of `part` never
    are, since a cluster may need it again.
    """
    if part is None:
        return total
    if isinstance(part, tuple):
        items = map(merged, total or [None] * len(part), part)
        return type(part)(*items) if hasattr(part, "_fields") else tuple(items)
    if not isinstance(part, dict | set):
        return part if total is None else total + part
    total = type(part)() if total is None else total
    total.update({key: merged(total.get(key), item) for key, item in part.items()} if isinstance(part, dict) else part)
    if len(total) > MOST_LABELS:
        raise CannotStream(f"a column of groups, times or levels has over {MOST_LABELS:,} distinct values")
    return total
