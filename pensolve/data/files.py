"""Read a CSV file's cells as text."""

import csv
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from pensolve.errors import DataError

if TYPE_CHECKING:
    import polars as pl

OTHER_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars"}


def read_csv(path: str) -> "pl.DataFrame":
    """Read a comma-separated UTF-8 file with a header. Blank lines are skipped, and ragged ones refused."""
    import polars as pl

    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            header = next(filter(any, csv.reader(file)), [])
        _check_header(header, path)
        cells = pl.read_csv(path, has_header=False, schema=dict.fromkeys(header, pl.String), glob=False)
    except OSError as error:
        raise DataError(f"cannot be read: {error.strerror}", file=path) from None
    except (UnicodeDecodeError, csv.Error, pl.exceptions.PolarsError) as error:
        _check_lengths(path)
        raise DataError(f"is not a CSV file: {str(error).splitlines()[0]}", file=path) from None
    if cells[:, -1].null_count():  # Polars pads short lines, which then look like ones that end in empty cells
        cells = cells.filter(_check_lengths(path))
    return cells[1:]


def _check_header(header: list[str], path: str) -> None:
    if not header:
        raise DataError("is empty", file=path)
    for separator, name in OTHER_SEPARATORS.items():
        if "".join(header).count(separator) >= len(header):
            raise DataError(f"its columns are separated by {name}", "Save it with commas.", file=path)
    for name, count in Counter(header).items():
        if count > 1:
            raise DataError(f"{count} columns have this name", "Give each its own.", file=path, column=name)


def _check_lengths(path: str) -> list[bool]:
    """Raise if a line has another number of cells than the header. Return which lines hold anything."""
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            reader, width, filled = csv.reader(file), 0, []
            for cells in reader:
                filled.append(any(map(str.strip, cells)))
                if filled[-1] and len(cells) != (width := width or len(cells)):
                    message = f"line {reader.line_num} has {len(cells)} cells, but the header has {width}"
                    raise DataError(message, "The first line must be the header.", file=path)
    except (UnicodeDecodeError, csv.Error):
        raise DataError("is not UTF-8 text", "Save it as a CSV file with the UTF-8 encoding.", file=path) from None
    return filled
