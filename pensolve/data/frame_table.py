"""A pandas, Polars or Arrow table, or a file's cells, as a table. Text is typed by the use made of it."""

from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from pensolve.data.array_table import number_labels
from pensolve.data.table import Labels, Table
from pensolve.text import number_label
from pensolve_backends.arrays import Floats, Indices, Mask

MISSING = ["", "NA", "NaN", "nan"]
TRUTH = {"true": "1", "false": "0"}
CATEGORIES = (nw.Categorical, nw.Enum)


class FrameTable(Table):
    def __init__(self, frame: "nw.DataFrame[Any]", file: str | None = None, rows: Indices | None = None) -> None:
        self.frame, self.file = frame, file
        self.names = [str(name) for name in frame.columns]
        self.rows = np.arange(len(frame)) if rows is None else rows
        self._keys, self._types = frame.columns, frame.schema.dtypes()
        self._is_number = np.array([kind.is_numeric() or kind == nw.Boolean for kind in self._types], np.bool_)

    def take(self, kept: Mask) -> "FrameTable":
        return FrameTable(self.frame[np.flatnonzero(kept)], self.file, self.rows[kept])

    def numbers(self, columns: Indices) -> Floats:
        if not columns.size:
            return np.empty((len(self.rows), 0))
        typed = self._is_number[columns]
        if typed.all():
            return self._typed_numbers(columns)
        text = self._text(columns[~typed])
        parsed = self._parsed(text)
        if name := next(iter(_unparsed_counts(text, parsed)), None):
            raise self._stray_text(name, text, parsed, "Correct it, or leave the cell empty if the value is missing.")
        if not typed.any():
            return parsed.to_numpy()
        values = np.empty((len(self.rows), len(columns)), order="F")
        values[:, ~typed], values[:, typed] = parsed.to_numpy(), self._typed_numbers(columns[typed])
        return values

    def labels(self, column: int) -> Labels:
        kind = self._types[column]
        if kind.is_float():
            return number_labels(self.vector(column))
        cells = self._text(np.array([column])).to_series()
        if self._all_numbers(cells):  # 2 and 2.0 are one code, but 007 keeps its zeros
            cells = cells.str.replace(r"\.0*$", "")
        levels = sorted(cells.drop_nulls().unique())
        ordered = self._all_numbers(cells)
        if ordered:
            levels.sort(key=float)
        if declared := self._declared_levels(column):
            present = set(levels)
            levels, ordered = [level for level in declared if level in present], ordered or kind == nw.Enum
            levels += sorted(present.difference(levels))
        codes = cells.cast(pl.Enum(levels)).to_physical().cast(pl.Int64).fill_null(-1)
        return Labels(codes.to_numpy(), tuple(levels), ordered)

    def text_columns(self, columns: Indices) -> list[int]:
        columns = columns[~self._is_number[columns]]
        found = [int(column) for column in columns if self._types[column] in CATEGORIES]
        text = self._text(np.setdiff1d(columns, found).astype(np.int64))
        parsed = self._parsed(text)
        for name, unparsed in _unparsed_counts(text, parsed).items():
            column, cells = int(name), text[name].drop_nulls()
            declare = f"If it holds categories, say so with 'categorical: \"{self.names[column]}\"'."
            if 2 * unparsed <= len(cells):
                raise self._stray_text(name, text, parsed, f"Correct it, or leave the cell empty. {declare}")
            if 2 * cells.n_unique() > max(len(cells), 4):
                advice = f"Leave it out with 'features: all except \"{self.names[column]}\"'. {declare}"
                raise self.fault(f"most of its values, such as {cells[0]!r}, are text and unique", advice, column)
            found.append(column)
        return found

    def is_typed_text(self, column: int) -> bool:
        return self.file is None and self._types[column] == nw.String

    def as_written(self, column: int) -> list[object]:
        return self.frame.get_column(self._keys[column]).to_list()

    def _typed_numbers(self, columns: Indices) -> Floats:
        part = self.frame[:, columns.tolist()]
        if any(self._types[column] != nw.Float64 for column in columns):
            part = part.select(nw.all().cast(nw.Float64))
        values = part.to_numpy()
        return np.asarray(values.astype(float, copy=False))

    def _text(self, columns: Indices) -> pl.DataFrame:
        """Return columns as trimmed text, null where missing, each named by its position."""
        for column in columns.tolist():
            if column not in self._cells:
                self._cells[column] = self._as_text(column)
        cells = pl.DataFrame([self._cells[column] for column in columns.tolist()])
        trimmed = pl.all().str.strip_chars()
        return cells.select(pl.when(~trimmed.is_in(MISSING)).then(trimmed).name.keep())

    @cached_property
    def _cells(self) -> dict[int, pl.Series]:
        return {}

    def _as_text(self, column: int) -> pl.Series:
        series = self.frame.get_column(self._keys[column])
        if series.implementation.is_polars() and not (series.dtype.is_nested() or series.dtype == nw.Object):
            cells: pl.Series = series.to_native().cast(pl.String)
            return cells.rename(str(column))
        values = zip(series.to_list(), series.is_null().to_list(), strict=True)
        return pl.Series(str(column), [None if absent else _label(value) for value, absent in values], pl.String)

    def _declared_levels(self, column: int) -> list[str]:
        """Return the order that the table gives its categories. A Polars `Categorical` has none."""
        kind, series = self._types[column], self.frame.get_column(self._keys[column])
        if isinstance(kind, nw.Enum):
            return [_label(level).strip() for level in kind.categories]
        if kind == nw.Categorical and series.implementation.is_pandas_like():
            return [_label(level).strip() for level in series.cat.get_categories()]
        return []

    @staticmethod
    def _parsed(text: pl.DataFrame) -> pl.DataFrame:
        """Read text as numbers, null where it is not one. A column of only true and false is 1 and 0."""
        parsed = text.cast(pl.Float64, strict=False)
        truths = {name: text[name].str.to_lowercase() for name in _unparsed_counts(text, parsed)}
        return parsed.with_columns(
            cells.replace(TRUTH).cast(pl.Float64) for cells in truths.values() if cells.is_in(list(TRUTH)).all()
        )

    @staticmethod
    def _all_numbers(cells: pl.Series) -> bool:
        return cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()

    def _stray_text(self, name: str, text: pl.DataFrame, parsed: pl.DataFrame, advice: str) -> Exception:
        row = int((parsed[name].is_null() & text[name].is_not_null()).arg_true()[0])
        return self.fault(f"{text[name][row]!r} is not a number", advice, int(name), row, text[name][row])


def _unparsed_counts(text: pl.DataFrame, parsed: pl.DataFrame) -> dict[str, int]:
    """Return how many cells are not numbers, for each column that has any."""
    counts = zip(text.get_columns(), parsed.get_columns(), strict=True)
    return {a.name: b.null_count() - a.null_count() for a, b in counts if b.null_count() > a.null_count()}


def _label(value: object) -> str:
    """Write a Python value as Polars would, so that levels match across libraries."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return number_label(value) if isinstance(value, float) else str(value)
