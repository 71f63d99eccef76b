"""Cut a Polars frame into blocks."""

from collections.abc import Iterator, Sequence

import narwhals as nw
import polars as pl

from pensolve.data.frame_table import FrameTable
from pensolve.streaming.partitions import Block, Wanted


def needed(names: Sequence[str], wanted: Wanted) -> list[str]:
    return [name for name in names if wanted is None or name in wanted]


def without_cells(names: Sequence[str], height: int) -> pl.DataFrame:
    return pl.DataFrame(dict.fromkeys(names, pl.repeat(None, height, eager=True)))


def frame_blocks(frame: pl.DataFrame, names: Sequence[str], file: str | None, start: int, step: int) -> Iterator[Block]:
    """`start` rows come before the frame's. Those of the names that it lacks become empty columns."""
    if frame.width < len(names):
        frame = pl.DataFrame(without_cells(names, frame.height).to_dict() | frame.to_dict())
    for at in range(0, frame.height, step):
        table = FrameTable(nw.from_native(frame.slice(at, step)), file, typed=True)
        table.rows_before = start + at
        yield Block(table)
