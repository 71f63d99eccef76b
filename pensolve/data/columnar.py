"""Read Parquet and Arrow files, whose columns come with their types."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import narwhals as nw
import polars as pl

from pensolve.data.frame_table import FrameTable
from pensolve.errors import DataError

# Where pandas stores an index that has no name.
PANDAS_INDEX = "__index_level_0__"
# A run of equal cells takes no room in Parquet. Past this many cells, a file must take a byte for each thousand.
ALWAYS_READ, MOST_CELLS_A_BYTE = 2**27, 1000


def read_parquet(content: bytes, file: str) -> FrameTable:
    with reading("Parquet", file):
        return _table(pl.scan_parquet(io.BytesIO(content)), len(content), file)


def read_arrow(content: bytes, file: str) -> FrameTable:
    with reading("Arrow", file):
        return _table(pl.scan_ipc(io.BytesIO(content)), len(content), file)


def read_arrow_stream(content: bytes, file: str) -> FrameTable:
    with reading("Arrow", file):
        return _table(pl.read_ipc_stream(io.BytesIO(content)).lazy(), len(content), file)


@contextmanager
def reading(kind: str, file: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise DataError(f"is not a valid {kind} file: {reason}", "Write or copy it again.", file=file) from None


def _table(scan: pl.LazyFrame, size: int, file: str) -> FrameTable:
    names = scan.collect_schema().names()
    cells = scan.select(pl.len()).collect().item() * len(names)
    if cells > max(ALWAYS_READ, MOST_CELLS_A_BYTE * size):
        advice = "If it is real data, load it with Polars or pandas, and pass the table."
        raise DataError(f"its {size:,} bytes unpack to {cells:,} cells, too many for that size", advice, file=file)
    return FrameTable(nw.from_native(with_row_labels(scan).collect()), file, typed=True)


def with_row_labels(scan: pl.LazyFrame) -> pl.LazyFrame:
    """Make pandas' index an unnamed first column."""
    names = scan.collect_schema().names()
    if PANDAS_INDEX not in names or "" in names:
        return scan
    return scan.select(pl.col(PANDAS_INDEX).alias(""), pl.exclude(PANDAS_INDEX))
