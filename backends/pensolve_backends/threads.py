"""Parallel work: our own threads over blocks or folds, with BLAS held to one thread.

Two BLAS threads stall badly when another process holds a core, and their sums depend on the thread count.
Callers cut work into blocks by the data's shape alone, so results never do.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded for the controller to find it)
from threadpoolctl import ThreadpoolController

from pensolve_backends.arrays import Indices
from pensolve_backends.sharing import Shared

Item = TypeVar("Item")
Result = TypeVar("Result")

# Ctrl-C is noticed only between calls of a kernel, so each is given a fraction of a second's work.
CELLS_PER_CALL = 2**23


@dataclass(frozen=True)
class _Crew:
    """One call's threads. They start when first needed, and serve all its parallel work."""

    size: int

    @cached_property
    def pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.size)


_ALONE = _Crew(1)
# A worker thread sees the default, so nested parallel work runs in place.
_crew: ContextVar[_Crew] = ContextVar("crew", default=_ALONE)
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def _one_blas_thread() -> Iterator[int]:
    """Yield the threads that BLAS was allowed, which reflects OMP_NUM_THREADS and its kin."""
    before = [library.get_num_threads() for library in _blas()]
    for library in _blas():
        library.set_num_threads(1)
    try:
        yield min(before, default=1)
    finally:
        for library, count in zip(_blas(), before, strict=True):
            library.set_num_threads(count)


_hold = Shared(_one_blas_thread)


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Let `in_parallel` use `n_jobs` threads: all that are allowed for None, 0 or -1, one fewer for -2, and so on."""
    with _hold as allowed:
        wanted = n_jobs or -1
        crew = _Crew(wanted if wanted > 0 else max(1, allowed + 1 + wanted))
        token = _crew.set(crew)
        try:
            yield
        finally:
            _crew.reset(token)
            if "pool" in vars(crew):
                crew.pool.shutdown()


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield the function's result for each item, in order."""
    if len(items) <= 1:
        yield from map(function, items)
        return
    abandoned = _abandoned.get() or threading.Event()

    def run(item: Item) -> Result:
        token = _abandoned.set(abandoned)
        try:
            return function(item)
        finally:
            _abandoned.reset(token)

    if thread_count() <= 1:
        yield from map(run, items)
        return
    abandoned = threading.Event()
    try:
        yield from _crew.get().pool.map(run, items)
    finally:
        abandoned.set()


def follow_in_turns(follow: Callable[[Indices, slice], None], points: int, starts: int, *, apart: bool) -> None:
    """Pass `follow` the positions of some path points, and which of one start, or of one for each, are theirs.

    If they pay to be solved `apart`, two threads take every other point, unless this is a part of parallel work
    already. That does not depend on how many threads there are, so neither do results.
    """
    shares = 2 if apart and points > 1 and not _abandoned.get() else 1
    for_each(
        lambda first: follow(np.arange(first, points, shares), slice(first * (starts > 1), None, shares)), range(shares)
    )


def in_parallel_lazily(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield the function's result for each item, in order. Items are drawn only just ahead of the threads."""
    if (workers := thread_count()) <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def thread_count() -> int:
    """Return how many threads parallel work may use here."""
    return _crew.get().size


def checkpoint() -> None:
    """Stop a worker whose result is no longer awaited, as after Ctrl-C. Long loops call this now and then."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError


def for_each(function: Callable[[Item], object], items: Sequence[Item]) -> None:
    """Call a function that writes its own part of some output."""
    for _ in in_parallel(function, items):
        pass


def blocks(length: int, most: int) -> list[slice]:
    """Cut `range(length)` into nearly equal slices of at most `most`."""
    if length <= most:
        return [slice(0, length)]
    count = max(1, -(-length // max(most, 1)))
    return [slice(length * block // count, length * (block + 1) // count) for block in range(count)]
