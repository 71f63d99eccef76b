"""A progress bar on standard error."""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from time import monotonic
from typing import TypeVar

Item = TypeVar("Item")

PATIENCE_SECONDS = 1.0


def with_progress(items: Iterable[Item], total: int | None, label: str, wanted: bool | None) -> Iterator[Item]:
    """Show the bar always if it is wanted, and by default on a terminal, once the work has proved long."""
    started, remaining, done = monotonic(), iter(items), 0
    while not (wanted or (wanted is None and monotonic() - started > PATIENCE_SECONDS and sys.stderr.isatty())):
        if not (following := list(islice(remaining, 1))):
            return
        yield following.pop()
        done += 1
    from rich.console import Console
    from rich.progress import track

    yield from track(remaining, label, total, completed=done, console=Console(stderr=True), transient=not wanted)
