"""Read a whole CSV or TSV file. Polars reads a regular one as it is; any other is first checked and made regular."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import narwhals as nw
import numpy as np
import polars as pl

from pensolve.data.dialect import HEAD_BYTES, Layout, decoded, read_layout, records
from pensolve.data.frame_table import FrameTable
from pensolve.data.grid import column_keys, data_rows, is_blank, without_margins
from pensolve.data.numerals import GROUPERS, Mark, decimal_mark
from pensolve.data.totals import without_totals
from pensolve.errors import DataError

# A file on disk stays there, since copying it to memory takes half as long as parsing it.
Source = Path | bytes
# Polars ends no line at a lone carriage return, and takes a file that starts with x^ for a packed one.
IRREGULAR_HEAD = re.compile(rb"\r[^\n]|\Ax\^")
# Bytes are counted in pieces that fit in a processor's cache.
COUNTED_AT_ONCE = 2**18


class DelimitedTable(FrameTable):
    """Columns of numbers are parsed as the file is read, and read again as text if they serve as labels."""

    def __init__(self, frame: pl.DataFrame, source: Source, layout: Layout, file: str) -> None:
        if (decimal := layout.decimal) not in GROUPERS and _text_of(frame).str.contains(r"[.,][0-9]").any():
            if set(frame.dtypes) != {pl.String}:  # a parsed number no longer shows its mark
                frame = _scan(source, layout, ()).collect().head(frame.height)
            decimal = decimal_mark(_text_of(frame), decimal)
        frame, names = without_margins(frame, layout.names, file)
        frame = without_totals(frame, decimal, file)
        super().__init__(nw.from_native(frame), file, decimal=decimal, names=names)
        self._source, self._layout = source, layout

    def _spelled(self, column: int) -> pl.Series:
        if not self._is_number[column]:
            return super()._spelled(column)
        return _scan(self._source, self._layout, ()).select(self._keys[column]).collect().to_series().gather(self.rows)

    def as_written(self, column: int) -> pl.Series:
        return self._as_text(column)


def opened(source: Source) -> IO[bytes]:
    return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)


def whole(source: Source) -> bytes:
    return source.read_bytes() if isinstance(source, Path) else source


def read_delimited(source: Source, file: str) -> DelimitedTable:
    with opened(source) as stream:
        return read_rows(source, read_layout(stream, file), file)


def read_rows(source: Source, layout: Layout, file: str) -> DelimitedTable:
    """Read a file, or a stretch of one that ends where a row does."""
    with opened(source) as stream:
        frame = _read_if_regular(source, stream, layout)
    if frame is None:
        source = _made_regular(whole(source), layout, file)
        layout = replace(layout, encoding="utf_8", separator="\t", quote='"', lines_before_rows=1)
        frame = pl.DataFrame(schema=dict.fromkeys(column_keys(len(layout.names)), pl.String))
        if source.strip():  # older Polars finds no columns where there are no rows
            frame = _read(source, layout, typed=_may_be_typed(io.BytesIO(source), layout))
    return DelimitedTable(frame, source, layout, file)


def _read_if_regular(source: Source, stream: IO[bytes], layout: Layout) -> pl.DataFrame | None:
    """Return nothing if Polars may have misread: it pads short lines, keeps blank ones, and trips on quotes."""
    gaps, size = len(layout.names) - 1, stream.seek(0, io.SEEK_END)
    head, tail = (_part(stream, start) for start in (0, max(0, size - HEAD_BYTES)))
    if layout.encoding != "utf_8" or IRREGULAR_HEAD.search(head) or tail[tail.rfind(b"\n") + 1 :].count(b'"') % 2:
        return None
    # Older Polars reads a lone header as a row, and padding very many short lines could fill the memory.
    if not (lines := _count(stream, layout, "\n")) or lines * gaps > 2 * size:
        return None
    try:
        frame = _read(source, layout, typed=_may_be_typed(stream, layout))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    closing_blanks = max(0, tail.count(b"\n", len(tail.rstrip(b"\r\n"))) - 1)
    frame = frame.head(max(0, frame.height - closing_blanks))
    text = _text_of(frame)
    if text.str.contains(rf"[{layout.quote}\\\r\n]").any():
        return None
    if not is_blank(frame[:, -1]).any():
        return frame
    inside = text.str.count_matches(layout.separator, literal=True).sum()
    padded = _count(stream, layout, layout.separator) != inside + gaps * frame.height
    return None if padded or _has_blank_row(frame) else frame


def _text_of(frame: pl.DataFrame) -> pl.Series:
    texts = [frame.to_series(at) for at, kind in enumerate(frame.dtypes) if kind == pl.String]
    return pl.concat(texts) if texts else pl.Series(dtype=pl.String)


def _part(stream: IO[bytes], start: int) -> bytes:
    stream.seek(start)
    return stream.read(HEAD_BYTES)


def _has_blank_row(frame: pl.DataFrame) -> bool:
    blank = is_blank(frame[:, -1])
    return all((blank := blank & is_blank(cells)).any() for cells in frame.get_columns())


def _made_regular(content: bytes, layout: Layout, file: str) -> bytes:
    """Return an empty line and then the rows that hold anything, as tab-separated UTF-8."""
    lines = io.TextIOWrapper(io.BytesIO(decoded(content, file)[0].encode()), "utf-8", newline="")
    found = records(
        lines,
        layout.separator,
        layout.quote,
        strict=True,
        skipping=layout.lines_before_rows,
        elsewhere=layout.lines_elsewhere,
    )
    regular = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    regular.write("\n")
    try:
        rows = data_rows(((first, cells) for first, _, cells in found), len(layout.names), "line", file)
        csv.writer(regular, delimiter="\t").writerows(rows)
    except csv.Error as error:
        advice = "Close each quoted cell right before its separator, and double any quote inside it."
        raise DataError(str(error), advice, file=file) from None
    return regular.detach().getvalue()


def _may_be_typed(stream: IO[bytes], layout: Layout) -> bool:
    """Polars takes a point for a decimal mark even where it is told of a comma."""
    return layout.decimal not in (Mark.COMMA, Mark.UNKNOWN) or not _count(stream, layout, ".")


def _read(source: Source, layout: Layout, *, typed: bool) -> pl.DataFrame:
    """Read as numbers the columns that start as numbers. If one does not go on so, read them all as text."""
    if typed and layout.numeric:
        with suppress(pl.exceptions.ComputeError):
            return _scan(source, layout, layout.numeric).collect()
    return _scan(source, layout, ()).collect()


def _scan(source: Source, layout: Layout, numeric: Sequence[str]) -> pl.LazyFrame:
    keys, typed = column_keys(len(layout.names)), set(numeric)
    numbers = [key for key, name in zip(keys, layout.names, strict=True) if name in typed]
    return pl.scan_csv(
        source,
        glob=False,
        has_header=False,
        separator=layout.separator,
        quote_char=layout.quote,
        skip_lines=layout.lines_before_rows,
        schema=dict.fromkeys(keys, pl.String) | dict.fromkeys(numbers, pl.Float64),
        null_values=dict.fromkeys(numbers, "NA") or None,
        decimal_comma=layout.decimal is Mark.COMMA and layout.separator != ",",
        raise_if_empty=False,
    )


def _count(stream: IO[bytes], layout: Layout, char: str) -> int:
    """Count a character below the header, several times faster than `bytes.count` does."""
    stream.seek(0)
    for _ in range(layout.lines_before_rows):
        stream.readline()
    pieces = iter(partial(stream.read, COUNTED_AT_ONCE), b"")
    return sum(int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord(char))) for piece in pieces)
