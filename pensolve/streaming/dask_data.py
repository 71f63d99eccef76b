"""A Dask DataFrame or Array, and the collections passed beside it, as pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isnan
from typing import Any

import dask
import numpy as np

from pensolve.data.roles import Inputs
from pensolve.data.sources import as_table
from pensolve.errors import DataError
from pensolve.streaming.partitions import Block, Wanted, block_rows


@dataclass(frozen=True)
class Partition:
    """Implements `Piece`. Messages count its rows from its own start."""

    number: int
    data: Any
    passed: dict[str, Any]

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        height, name = self.data.shape[0], f"partition {self.number}"
        for part, values in self.passed.items():
            if len(values) != height:
                advice = "Take both from one collection, or give them the same partitions."
                raise DataError(f"the data has {height:,} rows here, but {part} has {len(values):,}", advice, file=name)
        step = block_rows(_width(self.data))
        for start in range(0, height, step):
            table = as_table(_rows(self.data, start, step))
            table.file, table.rows_before = name, start
            yield Block(table, {part: _rows(values, start, step) for part, values in self.passed.items()})


class DaskData:
    """Implements `Collection`."""

    name = columns = None

    def __init__(self, data: Any, inputs: Inputs) -> None:
        self._data = data
        passed = {part: _cut_like(data, values, part) for part, values in inputs.passed.items()}
        lazy = {part: values for part, values in passed.items() if dask.is_dask_collection(values)}
        self.beside = list(lazy)
        # Optimizing fuses a narrow frame's partitions more than a wide one's, after which they no longer pair up.
        own, *others = (_partitions(collection, optimized=not lazy) for collection in (data, *lazy.values()))
        for part, partitions in zip(lazy, others, strict=True):
            if len(partitions) != len(own):
                message = f"the data has {len(own):,} partitions, but {part} has {len(partitions):,}"
                raise DataError(message, "Take both from one collection, or give them the same partitions.")
        self.pieces = [
            dask.delayed(Partition)(number, rows, dict(zip(lazy, values, strict=True)))
            for number, (rows, *values) in enumerate(zip(own, *others, strict=True))
        ]

    def shape(self) -> tuple[int, int]:
        if not _is_array(self._data):
            return len(self._data), _width(self._data)
        rows = self._data.shape[0]
        return sum(dask.compute(*map(dask.delayed(len), _partitions(self._data)))) if isnan(rows) else rows, _width(
            self._data
        )

    def has_more_cells(self, limit: int) -> bool:
        return bool(np.prod(self.shape()) > limit)

    def loaded(self, inputs: Inputs) -> Inputs:
        data, *passed = dask.compute(self._data, *inputs.passed.values(), traverse=False)
        return replace(inputs, data=data, **dict(zip(inputs.passed, passed, strict=True)))


def _cut_like(data: Any, values: Any, part: str) -> Any:
    """Give an array of values the same chunks of rows as the data, where those are known."""
    if not (_is_array(data) and (_is_array(values) or isinstance(values, np.ndarray))):
        return values
    if isnan(data.shape[0]) or isnan(values.shape[0] if values.ndim else np.nan):
        return values
    if len(values) != len(data):
        raise DataError(f"{part} must hold one value for each of the {len(data):,} rows, but has shape {values.shape}")
    import dask.array as da

    return da.asarray(values).rechunk((data.chunks[0], *values.shape[1:]))


def _partitions(collection: Any, *, optimized: bool = True) -> Sequence[Any]:
    if not _is_array(collection):
        return list(collection.to_delayed(optimize_graph=optimized))
    if collection.ndim > 1 and len(collection.chunks[1]) > 1:
        collection = collection.rechunk({1: -1})
    return list(collection.to_delayed().ravel())


def _is_array(collection: Any) -> bool:
    return hasattr(type(collection), "rechunk") and dask.is_dask_collection(collection)


def _width(data: Any) -> int:
    return int(data.shape[1]) if data.ndim > 1 else 1


def _rows(data: Any, start: int, count: int) -> Any:
    return getattr(data, "iloc", data)[start : start + count]
