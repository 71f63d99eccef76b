"""What a text file and a sheet share: rows that may be blank, and columns that may have no name."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from pensolve.data.header import UNNAMED, Row, quoted
from pensolve.errors import DataError, warn
from pensolve.text import counted, listed

# Blank rows past this many are counted, and not remembered.
MOST_LISTED = 8
# No spreadsheet has more rows than this, so none leaves a longer run of blank ones.
SHEET_ROWS = 2**20


def data_rows(rows: Iterable[tuple[int, Row]], width: int, unit: str, file: str) -> Iterator[Row]:
    """Yield the numbered rows that hold anything. Raise if one has another number of cells than the header.

    Among them, a row with the right number of cells, all empty, could have been meant as data.
    """
    first: list[str] = []
    blank = skipped = run = 0
    for number, cells in rows:
        if not any(map(str.strip, cells)):
            if (run := run + 1) > SHEET_ROWS:
                message = f"over {SHEET_ROWS:,} rows in a run hold nothing, up to {unit} {number}"
                raise DataError(message, "Remove them.", file=file)
            if max(len(cells), 1) == width and (blank := blank + 1) <= MOST_LISTED:
                first.append(str(number))
        elif len(cells) == width:
            skipped, run = blank, 0
            yield cells
        else:
            message = f"{unit} {number} has {counted(len(cells), 'cell')}, but the header has {width}: {quoted(cells)}"
            advice = "Give each row a cell for each name, quote cells that hold the separator, and remove any notes."
            raise DataError(message, advice, file=file)
    if skipped:
        more = f" and {skipped - MOST_LISTED:,} more" * (skipped > MOST_LISTED)
        where = f"{unit} {listed(first[:skipped], MOST_LISTED)}{more}"
        warn(f"{file}: rows with nothing in them are skipped, so later rows move up. See {where}.")


def column_keys(width: int) -> list[str]:
    """Frames know their columns by position, since Polars takes a name such as * or ^a$ for a pattern."""
    return [str(at) for at in range(width)]


def without_margins(frame: pl.DataFrame, names: Sequence[str], file: str) -> tuple[pl.DataFrame, list[str]]:
    """Keep the columns that have a name or a cell. The first, if unnamed, holds row labels."""
    kept: list[str] = []
    empty: list[str] = []
    for key, name in zip(frame.columns, names, strict=True):
        unnamed = not name or name.startswith(UNNAMED)
        if unnamed and is_blank(frame.get_column(key)).all():
            empty.append(key)
            continue
        if unnamed and kept:
            warn(f"{file}: a column has cells but no name, so it is called {name!r}.")
        kept.append("" if unnamed and not kept else name)
    return frame.drop(empty) if empty else frame, kept


def is_blank(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().fill_null("") == "" if cells.dtype == pl.String else cells.is_null()
