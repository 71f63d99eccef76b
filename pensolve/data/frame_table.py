"""A pandas, Polars or Arrow table, or a file's cells, as a table. Text is typed by the use made of it."""

import copy
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple, Self

import narwhals as nw
import numpy as np
import polars as pl

from pensolve.data.array_table import number_labels
from pensolve.data.numerals import GROUPERS, Mark, decimal_mark, plain_numerals, read_numbers, trimmed, why_unread
from pensolve.data.table import Labels, Table
from pensolve.data.text_kinds import check_categories
from pensolve.errors import warn
from pensolve.forks import require_polars
from pensolve.text import number_label
from pensolve_backends.arrays import Floats, Indices, Mask

CATEGORIES = (nw.Categorical, nw.Enum)


class Reading(NamedTuple):
    """A text column as numbers. `stray` marks the cells that are neither numbers nor missing."""

    values: Floats
    stray: Mask


class FrameTable(Table):
    """`decimal` is the mark of the numbers in its text, and `names` replace the frame's own.

    A file is `typed` if it says which of its columns are text.
    """

    def __init__(
        self,
        frame: "nw.DataFrame[Any]",
        file: str | None = None,
        rows: Indices | None = None,
        decimal: Mark = Mark.ASSUMED_POINT,
        *,
        typed: bool = False,
        names: Sequence[str] | None = None,
    ) -> None:
        self.frame, self.file, self.decimal, self.typed = frame, file, decimal, typed or file is None
        self.names = [str(name) for name in frame.columns] if names is None else names
        self.rows = np.arange(len(frame)) if rows is None else rows
        self._keys, self._types = frame.columns, frame.schema.dtypes()
        self._is_number = np.array([kind.is_numeric() or kind == nw.Boolean for kind in self._types], np.bool_)
        self._cells: dict[int, pl.Series] = {}
        self._readings: dict[int, Reading] = {}

    def take(self, kept: Mask) -> Self:
        part = copy.copy(self)
        part.frame, part.rows = self.frame[np.flatnonzero(kept)], self.rows[kept]
        part._cells = {column: cells.filter(kept) for column, cells in self._cells.items()}
        part._readings = {column: Reading(old.values[kept], old.stray[kept]) for column, old in self._readings.items()}
        return part

    def numbers(self, columns: Indices) -> Floats:
        if not columns.size:
            return np.empty((len(self.rows), 0))
        typed = self._is_number[columns]
        if typed.all():
            return self._typed_numbers(columns)
        if not typed.any():
            return self._text_numbers(columns)
        values = np.empty((len(self.rows), len(columns)), order="F")
        values[:, ~typed], values[:, typed] = self._text_numbers(columns[~typed]), self._typed_numbers(columns[typed])
        return values

    def labels(self, column: int) -> Labels:
        kind = self._types[column]
        if kind.is_float() and self.typed:
            return number_labels(self.vector(column))
        cells = self._text(column)
        written = cells.drop_nulls().unique()
        shown = written.str.normalize("NFC")
        numerals = shown if self.typed else plain_numerals(shown, self.decimal)
        numeric = not numerals.cast(pl.Float64, strict=False).null_count()
        if numeric and (not self.typed or kind.is_numeric()):  # 2 and 2.0 are one code, but 007 keeps its zeros
            shown = numerals.str.replace(r"\.0*$", "")
        declared, present = self.declared_levels(column), set(shown)
        levels = [level for level in dict.fromkeys(declared) if level in present]
        levels += sorted(present.difference(levels), key=lambda level: (float(level) if numeric else 0, level))
        places = np.append(_codes(shown, pl.Series(levels, dtype=pl.String)), -1)
        ordered = numeric or kind == nw.Enum or (nw.is_ordered_categorical(self._series(column)) and bool(declared))
        return Labels(places[_codes(cells, written)], tuple(levels), ordered)

    def text_columns(self, columns: Indices) -> list[int]:
        untyped = columns[~self._is_number[columns]].tolist()
        found = [column for column in untyped if self._types[column] in CATEGORIES]
        rest = [column for column in untyped if self._types[column] not in CATEGORIES]
        for column, reading in zip(rest, self._read(rest), strict=True):
            if reading.stray.any():
                check_categories(self, column, self._text(column), reading.stray, self.decimal)
                found.append(column)
        return found

    def is_typed_text(self, column: int) -> bool:
        return self.typed and self._types[column] == nw.String

    def as_written(self, column: int) -> pl.Series:
        return self._series(column).to_polars()

    def _typed_numbers(self, columns: Indices) -> Floats:
        part = self.frame[:, columns.tolist()]
        values = part.to_numpy()
        if values.dtype == object:  # nullable, decimal or boolean columns, which are slower to convert one by one
            values = part.select(nw.all().cast(nw.Float64)).to_numpy()
        return np.asarray(values, float)

    def _text_numbers(self, columns: Indices) -> Floats:
        readings = self._read(columns.tolist())
        for column, reading in zip(columns.tolist(), readings, strict=True):
            if reading.stray.any():
                cell = self._text(column)[row := int(np.argmax(reading.stray))]
                raise self.fault(*why_unread(cell, self.decimal), column, row, cell)
        return np.array([reading.values for reading in readings]).T

    def _read(self, columns: list[int]) -> list[Reading]:
        """Parse each text column once, and all in one piece. A column of only true and false is 1 and 0."""
        if new := [column for column in columns if column not in self._readings]:
            parsed = read_numbers(pl.concat([self._as_text(column) for column in new]), self.decimal)
            for column, values, stray, grouped in zip(
                new, *(part.reshape(len(new), -1) for part in parsed), strict=True
            ):
                if stray.any() and (truths := self._text(column).str.to_lowercase()).is_in(["true", "false"]).all():
                    values, stray = (truths == "true").cast(pl.Float64).to_numpy(), np.zeros_like(stray)
                if grouped.any() and not stray.any():
                    self._warn_of_thousands(column, int(np.argmax(grouped)), values)
                self._readings[column] = Reading(values, stray)
        return [self._readings[column] for column in columns]

    def _warn_of_thousands(self, column: int, row: int, values: Floats) -> None:
        """Say so if nothing but the other columns shows that 1,234 is over a thousand."""
        if decimal_mark(cells := self._text(column), Mark.UNKNOWN) not in GROUPERS:
            warn(
                f"{self.file}: in the column {self.names[column]!r}, {cells[row]!r} is read as "
                f"{number_label(values[row])}, since the other columns' decimal mark is {self.decimal.value!r}."
            )

    def _text(self, column: int) -> pl.Series:
        """Return a column as trimmed text, null where missing."""
        return trimmed(self._as_text(column))

    def _series(self, column: int) -> "nw.Series[Any]":
        return self.frame.get_column(self._keys[column])

    def _as_text(self, column: int) -> pl.Series:
        if column not in self._cells:
            self._cells[column] = self._spelled(column).alias("cell")
        return self._cells[column]

    def _spelled(self, column: int) -> pl.Series:
        require_polars()
        series, kind = self._series(column), self._types[column]
        if series.implementation.is_polars() and (kind in (nw.String, nw.Date, *CATEGORIES) or self._is_number[column]):
            cells: pl.Series = series.to_native()
            return cells.cast(pl.String)
        values = zip(series.to_list(), series.is_null().to_list(), strict=True)
        return pl.Series([None if absent else cell_label(value) for value, absent in values], dtype=pl.String)

    def declared_levels(self, column: int) -> list[str]:
        """Return the order that the table gives its categories. Only pandas keeps one for unordered categories."""
        kind, series = self._types[column], self._series(column)
        levels = kind.categories if isinstance(kind, nw.Enum) else ()
        if kind == nw.Categorical and series.implementation.is_pandas_like():
            levels = series.to_native().cat.categories
        elif kind == nw.Categorical and series.implementation.is_pyarrow() and nw.is_ordered_categorical(series):
            levels = series.to_native().combine_chunks().dictionary.to_pylist()
        return [cell_label(level).strip() for level in levels]


def _codes(cells: pl.Series, levels: pl.Series) -> Indices:
    return cells.cast(pl.Enum(levels)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def cell_label(value: object) -> str:
    """Write a value as a file would hold it, so that levels match across libraries."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return number_label(value) if isinstance(value, float) else str(value)
