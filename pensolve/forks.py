"""Polars waits forever for its threads in a process that was forked after they started. Say so instead."""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

from pensolve.errors import PensolveError

# What the forking thread saw just before, and whether this process is the child of such a fork.
_seen = threading.local()
_stranded = False


def require_polars() -> None:
    if _stranded:
        raise PensolveError(
            "this process was forked after Polars had started its threads, so it cannot read or write files, text "
            "columns or Polars tables.\nStart workers with multiprocessing's 'spawn' or 'forkserver' method, or give "
            "them arrays."
        )


def _before() -> None:
    _seen.polars = False
    for name in Path("/proc/self/task").glob("*/comm") if "polars" in sys.modules else ():
        with suppress(OSError):  # a thread may have just ended
            _seen.polars |= name.read_bytes() == b"polars-0\n"


def _in_child() -> None:
    global _stranded
    _stranded |= _seen.polars


if sys.platform == "linux":  # elsewhere, forking is not how workers start by default
    os.register_at_fork(before=_before, after_in_child=_in_child)
