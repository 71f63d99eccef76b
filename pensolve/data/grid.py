"""What a text file and a sheet share: rows that may be blank, and columns that may have no name."""

from collections.abc import Iterable, Iterator

import polars as pl

from pensolve.data.header import UNNAMED, Row, quoted
from pensolve.errors import DataError, warn
from pensolve.text import counted, listed

TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
# Blank rows past this many are counted, and not remembered.
MOST_LISTED = 8


def data_rows(rows: Iterable[tuple[int, Row]], width: int, unit: str, file: str) -> Iterator[Row]:
    """Yield the numbered rows that hold anything. Raise if one has another number of cells than the header.

    Among them, a row with the right number of cells, all empty, could have been meant as data.
    """
    first: list[str] = []
    blank = skipped = 0
    for number, cells in rows:
        if not any(map(str.strip, cells)):
            if max(len(cells), 1) == width and (blank := blank + 1) <= MOST_LISTED:
                first.append(str(number))
        elif len(cells) == width:
            skipped = blank
            yield cells
        else:
            message = f"{unit} {number} has {counted(len(cells), 'cell')}, but the header has {width}: {quoted(cells)}"
            advice = "Give each row a cell for each name, quote cells that hold the separator, and remove any notes."
            raise DataError(message, advice, file=file)
    if skipped:
        more = f" and {skipped - MOST_LISTED:,} more" * (skipped > MOST_LISTED)
        where = f"{unit} {listed(first[:skipped], MOST_LISTED)}{more}"
        warn(f"{file}: rows with nothing in them are skipped, so later rows move up. See {where}.")


def without_margins(frame: pl.DataFrame, file: str) -> dict[str, str]:
    """Map the columns that have a name or a cell to their names. The first, if unnamed, holds row labels."""
    names: dict[str, str] = {}
    for name in frame.columns:
        unnamed = not name or name.startswith(UNNAMED)
        if unnamed and is_blank(frame.get_column(name)).all():
            continue
        if unnamed and names:
            warn(f"{file}: a column has cells but no name, so it is called {name!r}.")
        names[name] = "" if unnamed and not names else name
    return names


def warn_of_totals(frame: pl.DataFrame, file: str) -> None:
    if frame.height and frame.width and (labels := frame.to_series()).dtype == pl.String:
        last = labels[-1] or ""
        if last.strip(" :").lower() in TOTALS and (labels == last).sum() == 1:
            warn(f"{file}: the last row, {last!r}, looks like a summary of the others, and is used as data.")


def is_blank(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().fill_null("") == "" if cells.dtype == pl.String else cells.is_null()
