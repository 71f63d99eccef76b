"""Whatever the user passes as data, or as one value per row, becomes a `Table`."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from pensolve.data.array_table import ArrayTable, array_names
from pensolve.data.table import Table
from pensolve.errors import DataError
from pensolve.forks import require_polars

if TYPE_CHECKING:
    from pensolve.data.frame_table import FrameTable

REAL_KINDS = "biuf"


def as_table(data: Any) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read_table(os.fspath(data))
    if isinstance(data, Mapping) and not sp.issparse(data):  # the DOK format is a dict
        return _from_columns({str(name): column for name, column in data.items()})
    if sp.issparse(data) and data.ndim == 2 and data.dtype.kind in REAL_KINDS:
        matrix = sp.csc_array(data, dtype=float)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return ArrayTable(matrix)
    if hasattr(data, "columns"):
        return _frame(data)
    array = _array(data, "data")
    return _from_array(array, array_names(array.shape[1]))


def read_table(path: str) -> Table:
    from pensolve.data.files import read_file  # it loads Polars, which arrays do not need

    require_polars()
    return read_file(path)


def as_column(values: Any, name: str, height: int) -> Table:
    """Return a table of one column, which must have a value for each row of the data."""
    array = _array(values, name)
    if array.shape != (height, 1):
        raise DataError(f"{name} must hold one value for each of the {height:,} rows, but has shape {np.shape(values)}")
    if hasattr(values, "to_frame") and array.dtype.kind not in REAL_KINDS:  # a Series knows its own missing values
        return _frame(values.to_frame(name))
    return _from_array(array, (name,))


def _array(values: Any, name: str) -> Any:
    try:
        array = np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else np.asarray(values)
    except ValueError:
        raise DataError(f"the rows of {name} differ in length") from None
    if array.ndim not in (1, 2) or array.dtype.kind in "cV":
        kind = type(values).__name__ + (f" of {array.dtype} with shape {array.shape}" if array.ndim else "")
        raise DataError(f"{name} cannot be a {kind}", "Pass a table, an array of real numbers or a file's path.")
    return array[:, None] if array.ndim == 1 else array


def _from_array(array: Any, names: tuple[str, ...]) -> Table:
    if array.dtype.kind in REAL_KINDS:
        return ArrayTable(array if array.flags.forc else array.copy(), names)
    return _from_columns(dict(zip(names, array.T, strict=True)))


def _from_columns(columns: Mapping[str, Any]) -> Table:
    import polars as pl

    require_polars()
    shaped = {name: _array(column, name) for name, column in columns.items()}
    if len({array.shape for array in shaped.values()}) > 1 or any(array.shape[1] != 1 for array in shaped.values()):
        raise DataError("each column must be one-dimensional, and all of one length")
    arrays = {name: array[:, 0] for name, array in shaped.items()}
    if any(str(getattr(column, "dtype", "")) == "category" for column in columns.values()):
        raise DataError("a dict cannot hold pandas categoricals", "Pass pandas.DataFrame(the dict) instead.")
    as_text = {
        name: array if array.dtype.kind in REAL_KINDS else ["" if cell is None else str(cell) for cell in array]
        for name, array in arrays.items()
    }
    return _frame(pl.DataFrame(as_text))


def _frame(native: Any) -> "FrameTable":
    import narwhals as nw

    from pensolve.data.frame_table import FrameTable

    try:
        frame = nw.from_native(native)
    except (TypeError, nw.exceptions.DuplicateError) as error:
        raise DataError(f"this table cannot be used: {error}") from None
    if frame.implementation.is_polars():
        require_polars()
    return FrameTable(frame.collect() if isinstance(frame, nw.LazyFrame) else frame)
