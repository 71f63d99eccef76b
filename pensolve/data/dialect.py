"""How a delimited text file is written, found from its first part alone."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from pensolve.data.header import NUMERAL, column_names, find_header, usual_width, warn_of_title
from pensolve.data.numerals import Mark, decimal_mark, read_numbers
from pensolve.decoding import NOT_TEXT, decode
from pensolve.errors import DataError, warn

# The first part is this many bytes and then a few more lines, which show rows however wide the table is.
HEAD_BYTES, HEAD_LINES, LONGEST_LINE = 2**15, 4, 2**24
SAMPLE_ROWS = 200
SAVE_AS_UTF8 = "Save it as CSV with the UTF-8 encoding."
# Each column costs Polars kilobytes, however little it holds.
MOST_COLUMNS = 2**20
# A tie goes to the earlier: commas and spaces are the likeliest to be part of a cell.
SEPARATORS = "\t;|, "
# Excel's way to state the separator.
SEPARATOR_LINE = re.compile(r'"?sep=([ -~\t])"?[,;\t ]*[\r\n]', re.IGNORECASE)
# The header that R's write.table gives by default, under which commas can only be decimal marks or text.
SPACED_NAMES = re.compile(r'"[^"\r\n]*"( "[^"\r\n]*")+[\r\n]')
# R's write.table puts a backslash before a quote in a cell. Where quotes are doubled, this cannot occur.
ESCAPED_QUOTE = re.compile(r'\\"[^"\s,;|]')


@dataclass(frozen=True)
class Layout:
    """The rows start after `lines_before_rows` lines, and have one cell for each name.

    `numeric` names the columns that start with nothing but numbers and missing values. For a later stretch of a file,
    `lines_elsewhere` come before it.
    """

    encoding: str
    separator: str
    quote: str
    decimal: Mark
    lines_before_header: int
    lines_before_rows: int
    names: tuple[str, ...]
    numeric: tuple[str, ...]
    lines_elsewhere: int = 0


class Record(NamedTuple):
    """A row's cells, and the first and last of its lines, counted from 1."""

    first: int
    last: int
    cells: list[str]


def read_layout(stream: IO[bytes], file: str) -> Layout:
    """Read the first part of a stream. Warn of a title, and raise if there is no usable header."""
    text, encoding = decoded(_head(stream), file)
    if not text.strip():
        raise DataError("is empty", file=file)
    if "\0" in text[:SAMPLE_ROWS].partition("\n")[0]:
        raise DataError(NOT_TEXT, SAVE_AS_UTF8, file=file)
    long_lines = (line for line in text.splitlines() if len(line) >= MOST_COLUMNS)
    if any(line.count(separator) >= MOST_COLUMNS for line in long_lines for separator in SEPARATORS):
        raise DataError(f"has over {MOST_COLUMNS:,} columns", "Save it as svmlight, or pass an array.", file=file)
    quote = "'" if '"' not in text and re.search(f"'[{SEPARATORS.strip(' ')}]'", text) else '"'
    stated = SEPARATOR_LINE.match(text)
    separator = stated[1] if stated else _find_separator(text, quote)
    if not (sample := _sample(text, separator, quote)[bool(stated) :]):
        raise DataError("is empty", file=file)
    rows = [record.cells for record in sample]
    at = find_header(rows)
    place, body = f"line {sample[at].first}", rows[at + 1 :]
    header = _full_header(rows[at], body, separator, labels_quoted := f"\n{quote}" in text)
    names = column_names(header, place, file)
    warn_of_title(rows[:at], place, file)
    if header == ["", *rows[at]] and separator == "," and not labels_quoted:  # a decimal comma looks just the same
        warn(f"{file}: each row has one cell more than the header, so its first is taken for a row label.")

    cells = pl.Series([cell for row in body if len(row) == len(names) for cell in row], dtype=pl.String)
    # Semicolons are what spreadsheets write where 1.234 is over a thousand.
    decimal = decimal_mark(cells, Mark.UNKNOWN if separator == ";" else Mark.ASSUMED_POINT)
    _, stray, grouped = read_numbers(cells, decimal)
    numeric = tuple(names[j] for j in np.flatnonzero(~(stray | grouped).reshape(-1, len(names)).any(axis=0)))
    return Layout(encoding, separator, quote, decimal, sample[at].first - 1, sample[at].last, names, numeric)


def decoded(content: bytes, file: str) -> tuple[str, str]:
    try:
        return decode(content)
    except UnicodeError as error:
        raise DataError(str(error), SAVE_AS_UTF8, file=file) from None


def records(
    lines: Iterable[str], separator: str, quote: str, *, strict: bool, skipping: int = 0, elsewhere: int = 0
) -> Iterator[Record]:
    """Split lines into cells. A `csv.Error` names the line on which the faulty row starts."""
    rest, done = map(_with_doubled_quotes, islice(lines, skipping, None)), elsewhere + skipping
    reader = csv.reader(rest, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            yield Record(done + 1, done := elsewhere + skipping + reader.line_num, cells)
    except csv.Error as error:
        raise csv.Error(f"line {done + 1} cannot be read: {error}") from None


def _with_doubled_quotes(line: str) -> str:
    return line.replace('\\"', '""') if ESCAPED_QUOTE.search(line) else line


def _head(stream: IO[bytes]) -> bytes:
    head = stream.read(HEAD_BYTES) + b"".join(stream.readline(LONGEST_LINE) for _ in range(HEAD_LINES))
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return head + stream.read(len(head) % 2)
    return head


def _sample(text: str, separator: str, quote: str) -> list[Record]:
    """Return the first rows that hold anything, trimmed."""
    sample = []
    with suppress(csv.Error):  # with the wrong separator, a wide row is one overlong cell
        for first, last, cells in records(io.StringIO(text, newline=""), separator, quote, strict=False):
            if any(cells := [cell.strip() for cell in cells]):
                sample.append(Record(first, last, cells))
            if len(sample) == SAMPLE_ROWS:
                break
    return sample


def _find_separator(text: str, quote: str) -> str:
    """Return the separator that best makes a table. For a single column, it is one that the cells lack."""
    if SPACED_NAMES.match(text):
        return " "
    scores: dict[str, tuple[bool, float]] = {}
    for separator in (separator for separator in SEPARATORS if separator in text):
        if not (rows := [record.cells for record in _sample(text, separator, quote)]):
            return separator
        header, *body = islice(rows, find_header(rows), None)
        header, width = _full_header(header, body, separator, f"\n{quote}" in text), usual_width(rows)
        in_prose = separator == " " and (scores or not any(map(NUMERAL.fullmatch, rows[-1])) or len(header) != width)
        if len(header) > 1 and not in_prose:
            scores[separator] = len(header) == width, sum(len(row) == width for row in rows) / len(rows)
    return max(scores, key=scores.__getitem__, default="\t")


def _full_header(header: list[str], body: Sequence[list[str]], separator: str, labels_quoted: bool) -> list[str]:
    """Square a header with rows that all have one cell more or less, where the reason is plain."""
    lengths = {len(row) for row in body}
    if lengths == {len(header) - 1} and not header[-1]:
        return header[:-1]
    if lengths != {len(header) + 1}:
        return header
    if not any(row[-1] for row in body):
        return [*header, ""]
    # R's write.table leaves out the name of its row names, which are distinct, and quoted unless it is told not to.
    labels = [row[0] for row in body]
    counting = all(map(str.isdecimal, labels))
    if counting and separator == ",":  # they could be the whole parts of numbers with a decimal comma
        counting = all(float(a) < float(b) for a, b in pairwise(labels))
    evident = labels_quoted or (len(header) > 1 and (counting or not any(map(NUMERAL.fullmatch, labels))))
    return ["", *header] if evident and len(set(labels)) == len(labels) else header
