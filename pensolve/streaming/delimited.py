"""A CSV or TSV file, gzipped or not, read from its start in stretches that end where a row does."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, cast

from pensolve.data.delimited import read_rows
from pensolve.data.dialect import SAVE_AS_UTF8, Layout, read_layout, records
from pensolve.data.files import GZIP, damaged_gzip
from pensolve.data.numerals import GROUPERS, Mark
from pensolve.errors import DataError, held_warnings
from pensolve.streaming.partitions import Block, Wanted, block_rows

# The text that is read at once is about this long for each cell of a block.
BYTES_A_CELL = 8
# The length of this much text tells how many rows the whole file has.
SAMPLED_BYTES = 2**22
# A row that goes on for this many stretches is a quote that was never closed.
LONGEST_ROW = 4


@dataclass(frozen=True)
class DelimitedFile:
    """Implements `Piece`. `rows` is an estimate."""

    path: Path
    file: str
    layout: Layout
    rows: int

    @staticmethod
    def at(file: str) -> "DelimitedFile":
        path = Path(file).absolute()
        with unpacked(path, file) as (stream, stored):
            layout = read_layout(stream, file)
            stream.seek(0)
            lines = _lines(stream.read(SAMPLED_BYTES))
            rows = lines * path.stat().st_size // stored.tell() - layout.lines_before_rows
        return DelimitedFile(path, file, layout, max(rows, 0))

    @property
    def names(self) -> list[str]:
        return list(self.layout.names)

    def pieces(self, names: list[str]) -> list["DelimitedFile"]:
        if names != self.names:
            advice = "Give every CSV file the same header."
            raise DataError("its columns are in another order than the first file's", advice, file=self.file)
        return [self]

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        rows = 0
        for content, layout in self._stretches_with_rows():
            if layout.decimal not in GROUPERS and self._may_hold_mark(content):
                layout = replace(layout, decimal=self._later_mark)
            if len((table := read_rows(content, layout, self.file)).rows):
                table.rows_before, rows = rows, rows + len(table.rows)
                yield Block(table)

    @cached_property
    def _later_mark(self) -> Mark:
        """The first decimal mark that the rows show, for a file whose head shows none."""
        with held_warnings():
            marks = (
                read_rows(content, replace(layout, numeric=()), self.file).decimal
                for content, layout in self._stretches_with_rows()
                if self._may_hold_mark(content)
            )
            return next((mark for mark in marks if mark in GROUPERS), self.layout.decimal)

    def _may_hold_mark(self, content: bytes) -> bool:
        """A quick test, which spares a file of whole numbers the search. Among commas, a decimal comma is quoted."""
        quoted = rf"{self.layout.quote}[^,\n{self.layout.quote}]+" if self.layout.separator == "," else ""
        return any(re.search(pattern.encode(), content) for pattern in (r"\.\d", quoted + r",\d"))

    def _stretches_with_rows(self) -> Iterator[tuple[bytes, Layout]]:
        layout = replace(self.layout, encoding="utf_8")
        for content in self._stretches():
            if not (layout.lines_before_rows and _lines(content.rstrip(b"\r\n")) < layout.lines_before_rows):
                yield content, layout
            layout = replace(layout, lines_before_rows=0, lines_elsewhere=layout.lines_elsewhere + _lines(content))

    def _stretches(self) -> Iterator[bytes]:
        """Yield UTF-8 text."""
        size, rest = block_rows(len(self.names)) * len(self.names) * BYTES_A_CELL, b""
        with unpacked(self.path, self.file) as (stream, _):
            text = (
                None if self.layout.encoding == "utf_8" else io.TextIOWrapper(stream, self.layout.encoding, newline="")
            )
            while more := text.read(size).encode() if text else stream.read(size):
                content = rest + more
                end = self._last_row(content) if len(content) < LONGEST_ROW * size else len(content)
                if end:
                    yield content[:end]
                rest = content[end:]
        if rest:
            yield rest

    def _last_row(self, content: bytes) -> int:
        """Return where the last row starts, which may be cut off."""
        end = content.rfind(b"\n") + 1 or content.rfind(b"\r", 0, -1) + 1
        quote = self.layout.quote
        if quote.encode() not in content or content.count(quote.encode(), 0, end) % 2 == 0:
            return end
        # Either a quoted cell is still open, or some cell has a lone quote. Latin-1 keeps each byte's position.
        lines = io.StringIO(content[:end].decode("latin_1"), newline="").readlines()
        try:
            *_, last = records(iter(lines), self.layout.separator, quote, strict=False)
        except csv.Error:
            return end  # reading the rows will say what is wrong, and where
        return sum(map(len, lines[: last.first - 1]))


@contextmanager
def unpacked(path: Path, file: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yield a file's content, and the file as it is stored."""
    try:
        with path.open("rb") as stored:
            packed = stored.peek(len(GZIP)).startswith(GZIP)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stored)) if packed else stored, stored
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged_gzip(error, file) from None
    except UnicodeError:
        raise DataError("changes its encoding on the way", SAVE_AS_UTF8, file=file) from None
    except OSError as error:
        raise DataError(f"cannot be read: {error.strerror}", file=file) from None


def _lines(content: bytes) -> int:
    return content.count(b"\n") or content.count(b"\r")


def sharing_a_mark(files: list[DelimitedFile]) -> list[DelimitedFile]:
    """Give the files whose heads show no decimal mark the first that another's shows."""
    shown = next((file.layout.decimal for file in files if file.layout.decimal in GROUPERS), None)
    return [
        replace(file, layout=replace(file.layout, decimal=shown))
        if shown and file.layout.decimal not in GROUPERS
        else file
        for file in files
    ]
