"""Warn of columns that became features only by default, and were probably not meant to."""

import numpy as np

from pensolve.data.table import Table
from pensolve.errors import warn
from pensolve_backends.arrays import Floats, Indices, Matrix

# With fewer rows, an honest feature looks like a row number too often.
FEWEST_ROWS = 8
FIRST_YEAR, LAST_YEAR = 1800, 2100


def warn_of_suspects(table: Table, columns: Indices, numbers: Matrix, response: Floats, rows_given: int) -> None:
    if len(response) < FEWEST_ROWS:
        return
    head = np.asarray(numbers[:FEWEST_ROWS])
    whole = np.all(head == np.round(head), axis=0)
    for at in np.flatnonzero(whole | np.all(head == response[:FEWEST_ROWS, None], axis=0)):
        if resemblance := _resemblance(np.asarray(numbers[:, at]), response, rows_given):
            name = table.names[columns[at]]
            warn(
                f"the column {name!r} looks like {resemblance}, and is used as a feature. Leave it out with "
                f"'features: all except \"{name}\"', or keep it without this warning with 'features: all'."
            )


def _resemblance(values: Floats, response: Floats, rows_given: int) -> str | None:
    low, high = values.min(), values.max()
    if not (low < high < np.inf):
        return None
    if np.array_equal(values, response):
        return "a copy of the response"
    if np.any(values != np.round(values)):
        return None
    if low >= FIRST_YEAR and high <= LAST_YEAR:
        return "a year"
    if len(values) - 1 <= high - low < rows_given and len(np.unique(values)) == len(values):
        return "a row number"
    return None
