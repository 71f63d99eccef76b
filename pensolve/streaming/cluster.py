"""Passes as Dask graphs: a task for each piece, and a tree that merges their results."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

from pensolve.errors import PensolveError
from pensolve.progress import with_progress
from pensolve.streaming.lazy import Lazy
from pensolve.streaming.merging import sum_of
from pensolve.streaming.partitions import (
    Block,
    Collection,
    Noted,
    Partitions,
    Piece,
    Result,
    Wanted,
    blocks_of,
    first_of_piece,
    noted,
)
from pensolve_backends.threads import blocks, threads

try:
    import dask
    import distributed
except ImportError:
    raise PensolveError("running on a cluster needs Dask. Install it with: pip install 'pensolve[dask]'") from None

# How many results each task of the tree merges.
FAN_IN = 8
# Results that are not merged, which are predictions, are fetched for this many pieces at a time.
PIECES_AT_ONCE = 64


@dataclass(frozen=True)
class _Work:
    """What one pass does with a piece. It is sent once to each worker, and takes one thread of it."""

    function: Callable[[Block], Any]
    wanted: Wanted = None

    def first(self, number: int, piece: Piece) -> Any:
        with threads(1):
            return first_of_piece(self.function, number, piece, self.wanted)

    def each(self, number: int, piece: Piece) -> list[Noted]:
        with threads(1):
            return list(self._results(number, piece))

    def total(self, number: int, piece: Piece) -> Noted | None:
        with threads(1):
            return sum_of(self._results(number, piece))

    def _results(self, number: int, piece: Piece) -> Iterator[Noted]:
        return (noted(self.function, block) for block in blocks_of(piece, number, self.wanted))


class ClusterPartitions(Partitions):
    """Without a scheduler, the graphs run wherever Dask would run them: on its current client, if there is one."""

    def __init__(self, collection: Collection, progress: bool | None, scheduler: Any) -> None:
        super().__init__(collection, progress)
        if isinstance(collection, Lazy):
            raise PensolveError("a LazyFrame runs on this machine. For a cluster, pass files or a Dask collection.")
        self._client = _client(scheduler)
        self._pieces = [piece if dask.is_dask_collection(piece) else _opaque(piece) for piece in collection.pieces]

    def firsts(self, function: Callable[[Block], Result | None], wanted: Wanted) -> Iterator[Result | None]:
        return (self._compute([task])[0] for task in self._tasks(_Work.first, _Work(function, wanted)))

    def _each(self, function: Callable[[Block], Any], label: str) -> Iterator[Noted]:
        tasks = list(self._tasks(_Work.each, _Work(function)))
        results = (found for wave in blocks(len(tasks), PIECES_AT_ONCE) for found in self._compute(tasks[wave]))
        return (one for found in with_progress(results, len(tasks), label, self.progress) for one in found)

    def _total(
        self, function: Callable[[Block], Any], label: str, wanted: Wanted, progress: bool | None
    ) -> Noted | None:
        level = leaves = list(self._tasks(_Work.total, _Work(function, wanted)))
        while len(level) != 1:
            level = [dask.delayed(sum_of)(level[group]) for group in blocks(len(level), FAN_IN)]
        if self._client is None:
            return cast(Noted | None, self._compute(level)[0])
        # Waiting on the leaves themselves would keep all their results in the workers' memory.
        root, *marks = self._client.compute([*level, *map(dask.delayed(bool), leaves)])
        try:
            for mark in with_progress(distributed.as_completed(marks), len(marks), label, progress):
                if mark.status == "error":
                    mark.result()
            return cast(Noted | None, root.result())
        except distributed.KilledWorker as error:
            advice = "The usual cause is too little memory: use smaller partitions, or fewer threads on each worker."
            raise PensolveError(f"workers kept dying on one task. {advice}\n{error}") from None
        finally:
            self._client.cancel([root, *marks])

    def _tasks(self, method: Callable[[_Work, int, Piece], Any], work: _Work) -> Iterator[Any]:
        shared = _opaque(work)
        return (dask.delayed(method)(shared, number, piece) for number, piece in enumerate(self._pieces))

    def _compute(self, tasks: list[Any]) -> tuple[Any, ...]:
        return tuple(dask.compute(*tasks, scheduler=self._client))


def _client(scheduler: Any) -> Any:
    if isinstance(scheduler, distributed.Client):
        return scheduler
    if scheduler is None:
        return getattr(dask.base.get_scheduler(), "__self__", None)
    try:
        return distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise PensolveError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None


def _opaque(value: object) -> Any:
    """Make a value one node of the graph, which Dask would otherwise take apart in search of collections."""
    return dask.delayed(value, traverse=False)
