"""Passes on this machine: one thread reads blocks in order, and a few others work on them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pensolve.progress import with_progress
from pensolve.streaming.merging import sum_of
from pensolve.streaming.partitions import Block, Noted, Partitions, Result, Wanted, blocks_of, first_of_piece, noted
from pensolve_backends.threads import in_parallel_lazily


class LocalPartitions(Partitions):
    # How many blocks there are, once a pass has shown it.
    _count: int | None = None

    def firsts(self, function: Callable[[Block], Result | None], wanted: Wanted) -> Iterator[Result | None]:
        return (first_of_piece(function, number, piece, wanted) for number, piece in enumerate(self.collection.pieces))

    def _each(self, function: Callable[[Block], Any], label: str) -> Iterator[Noted]:
        return self._results(function, label, None, self.progress)

    def _total(
        self, function: Callable[[Block], Any], label: str, wanted: Wanted, progress: bool | None
    ) -> Noted | None:
        return sum_of(self._results(function, label, wanted, progress))

    def _results(
        self, function: Callable[[Block], Any], label: str, wanted: Wanted, progress: bool | None
    ) -> Iterator[Noted]:
        pieces, count = enumerate(self.collection.pieces), 0
        blocks = (block for number, piece in pieces for block in blocks_of(piece, number, wanted))
        for found in with_progress(in_parallel_lazily(partial(noted, function), blocks), self._count, label, progress):
            yield found
            count += 1
        self._count = count
