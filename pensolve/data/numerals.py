"""Read numbers from text, with either decimal mark and with or without thousands separators."""

import re
from enum import StrEnum

import numpy as np
import polars as pl

from pensolve_backends.arrays import Floats, Mask

MISSING = ["", "NA", "NaN", "nan", "<NA>", "NaT"]
# What can only separate thousands: spaces of three widths, and the Swiss apostrophe.
SPACERS = " \u00a0\u202f'’"
# 1.234 and 1,234 are each a number under both marks, and not the same one.
AMBIGUOUS = r"^[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


class Mark(StrEnum):
    """The decimal mark that a file's numbers show. The last two are for cells that show none."""

    POINT = "."
    COMMA = ","
    ASSUMED_POINT = "assumed"
    """1.234 is read as programs write it, and 1,234 is refused."""
    UNKNOWN = "unknown"
    """Both are refused."""


GROUPERS = {Mark.POINT: ",", Mark.COMMA: "."}


def numeral_pattern(mark: Mark) -> str:
    decimal = "," if mark is Mark.COMMA else r"\."
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{GROUPERS.get(mark, '')}{SPACERS}][0-9]{{3}})+"
    return rf"^[-+−]?(?:(?:{whole})(?:{decimal}[0-9]*)?|{decimal}[0-9]+)(?:[eE][-+]?[0-9]+)?$"


def decimal_mark(cells: pl.Series, otherwise: Mark) -> Mark:
    """Return the mark under which more of these cells are numbers."""
    cells = cells.str.strip_chars()
    points, commas = (cells.str.contains(numeral_pattern(mark)).sum() for mark in GROUPERS)
    return otherwise if points == commas else Mark.POINT if points > commas else Mark.COMMA


def trimmed(cells: pl.Series) -> pl.Series:
    """Return cells without their outer spaces, and null where they are missing."""
    cells = cells.str.strip_chars()
    return cells.set(cells.is_in(MISSING).fill_null(False), None)


def plain_numerals(cells: pl.Series, mark: Mark) -> pl.Series:
    """Rewrite trimmed cells as programs write numbers. One that is no number is null, or fails to cast to one."""
    cell = pl.first()
    bare = cell.str.replace_all(f"[{GROUPERS.get(mark, '')}{SPACERS}]", "")
    plain = bare.str.replace(",", ".", literal=True).str.replace("−", "-", literal=True)
    readable = cell.str.contains(numeral_pattern(mark))
    if mark is Mark.UNKNOWN:
        readable &= ~cell.str.contains(AMBIGUOUS)
    return cells.to_frame().select(pl.when(readable).then(plain).when(~cell.str.contains(r"\.")).then(cell)).to_series()


def read_numbers(cells: pl.Series, mark: Mark) -> tuple[Floats, Mask, Mask]:
    """Return the values, NaN for none; the cells that are neither numbers nor missing; and those like 1,234."""
    cast = cells.cast(pl.Float64, strict=False)
    values, left = cast.to_numpy(writable=True), cast.is_null() & cells.is_not_null()
    if mark in (Mark.COMMA, Mark.UNKNOWN):
        left |= cells.str.contains(".", literal=True)
    stray, grouped = np.zeros((2, len(cells)), np.bool_)
    if (at := left.arg_true().to_numpy()).size:
        text = trimmed(cells.gather(at))
        cast = plain_numerals(text, mark).cast(pl.Float64, strict=False)
        values[at], stray[at] = cast.to_numpy(), (cast.is_null() & text.is_not_null()).to_numpy()
        if mark in GROUPERS:
            doubtful = text.str.contains(AMBIGUOUS) & text.str.contains(GROUPERS[mark], literal=True)
            grouped[at] = doubtful.fill_null(False).to_numpy()
    return values, stray, grouped


def why_unread(cell: str, mark: Mark) -> tuple[str, str]:
    """Return what is wrong with a cell that should be a number, and what to do."""
    if re.match(AMBIGUOUS, cell):
        whole = re.sub("[.,]", "", cell)
        advice = f"Save the data without thousands separators or, if it has none, write this cell as {cell}0."
        return f"{cell!r} is not a number with one meaning: it could be {whole} or {cell.replace(',', '.')}", advice
    if any(re.match(numeral_pattern(other), cell) for other in GROUPERS):
        expected = "comma" if mark is Mark.COMMA else "point"
        advice = "Use one decimal mark throughout, and no thousands separators."
        return f"{cell!r} is not a number where the decimal mark is a {expected}", advice
    return f"{cell!r} is not a number", "Correct it, or leave the cell empty if the value is missing."
