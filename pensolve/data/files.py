"""Read a CSV file's cells as text."""

import csv
import io
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pensolve.errors import DataError, warn
from pensolve.text import listed

if TYPE_CHECKING:
    import polars as pl

OTHER_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars"}


def read_csv(path: str) -> "pl.DataFrame":
    """Read comma-separated UTF-8 text with a header, from standard input for "-". Ragged lines are refused."""
    import polars as pl

    try:
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise DataError(f"cannot be read: {error.strerror}", file=path) from None
    header = next((cells for _, cells in _lines(content, path) if any(cells)), [])
    _check_header(header, path)
    try:
        cells = pl.read_csv(content, has_header=False, schema=dict.fromkeys(header, pl.String))
    except pl.exceptions.PolarsError as error:
        _rows_to_keep(content, path)
        advice = "Look for a quote inside a cell that is not itself quoted."
        raise DataError(f"is not a valid CSV file: {str(error).splitlines()[0]}", advice, file=path) from None
    if cells[:, -1].null_count():  # Polars pads short lines, which then look like ones that end in empty cells
        cells = cells.filter(_rows_to_keep(content, path))
    return cells[1:]


def _lines(content: bytes, path: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", newline=""))
    try:
        for cells in reader:
            yield reader.line_num, cells
    except UnicodeDecodeError:
        raise DataError("is not UTF-8 text", "Save it as plain CSV with the UTF-8 encoding.", file=path) from None
    except csv.Error as error:
        raise DataError(f"line {reader.line_num} cannot be read: {error}", file=path) from None


def _check_header(header: list[str], path: str) -> None:
    if not header:
        raise DataError("is empty", file=path)
    for separator, name in OTHER_SEPARATORS.items():
        if "".join(header).count(separator) >= len(header):
            raise DataError(f"its columns are separated by {name}", "Save it with commas.", file=path)
    for name, count in Counter(header).items():
        if count > 1:
            raise DataError(f"{count} columns have this name", "Give each its own.", file=path, column=name)


def _rows_to_keep(content: bytes, path: str) -> list[bool]:
    """Raise if a line has another number of cells than the header. Return which lines hold anything.

    Among the rows, a line with the right number of cells, all empty, could have been meant as a row.
    """
    width, filled = 0, []
    doubtful: list[str] = []
    skipped: list[str] = []
    for number, cells in _lines(content, path):
        filled.append(any(map(str.strip, cells)))
        if filled[-1]:
            if len(cells) != (width := width or len(cells)):
                message = f"line {number} has {len(cells)} cells, but the header has {width}"
                raise DataError(message, "The first line must be the header.", file=path)
            skipped += doubtful
            doubtful.clear()
        elif max(len(cells), 1) == width:
            doubtful.append(str(number))
    if skipped:
        warn(f"{path}: rows with nothing in them are skipped, so later rows move up. See line {listed(skipped)}.")
    return filled
