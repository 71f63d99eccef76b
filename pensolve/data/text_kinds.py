"""Tell a column of categories from other text: spoiled numbers, dates, identifiers and spreadsheet errors."""

import numpy as np
import polars as pl

from pensolve.data.numerals import Mark, why_unread
from pensolve.data.table import Table
from pensolve.errors import warn
from pensolve_backends.arrays import Mask

# Numbers as a spreadsheet shows them, which must not pass for categories.
FORMATTED_NUMBER = r"^[-+−(]?[$€£¥]?\s?-?\d[\d,.'\s]*[%$€£)-]?$"
# 2024-01-31, 31/01/24, 31 Jan 2024 or Jan 31, 2024, with or without a time.
MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    r"^([0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.]([0-9]{2}){1,2}"
    rf"|([0-9]{{1,2}}[- ]{MONTH}|{MONTH} [0-9]{{1,2}},?)[- ][0-9]{{2,4}})([ T][0-9]{{1,2}}:.*)?$"
)
SPREADSHEET_ERRORS = ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!"]


def check_categories(table: Table, column: int, text: pl.Series, stray: Mask, decimal: Mark) -> None:
    """Raise unless a feature's trimmed text is plainly categories. `stray` marks the cells that are not numbers."""
    cells, name = text.drop_nulls(), table.names[column]
    distinct = cells.unique()
    leave_out = f"Leave it out with 'features: all except \"{name}\"'."
    declare = f"If it holds categories, say so with 'categorical: \"{name}\"'."
    mostly_unique = 2 * len(distinct) > max(len(cells), 4)
    if _mostly(distinct, DATE):
        dates = f"holds dates, such as {cells[0]!r}"
        if mostly_unique:
            raise table.fault(f"it {dates}", f"{leave_out} For a trend, turn them into numbers. {declare}", column)
        warn(f"the column {name!r} {dates}, and each is used as a category. {leave_out} {declare}")
        return
    words = (~cells.str.contains(FORMATTED_NUMBER)).sum()
    spoiled = 2 * min(stray.sum(), words) <= len(cells) or _mostly(distinct, FORMATTED_NUMBER)
    wrong = stray if spoiled else text.is_in(SPREADSHEET_ERRORS).fill_null(False).to_numpy()
    if wrong.any():
        cell = text[row := int(np.argmax(wrong))]
        message, advice = why_unread(cell, decimal)
        if cell in SPREADSHEET_ERRORS:
            message = f"{cell!r} is a spreadsheet's error value"
        raise table.fault(message, f"{advice} {declare}", column, row, cell)
    if mostly_unique:
        message = f"most of its values, such as {cells[0]!r}, are text and unique"
        raise table.fault(message, f"{leave_out} {declare}", column)


def _mostly(cells: pl.Series, pattern: str) -> bool:
    return 2 * cells.str.contains(pattern).sum() > len(cells)
