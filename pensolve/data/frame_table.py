"""A pandas, Polars or Arrow table, or a file's cells, as a table. Text is typed by the use made of it."""

from datetime import datetime
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from pensolve.data.array_table import number_labels
from pensolve.data.table import Labels, Table
from pensolve.text import number_label
from pensolve_backends.arrays import Floats, Indices, Mask

MISSING = ["", "NA", "NaN", "nan", "<NA>", "NaT"]
TRUTH = {"true": "1", "false": "0"}
# Numbers as a spreadsheet shows them, which must not pass for categories.
FORMATTED_NUMBER = r"^[-+(]?[$€£¥]?\s?\d[\d,.' ]*\s?[%$€£)]?$"
CATEGORIES = (nw.Categorical, nw.Enum)


class FrameTable(Table):
    def __init__(self, frame: "nw.DataFrame[Any]", file: str | None = None, rows: Indices | None = None) -> None:
        self.frame, self.file = frame, file
        self.names = [str(name) for name in frame.columns]
        self.rows = np.arange(len(frame)) if rows is None else rows
        self._keys, self._types = frame.columns, frame.schema.dtypes()
        self._is_number = np.array([kind.is_numeric() or kind == nw.Boolean for kind in self._types], np.bool_)
        self._cells: dict[int, pl.Series] = {}

    def take(self, kept: Mask) -> "FrameTable":
        return FrameTable(self.frame[np.flatnonzero(kept)], self.file, self.rows[kept])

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

    def _text_numbers(self, columns: Indices) -> Floats:
        values, plain = self._plain_numbers(columns)
        if not plain.all():
            parsed = self._parsed(text := self._text(columns[~plain]))
            if name := next(iter(_unparsed_counts(text, parsed)), None):
                advice = "Correct it, or leave the cell empty if the value is missing."
                raise self._stray_text(name, text, parsed, advice)
            values = values.copy()
            values[:, ~plain] = parsed.to_numpy()
        return values

    def _plain_numbers(self, columns: Indices) -> tuple[Floats, Mask]:
        """Parse text columns all in one piece, which serves most. Also return which of them were wholly numbers."""
        cells = pl.concat([self._as_text(column) for column in columns.tolist()])
        values = cells.cast(pl.Float64, strict=False).to_numpy().reshape(len(columns), -1).T
        return values, ~np.isnan(values).any(axis=0)

    def labels(self, column: int) -> Labels:
        kind = self._types[column]
        if kind.is_float():
            return number_labels(self.vector(column))
        cells = self._text(np.array([column])).to_series()
        declared, numeric = self._declared_levels(column), self._all_numbers(cells)
        if numeric and (self.file or kind.is_numeric()):  # 2 and 2.0 are one code, but 007 keeps its zeros
            cells = cells.str.replace(r"\.0*$", "")
        present = set(cells.drop_nulls().unique())
        levels = [level for level in dict.fromkeys(declared) if level in present]
        levels += sorted(present.difference(levels), key=lambda level: (float(level) if numeric else 0, level))
        codes = cells.cast(pl.Enum(levels)).to_physical().cast(pl.Int64).fill_null(-1)
        ordered = numeric or kind == nw.Enum or (nw.is_ordered_categorical(self._series(column)) and bool(declared))
        return Labels(codes.to_numpy(), tuple(levels), ordered)

    def text_columns(self, columns: Indices) -> list[int]:
        columns = columns[~self._is_number[columns]]
        found = [int(column) for column in columns if self._types[column] in CATEGORIES]
        if (rest := np.setdiff1d(columns, found).astype(np.int64)).size:
            rest = rest[~self._plain_numbers(rest)[1]]
        text = self._text(rest)
        parsed = self._parsed(text)
        for name, unparsed in _unparsed_counts(text, parsed).items():
            column, cells = int(name), text[name].drop_nulls()
            declare = f"If it holds categories, say so with 'categorical: \"{self.names[column]}\"'."
            distinct, numeral = cells.unique(), cells.str.contains(FORMATTED_NUMBER)
            mostly_numerals = 2 * distinct.str.contains(FORMATTED_NUMBER).sum() > len(distinct)
            if 2 * min(unparsed, (~numeral).sum()) <= len(cells) or mostly_numerals:
                raise self._stray_text(name, text, parsed, f"Correct it, or leave the cell empty. {declare}")
            if 2 * cells.n_unique() > max(len(cells), 4):
                advice = f"Leave it out with 'features: all except \"{self.names[column]}\"'. {declare}"
                raise self.fault(f"most of its values, such as {cells[0]!r}, are text and unique", advice, column)
            found.append(column)
        return found

    def is_typed_text(self, column: int) -> bool:
        return self.file is None and self._types[column] == nw.String

    def as_written(self, column: int) -> list[object]:
        return self._series(column).to_list()

    def _typed_numbers(self, columns: Indices) -> Floats:
        part = self.frame[:, columns.tolist()]
        values = part.to_numpy()
        if values.dtype == object:  # nullable, decimal or boolean columns, which are slower to convert one by one
            values = part.select(nw.all().cast(nw.Float64)).to_numpy()
        return np.asarray(values, float)

    def _text(self, columns: Indices) -> pl.DataFrame:
        """Return columns as trimmed text, null where missing, each named by its position."""
        cells = pl.DataFrame([self._as_text(column) for column in columns.tolist()])
        trimmed = pl.all().str.strip_chars()
        return cells.select(pl.when(~trimmed.is_in(MISSING)).then(trimmed).name.keep())

    def _series(self, column: int) -> "nw.Series[Any]":
        return self.frame.get_column(self._keys[column])

    def _as_text(self, column: int) -> pl.Series:
        if column not in self._cells:
            series, kind = self._series(column), self._types[column]
            if series.implementation.is_polars() and (kind in (nw.String, *CATEGORIES) or self._is_number[column]):
                cells: pl.Series = series.to_native().cast(pl.String)
            else:
                values = zip(series.to_list(), series.is_null().to_list(), strict=True)
                cells = pl.Series([None if absent else _label(value) for value, absent in values], dtype=pl.String)
            self._cells[column] = cells.alias(str(column))
        return self._cells[column]

    def _declared_levels(self, column: int) -> list[str]:
        """Return the order that the table gives its categories. Only pandas keeps one for unordered categories."""
        kind, series = self._types[column], self._series(column)
        levels = kind.categories if isinstance(kind, nw.Enum) else ()
        if kind == nw.Categorical and series.implementation.is_pandas_like():
            levels = series.to_native().cat.categories
        elif kind == nw.Categorical and series.implementation.is_pyarrow() and nw.is_ordered_categorical(series):
            levels = series.to_native().combine_chunks().dictionary.to_pylist()
        return [_label(level).strip() for level in levels]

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
    """Write a value as a file would hold it, so that levels match across libraries."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return number_label(value) if isinstance(value, float) else str(value)
