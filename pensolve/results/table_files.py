"""Write a table that arrives in blocks: as exact Parquet, or as CSV that a spreadsheet cannot take for formulas."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import polars as pl

from pensolve.errors import DataError, warn
from pensolve.forks import require_polars
from pensolve.text import printable
from pensolve.writing import replacing

FORMULA = r"(?s)^([\t\r]|\s*[-+=@].)"
SIGNED_NUMBER = r"^ *[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)? *$"
# Text is made this many cells at a time, so that a large block is not held twice.
CELLS_AT_ONCE = 1_000_000


def write_table(blocks: Iterable[pl.DataFrame], output: Path | None) -> None:
    """Write one or more blocks with the same columns to a file, whole or not at all, or else to standard output.

    Only one block is held at a time. The file is Parquet if its name ends in .parquet, and otherwise CSV.
    """
    require_polars()
    if output is None:
        _write_csv(blocks, sys.stdout)
        return
    with replacing(output) as draft:
        if output.suffix.lower() == ".parquet":
            _write_parquet(blocks, draft)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                _write_csv(blocks, file)


def _write_parquet(blocks: Iterable[pl.DataFrame], file: Path) -> None:
    """Polars cannot append to Parquet, so blocks wait on disk: beside the output, as /tmp may be memory."""
    with TemporaryDirectory(prefix=".", dir=None if file.exists() else file.parent) as folder:
        parts: list[Path] = []
        for block in blocks:
            parts.append(Path(folder, str(len(parts))))
            with _as_os_error():
                block.write_parquet(parts[-1], compression="lz4", statistics=False)
        with file.open("wb") as stream, _as_os_error():
            pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(stream)


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Polars reports a full disk as a fault of its own."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        raise OSError(error) from None


def _write_csv(blocks: Iterable[pl.DataFrame], stream: TextIO) -> None:
    guarded = False

    def inert(cells: pl.Series) -> pl.Series:
        nonlocal guarded
        cells = cells.cast(pl.String)
        if (formulas := cells.str.contains(FORMULA) & ~cells.str.contains(SIGNED_NUMBER)).any():
            guarded, cells = True, ("'" + cells).zip_with(formulas, cells).alias(cells.name)
        return cells.map_elements(printable, pl.String) if stream.isatty() else cells

    for number, block in enumerate(blocks):
        text = _text_columns(block)
        # A lone empty cell is quoted, since readers skip blank lines.
        empty = '""' if block.width == 1 else ""
        if number == 0:
            stream.write(inert(pl.Series(block.columns)).to_frame().transpose().write_csv(include_header=False))
        for part in block.iter_slices(max(1, CELLS_AT_ONCE // block.width)):
            part = part.with_columns(inert(part[name]) for name in text)
            stream.write(part.write_csv(include_header=False, null_value=empty))
    if guarded:
        warn(
            "text that a spreadsheet would take for a formula was given a leading '. "
            "For the exact text, use --json or an output that ends in .parquet."
        )


def _text_columns(block: pl.DataFrame) -> list[str]:
    for name, kind in block.schema.items():
        if kind.is_nested() or kind in (pl.Binary, pl.Duration):
            raise DataError(f"CSV cannot hold {kind} values", "Use an output that ends in .parquet.", column=name)
    return [name for name, kind in block.schema.items() if kind in (pl.String, pl.Categorical, pl.Enum)]
