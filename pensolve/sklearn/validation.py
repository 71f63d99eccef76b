"""Take data as scikit-learn's estimators do, and refuse it as they do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.validation import validate_data

from pensolve.data.array_table import ArrayTable, array_names
from pensolve.data.sources import as_table
from pensolve.data.table import Table
from pensolve.errors import DataError
from pensolve_backends.arrays import Floats

FEWEST_ROWS = 2


class InvalidData(DataError, ValueError):
    """scikit-learn's tools expect a ValueError for data that cannot be used."""


def read_features(estimator: Any, X: Any, *, fitting: bool) -> Table:
    """Return X under the names that it had in `fit`. Its cells are checked later, in the pass that uses them."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        validate_data(estimator, X, reset=fitting, skip_check_array=True)
        names = _names(estimator)
        return as_table(
            X if frame.columns == list(names) else frame.rename(dict(zip(frame.columns, names, strict=True)))
        )
    options = {"accept_sparse": True, "ensure_all_finite": False, "ensure_min_samples": FEWEST_ROWS if fitting else 1}
    table = as_table(validate_data(estimator, X, reset=fitting, **options))
    assert isinstance(table, ArrayTable)
    return ArrayTable(table.matrix, _names(estimator))


def _names(estimator: Any) -> tuple[str, ...]:
    named = hasattr(estimator, "feature_names_in_")
    return tuple(estimator.feature_names_in_) if named else array_names(estimator.n_features_in_)


def read_target(estimator: Any, y: Any) -> Any:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")
    assert_all_finite(y := column_or_1d(y, warn=True), input_name="y")
    return y


def read_weights(sample_weight: Any, rows: int) -> Floats:
    weights: Floats = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight needs one value for each of the {rows:,} rows, but has shape {weights.shape}")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight cannot be negative, nor can every weight be zero")
    return weights


@contextmanager
def value_errors(table: Table) -> Iterator[None]:
    """Make a DataError a ValueError too, which says NaN, as scikit-learn does, where an array's cell is missing."""
    try:
        yield
    except DataError as error:
        is_nan = False
        if isinstance(table, ArrayTable) and error.row and error.column in table.names:
            is_nan = bool(np.isnan(table.vector(table.names.index(error.column))[error.row - 1]))
        invalid = InvalidData(f"{'X contains NaN at ' * is_nan}{error}")
        vars(invalid).update(vars(error))
        raise invalid from None
