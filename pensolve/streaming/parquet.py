"""A Parquet file, as runs of rows that can be read apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from pensolve.data.columnar import reading, with_row_labels
from pensolve.streaming.frames import frame_blocks, needed, without_cells
from pensolve.streaming.partitions import Block, Wanted, block_rows
from pensolve_backends.threads import blocks

# As many blocks as are read at once. A page that two runs share is unpacked twice, so runs should be long.
BLOCKS_A_RUN = 8


@dataclass(frozen=True)
class ParquetFile:
    """`constants` are the columns that its folders' names stand for, and come last among the `names`."""

    path: Path
    file: str
    constants: dict[str, str | None]
    names: list[str]
    rows: int

    @staticmethod
    def at(file: str, constants: dict[str, str | None]) -> "ParquetFile":
        path = Path(file).absolute()
        with reading("Parquet", file):
            scan = _scan(path, constants)
            return ParquetFile(
                path, file, constants, scan.collect_schema().names(), scan.select(pl.len()).collect().item()
            )

    def pieces(self, names: list[str]) -> list["Run"]:
        """Runs hold whole row groups, if those are alike and not too long. Polars reads each as one chunk."""
        step = block_rows(len(names), BLOCKS_A_RUN)
        if self.rows > step:
            with reading("Parquet", self.file):
                group = _scan(self.path, {}).select(pl.last()).head(step).collect().to_series().chunk_lengths()[0]
            step -= step % group
        return [Run(self, names, start, min(step, self.rows - start)) for start in range(0, self.rows, step)]


@dataclass(frozen=True)
class Run:
    """Implements `Piece`. Its columns come in the order of `names`."""

    source: ParquetFile
    names: list[str]
    start: int
    rows: int

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        source, frame = self.source, without_cells(self.names[:1], self.rows)
        if columns := needed(self.names, wanted):
            with reading("Parquet", source.file):
                scan = _scan(source.path, source.constants).slice(self.start, self.rows)
                frame = scan.select(pl.nth([source.names.index(name) for name in columns])).collect()
        step = -(-self.rows // len(blocks(self.rows, block_rows(len(self.names)))))
        return frame_blocks(frame, self.names, source.file, self.start, step)


def _scan(path: Path, constants: dict[str, str | None]) -> pl.LazyFrame:
    scan = with_row_labels(pl.scan_parquet(path, glob=False, hive_partitioning=False))
    stored = scan.collect_schema()
    return scan.with_columns(
        pl.lit(value, pl.String).alias(name) for name, value in constants.items() if name not in stored
    )
