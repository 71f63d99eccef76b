"""Work that goes row by row, as predicting does: on all of some data at once, or on each block if it streams."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from pensolve.data.roles import NONE_GIVEN, Inputs
from pensolve.data.sources import as_table
from pensolve.data.table import Table
from pensolve.errors import DataError, held_warnings, warn
from pensolve.streaming.opening import opened

if TYPE_CHECKING:
    from pensolve.streaming.partitions import Block

Result = TypeVar("Result")


def on_tables(function: Callable[[Table, Any], Result], data: Any, offset: Any) -> Iterator[Result]:
    """Yield one or more results of a function of some rows and their offset, in the order of the rows."""
    found = opened(inputs := Inputs(data, offset=offset))
    if not isinstance(found, Inputs) and (reason := found.unpaired(inputs)):
        found = found.loaded(inputs, reason)
    if isinstance(found, Inputs):
        yield function(as_table(found.data), found.offset)
        return
    results = found.each(partial(_on_block, function, None if inputs.passed else offset), "Predicting")
    if (first := next(results, None)) is None:
        raise DataError(NONE_GIVEN, file=found.collection.name)
    yield first
    yield from results


def _on_block(function: Callable[[Table, Any], Result], offset: str | None, block: "Block") -> Result:
    """A warning counts only this block's rows, so it says which those are."""
    table = block.table
    with held_warnings() as warnings:
        result = function(table, block.passed.get("offset", offset))
    rows = f"rows {table.rows_before + 1:,} to {table.rows_before + len(table.rows):,}"
    for message in warnings:
        warn(f"{table.file}, {rows}: {message}" if table.file else f"{rows}: {message}")
    return result
