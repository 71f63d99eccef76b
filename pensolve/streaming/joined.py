"""The blocks of several files as one table in memory, whose messages still name each row's own file."""

from collections.abc import Sequence
from typing import SupportsIndex, cast

import narwhals as nw
import numpy as np
import polars as pl

from pensolve.data.frame_table import FrameTable
from pensolve.data.numerals import GROUPERS
from pensolve.data.roles import NONE_GIVEN
from pensolve.data.table import Table
from pensolve.errors import DataError


class JoinedTable(FrameTable):
    def __init__(self, frame: pl.DataFrame, tables: Sequence[FrameTable], name: str) -> None:
        decimal = next((table.decimal for table in tables if table.decimal in GROUPERS), tables[0].decimal)
        super().__init__(nw.from_native(frame), name, decimal=decimal, typed=tables[0].typed)
        self._starts = np.cumsum([0, *(len(table.rows) for table in tables)])
        self._places = [(table.file, table.rows_before) for table in tables]

    def fault(
        self, message: str, advice: str, column: int, row: SupportsIndex | None = None, value: object = None
    ) -> DataError:
        if row is None:
            return super().fault(message, advice, column, row, value)
        at = int(np.searchsorted(self._starts, self.rows[row], side="right")) - 1
        file, before = self._places[at]
        place = int(before + self.rows[row] - self._starts[at]) + 1
        return DataError(message, advice, file=file, row=place, column=self.names[column], value=value)


def joined(tables: Sequence[Table], name: str) -> JoinedTable:
    if not tables:
        raise DataError(NONE_GIVEN, file=name)
    for table in tables:
        require_columns(table, tables[0].names)
    frames = [pl.DataFrame({at: table.as_written(j) for j, at in enumerate(table.names)}) for table in tables]
    try:
        frame = pl.concat(frames, how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        raise DataError(f"its files give a column types that do not mix: {error}", file=name) from None
    return JoinedTable(frame, cast(Sequence[FrameTable], tables), name)


def require_columns(table: Table, names: Sequence[str]) -> None:
    if list(table.names) != list(names):
        message = "the columns here differ from those of the first rows"
        advice = "Give all the data the same columns, and each of them a name."
        raise DataError(message, advice, file=table.file, row=table.rows_before + 1)
