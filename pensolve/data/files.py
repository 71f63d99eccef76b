"""Read a data file, or standard input, in the format that its content shows."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable
from pathlib import Path

from pensolve.data.columnar import read_arrow, read_arrow_stream, read_parquet
from pensolve.data.delimited import Source, opened, read_delimited, whole
from pensolve.data.dialect import HEAD_BYTES
from pensolve.data.limits import check_unpacked, most_bytes
from pensolve.data.svmlight import is_svmlight, read_svmlight
from pensolve.data.table import Table
from pensolve.data.workbook import read_workbook
from pensolve.errors import DataError

GZIP, PARQUET = b"\x1f\x8b", b"PAR1\x15"
READERS: dict[bytes, Callable[[bytes, str], Table]] = {
    b"PK\x03\x04": read_workbook,
    PARQUET: read_parquet,
    b"ARROW1\0\0": read_arrow,
    b"\xff\xff\xff\xff": read_arrow_stream,
}
OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an xls workbook, or one with a password",
    b"BZh91AY": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
    b"\x93NUMPY": "a NumPy array",
    b"\x89HDF": "an HDF5 file",
    b"X\n\0\0\0": "an R data file",
    b"RDX3\nX\n": "an R data file",
}
PIECE = 2**24


def read_file(path: str) -> Table:
    """The path "-" is standard input, and "book.xlsx#name" is one sheet of a workbook."""
    book, sheet = split_sheet(path)
    try:
        if sheet is not None:
            return read_workbook(Path(book).read_bytes(), book, sheet)
        return _read(_source(path), path)
    except OSError as error:
        raise DataError(f"cannot be read: {error.strerror}", file=path) from None


def split_sheet(path: str) -> tuple[str, str | None]:
    """Return the file, and the sheet if the path names one."""
    book, _, sheet = path.rpartition("#")
    return (book, sheet) if book.lower().endswith((".xlsx", ".xlsm")) else (path, None)


def format_of(head: bytes) -> str:
    """Return "Parquet", "text" for CSV and its kin, or "other"."""
    if head.startswith(PARQUET):
        return "Parquet"
    return "other" if head.startswith((*READERS, *OTHER_FORMATS)) or is_svmlight(head) else "text"


def damaged_gzip(error: Exception, file: str) -> DataError:
    return DataError(f"is a damaged gzip file: {error}", "Copy or download it again.", file=file)


def _source(path: str) -> Source:
    """A pipe can be read only once, so it is copied."""
    source: Source = sys.stdin.buffer.read() if path == "-" else Path(path).absolute()
    if isinstance(source, Path) and not source.is_file():
        source = source.read_bytes()
    with opened(source) as stream:
        return _unpacked(whole(source), path) if stream.read(len(GZIP)) == GZIP else source


def _read(source: Source, file: str) -> Table:
    with opened(source) as stream:
        head = stream.read(HEAD_BYTES)
    for start, read in READERS.items():
        if head.startswith(start):
            return read(whole(source), file)
    for start, kind in OTHER_FORMATS.items():
        if head.startswith(start):
            advice = "Save it as CSV (gzipped or not), xlsx, Parquet, Arrow or svmlight."
            raise DataError(f"is {kind}, which pensolve does not read", advice, file=file)
    return read_svmlight(whole(source), file) if is_svmlight(head) else read_delimited(source, file)


def _unpacked(packed: bytes, file: str) -> bytes:
    content = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(packed)) as stream:
            while content.tell() <= most_bytes(len(packed)) and (piece := stream.read(PIECE)):
                content.write(piece)
    except (OSError, EOFError, zlib.error) as error:
        raise damaged_gzip(error, file) from None
    check_unpacked(content.tell(), len(packed), file, "If it is real data, unpack it first.")
    return content.getvalue()
