"""Read a whole CSV or TSV file. Polars reads a regular one as it is; any other is first checked and made regular."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import narwhals as nw
import numpy as np
import polars as pl

from pensolve.data.dialect import HEAD_BYTES, Layout, decoded, read_layout, records
from pensolve.data.frame_table import FrameTable
from pensolve.data.grid import data_rows, is_blank, warn_of_totals, without_margins
from pensolve.data.numerals import GROUPERS, Mark, decimal_mark
from pensolve.errors import DataError

# Bytes are counted in pieces that fit in a processor's cache.
COUNTED_AT_ONCE = 2**18


class DelimitedTable(FrameTable):
    """Columns of numbers are parsed as the file is read, and read again as text if they serve as labels."""

    def __init__(self, frame: pl.DataFrame, content: bytes, layout: Layout, file: str) -> None:
        names, decimal = without_margins(frame, file), layout.decimal
        if decimal not in GROUPERS and all(kind == pl.String for kind in frame.dtypes):
            decimal = decimal_mark(pl.concat(frame.get_columns()), decimal)
        frame = pl.DataFrame({new: frame.get_column(old) for old, new in names.items()})
        warn_of_totals(frame, file)
        super().__init__(nw.from_native(frame), file, decimal=decimal)
        self._content, self._layout, self._names_in_file = content, layout, list(names)

    def _spelled(self, column: int) -> pl.Series:
        if not self._is_number[column]:
            return super()._spelled(column)
        place = self._layout.names.index(self._names_in_file[column])
        return _scan(self._content, self._layout, ()).select(pl.nth(place)).collect().to_series().gather(self.rows)

    def as_written(self, column: int) -> pl.Series:
        return self._as_text(column)


def read_delimited(content: bytes, file: str) -> DelimitedTable:
    layout = read_layout(io.BytesIO(content), file)
    if content.endswith((b"\n\n", b"\n\r\n")):
        content = content.rstrip(b"\r\n")
    if (frame := _read_if_regular(content, layout)) is None:
        content = _made_regular(content, layout, file)
        layout = replace(
            layout, encoding="utf_8", separator="\t", quote='"', lines_before_header=0, lines_before_rows=1
        )
        frame = _read(content, layout)
    return DelimitedTable(frame, content, layout, file)


def _read_if_regular(content: bytes, layout: Layout) -> pl.DataFrame | None:
    """Return nothing if Polars may have misread: it pads short lines, keeps blank ones, and trips on quotes."""
    gaps = len(layout.names) - 1
    if layout.encoding != "utf_8" or re.search(rb"\r[^\n]", content[:HEAD_BYTES]):
        return None
    if _count(content, "\n") * gaps > len(content):  # padding so many short lines could fill the memory
        return None
    try:
        frame = _read(content, layout)
    except pl.exceptions.PolarsError:
        return None
    texts = [cells for cells in frame.get_columns() if cells.dtype == pl.String]
    text = pl.concat(texts) if texts else pl.Series(dtype=pl.String)
    if text.str.contains(f"[{layout.quote}\r]").any():
        return None
    if not (ends_blank := is_blank(frame[:, -1])).any():
        return frame
    above = sum(line.count(layout.separator.encode()) for line in islice(io.BytesIO(content), layout.lines_before_rows))
    inside = text.str.count_matches(layout.separator, literal=True).sum()
    if _count(content, layout.separator) != above + inside + gaps * frame.height:
        return None
    for cells in frame.get_columns():
        if not (ends_blank := ends_blank & is_blank(cells)).any():
            return frame
    return None


def _made_regular(content: bytes, layout: Layout, file: str) -> bytes:
    """Return an empty line and then the rows that hold anything, as tab-separated UTF-8."""
    lines = io.TextIOWrapper(io.BytesIO(decoded(content, file)[0].encode()), "utf-8", newline="")
    found = records(lines, layout.separator, layout.quote, strict=True, skipping=layout.lines_before_rows)
    regular = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    regular.write("\n")
    try:
        rows = data_rows(((first, cells) for first, _, cells in found), len(layout.names), "line", file)
        csv.writer(regular, delimiter="\t").writerows(rows)
    except csv.Error as error:
        advice = "Close each quoted cell right before its separator, and double any quote inside it."
        raise DataError(str(error), advice, file=file) from None
    return regular.detach().getvalue()


def _read(content: bytes, layout: Layout) -> pl.DataFrame:
    """Read as numbers the columns that start as numbers. If one does not go on so, read them all as text."""
    # Polars takes a point for a decimal mark even where it is told of a comma.
    if layout.numeric and (layout.decimal not in (Mark.COMMA, Mark.UNKNOWN) or not _has_points(content, layout)):
        try:
            return _scan(content, layout, layout.numeric).collect()
        except pl.exceptions.ComputeError:
            pass
    return _scan(content, layout, ()).collect()


def _scan(content: bytes, layout: Layout, numeric: Sequence[str]) -> pl.LazyFrame:
    return pl.scan_csv(
        content,
        has_header=False,
        separator=layout.separator,
        quote_char=layout.quote,
        skip_lines=layout.lines_before_rows,
        schema=dict.fromkeys(layout.names, pl.String) | dict.fromkeys(numeric, pl.Float64),
        null_values=dict.fromkeys(numeric, "NA") or None,
        decimal_comma=layout.decimal is Mark.COMMA and layout.separator != ",",
        raise_if_empty=False,
    )


def _has_points(content: bytes, layout: Layout) -> bool:
    return content.find(b".", sum(map(len, islice(io.BytesIO(content), layout.lines_before_rows)))) >= 0


def _count(content: bytes, char: str) -> int:
    """Count a character several times faster than `bytes.count` does."""
    codes, starts = np.frombuffer(content, np.uint8), range(0, len(content), COUNTED_AT_ONCE)
    return sum(int(np.count_nonzero(codes[start : start + COUNTED_AT_ONCE] == ord(char))) for start in starts)
