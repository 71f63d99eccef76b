"""Decide whether data streams. Data that does not costs one look, and loads none of the machinery."""

import glob
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pensolve.data.roles import Inputs
from pensolve.errors import DataError
from pensolve.forks import require_polars

if TYPE_CHECKING:
    from pensolve.streaming.partitions import Collection, Partitions

# Files and lazy frames with more cells than this, which take 1 GiB as doubles, stream.
MOST_LOADED_CELLS = 2**27
# A file this small is not opened to count its cells: it would have to be packed 64 to 1.
SMALL_FILE = 2**24


class CannotStream(Exception):
    """The work needs the rows in memory. The message says why."""


@dataclass(frozen=True)
class Scan:
    """The result of `pensolve.scan`."""

    data: Any
    scheduler: Any = None


def scan(data: Any, scheduler: Any = None) -> Scan:
    """Mark files, a LazyFrame or a Dask collection to be streamed, whatever their size.

    `scheduler` is a Dask scheduler's address or a `distributed.Client`. Its workers then read the files.
    """
    return Scan(data, scheduler)


def opened(inputs: Inputs, progress: bool | None = None) -> "Inputs | Partitions":
    """Return the blocks of data that streams; and for any other, inputs that `as_table` takes."""
    data, forced = inputs.data, isinstance(inputs.data, Scan)
    data, scheduler = (data.data, data.scheduler) if forced else (data, None)
    if (collection := _collection(data, inputs, forced)) is None:
        if forced:
            advice = "Pass Parquet or CSV files, a Polars LazyFrame, or a Dask DataFrame or Array."
            raise DataError(f"a {type(data).__name__} cannot be streamed", advice)
        return inputs
    if scheduler is not None or _is_dask(data):
        from pensolve.streaming.cluster import ClusterPartitions

        return ClusterPartitions(collection, progress, scheduler)
    if not (forced or collection.has_more_cells(MOST_LOADED_CELLS)):
        return collection.loaded(inputs)
    from pensolve.streaming.local import LocalPartitions

    return LocalPartitions(collection, progress)


def in_memory(inputs: Inputs, reason: str) -> Inputs:
    """Return inputs that are loaded even if they are large, as long as they fit. `reason` says why they must be."""
    found = opened(inputs)
    return found if isinstance(found, Inputs) else found.loaded(inputs, reason)


def _collection(data: Any, inputs: Inputs, forced: bool) -> "Collection | None":
    if isinstance(data, str | os.PathLike) and (forced or _may_stream(os.fspath(data))):
        from pensolve.streaming.files import find_files

        require_polars()
        return find_files(os.fspath(data), required=forced)
    if (polars := sys.modules.get("polars")) and isinstance(data, polars.LazyFrame):
        from pensolve.streaming.lazy import Lazy

        require_polars()
        return Lazy(data)
    if _is_dask(data):
        from pensolve.streaming.dask_data import DaskData

        return DaskData(data, inputs)
    return None


def _may_stream(name: str) -> bool:
    try:
        path = Path(name)
        return path.is_dir() or path.stat().st_size > SMALL_FILE
    except (OSError, ValueError):
        return glob.escape(name) != name


def _is_dask(data: Any) -> bool:
    return hasattr(type(data), "to_delayed")
