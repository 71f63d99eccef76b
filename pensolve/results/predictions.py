"""The table that `predict` writes for some rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from pensolve.data.table import Table
from pensolve.errors import DataError, PensolveError, suggestion
from pensolve.results.model import Model
from pensolve.results.outcome import TYPES
from pensolve.streaming.tables import on_tables
from pensolve.text import unused_name


def prediction_frames(model: Model, data: Any, offset: Any, keep: Sequence[str], kind: str) -> Iterator[pl.DataFrame]:
    """Yield the table in one piece or, for data that streams, a block at a time."""
    if kind not in (*TYPES, "proba"):
        raise PensolveError(f"type is 'response', 'link' or 'proba', not {kind!r}")
    return on_tables(partial(_frame, replace(model, cv=None, path=None), keep, kind), data, offset)


def _frame(model: Model, keep: Sequence[str], kind: str, table: Table, offset: Any) -> pl.DataFrame:
    """Return the kept columns, then the predictions: null where there is none, and of one type whatever the rows."""
    columns: dict[str, pl.Series] = {}
    for name in keep:
        if (found := table.lookup.find(name)) is None:
            advice = suggestion(name, table.names)
            raise DataError("there is no such column to keep", advice, file=table.file, column=name)
        columns[table.names[found.start]] = table.as_written(found.start)
    values = model.predict_proba(table, offset) if kind == "proba" else model.predict(table, offset, kind)
    headings = ["prediction"] if values.ndim == 1 else [f"{kind}={label}" for label in model.outcome.classes or (0, 1)]
    for heading, column in zip(headings, values.reshape(len(values), len(headings)).T, strict=True):
        if column.dtype == object:  # labels, among which None marks an incomplete row
            series = pl.Series(column.tolist(), dtype=pl.Series(model.classes).dtype)
        else:
            series = pl.Series(column, nan_to_null=True)
        columns[unused_name(heading, columns)] = series
    return pl.DataFrame(columns)
