"""A Polars LazyFrame, whose query runs once for each pass."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from pensolve.data.roles import Inputs
from pensolve.streaming.frames import frame_blocks, needed
from pensolve.streaming.partitions import Block, Wanted, block_rows


class Lazy:
    """Implements `Collection`, and is its own one `Piece`."""

    name, beside = None, ()

    def __init__(self, query: pl.LazyFrame) -> None:
        self._query, self.columns = query, query.collect_schema().names()

    @property
    def pieces(self) -> list["Lazy"]:
        return [self]

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        start, step = 0, block_rows(len(self.columns))
        chosen = (pl.nth(self.columns.index(name)) for name in needed(self.columns, wanted) or self.columns[:1])
        for frame in self._query.select(chosen).collect_batches(chunk_size=step):
            yield from frame_blocks(frame, self.columns, None, start, step)
            start += frame.height

    def shape(self) -> tuple[int, int]:
        return _height(self._query), len(self.columns)

    def has_more_cells(self, limit: int) -> bool:
        width = max(len(self.columns), 1)
        return _height(self._query.head(limit // width + 1)) * width > limit

    def loaded(self, inputs: Inputs) -> Inputs:
        return replace(inputs, data=self._query.collect())


def _height(query: pl.LazyFrame) -> int:
    return int(query.select(pl.len()).collect(engine="streaming").item())
