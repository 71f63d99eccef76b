"""Find the header among a file's first rows, and name the columns from it. Rows here are trimmed, and none is blank."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from pensolve.data.numerals import MISSING
from pensolve.errors import DataError, warn
from pensolve.text import counted, listed

Row = Sequence[str]
NUMERAL = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
# What pandas calls a column that has no name, before its position.
UNNAMED = "Unnamed: "
LONGEST_QUOTATION = 60


def usual_width(rows: Sequence[Row]) -> int:
    """Return the commonest length of the later rows, which lie below any title."""
    counts = Counter(map(len, rows[len(rows) // 2 :]))
    return max(counts, key=lambda width: (counts[width], width))


def find_header(rows: Sequence[Row]) -> int:
    """Return the header's position: the first, unless the first rows leave columns unnamed that a later one names."""
    width = usual_width(rows)
    body = [row for row in rows[len(rows) // 2 :] if len(row) == width]
    used = [at for at, cells in enumerate(zip(*body, strict=True)) if 2 * cells.count("") < len(body)]
    # The first column in use may hold row labels, and so need no name.
    full = next((at for at, row in enumerate(rows) if len(row) == width and all(row[j] for j in used[1:])), 0)
    if not _holds_values(rows[full]):
        return full
    if full and len(rows[full - 1]) == width - 1 and not _holds_values(rows[full - 1]):
        return full - 1
    return next((at for at, row in enumerate(rows) if len(used) <= 2 or len(row) - row.count("") > 1), 0)


def column_names(header: Row, place: str, file: str) -> tuple[str, ...]:
    """Return distinct names. Only the first may be empty."""
    if len(header) > 1 and all(map(NUMERAL.fullmatch, header)) and not _in_order(header):
        message = f"{place} holds only numbers ({listed(header)}), so the file seems to have no header"
        raise DataError(message, "Add a first line of column names.", file=file)
    names = tuple(unicodedata.normalize("NFC", cell) or f"{UNNAMED}{at}" * bool(at) for at, cell in enumerate(header))
    for name, count in Counter(names).items():
        if count > 1:
            places = listed([str(at + 1) for at, other in enumerate(names) if other == name])
            message = f"{count} columns have this name, in {place} at positions {places}"
            raise DataError(message, "Give each its own.", file=file, column=name)
    return names


def warn_of_title(rows: Sequence[Row], place: str, file: str) -> None:
    if rows:
        warn(f"{file}: the header is taken from {place}, skipping {counted(len(rows), 'row')} from {quoted(rows[0])}.")


def quoted(row: Row) -> str:
    """Show how a row begins."""
    text = ", ".join(filter(None, row))
    return repr(text if len(text) <= LONGEST_QUOTATION else f"{text[:LONGEST_QUOTATION]}…")


def _holds_values(row: Row) -> bool:
    return any(NUMERAL.fullmatch(cell) or cell in MISSING for cell in row if cell)


def _in_order(numerals: Row) -> bool:
    """Whether they rise or fall throughout, as years, wavelengths and positions do."""
    try:
        steps = [after - before for before, after in pairwise(float(cell.replace(",", ".")) for cell in numerals)]
    except ValueError:  # dates with dots
        return True
    return min(steps) > 0 or max(steps) < 0
