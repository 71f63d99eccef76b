"""Read a data file, or standard input, in the format that its content shows."""

import gzip
import io
import sys
import zlib
from pathlib import Path

from pensolve.data.columnar import read_arrow, read_arrow_stream, read_parquet
from pensolve.data.delimited import read_delimited
from pensolve.data.limits import check_unpacked, most_bytes
from pensolve.data.svmlight import is_svmlight, read_svmlight
from pensolve.data.table import Table
from pensolve.data.workbook import read_workbook
from pensolve.errors import DataError

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
READERS = {b"PAR1\x15": read_parquet, b"ARROW1\0\0": read_arrow, b"\xff\xff\xff\xff": read_arrow_stream}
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
    book, _, sheet = path.rpartition("#")
    if book.lower().endswith((".xlsx", ".xlsm")):
        return read_workbook(_content(book), book, sheet)
    content = _content(path)
    if content.startswith(GZIP):
        content = _unpacked(content, path)
    if content.startswith(ZIP):
        return read_workbook(content, path)
    for start, read in READERS.items():
        if content.startswith(start):
            return read(content, path)
    for start, kind in OTHER_FORMATS.items():
        if content.startswith(start):
            advice = "Save it as CSV (gzipped or not), xlsx, Parquet, Arrow or svmlight."
            raise DataError(f"is {kind}, which pensolve does not read", advice, file=path)
    return read_svmlight(content, path) if is_svmlight(content) else read_delimited(content, path)


def _content(path: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise DataError(f"cannot be read: {error.strerror}", file=path) from None


def _unpacked(packed: bytes, file: str) -> bytes:
    content = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(packed)) as stream:
            while content.tell() <= most_bytes(len(packed)) and (piece := stream.read(PIECE)):
                content.write(piece)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"is a damaged gzip file: {error}", "Copy or download it again.", file=file) from None
    check_unpacked(content.tell(), len(packed), file, "If it is real data, unpack it first.")
    return content.getvalue()
