"""Warn of columns that became features only by default, and were probably not meant to."""

import numpy as np

from pensolve.data.table import Table
from pensolve.errors import warn
from pensolve_backends.arrays import Floats, Indices, Matrix
from pensolve_grammar import syntax

# With fewer rows, an honest feature looks like a row number too often.
FEWEST_ROWS = 8
FIRST_YEAR, LAST_YEAR = 1800, 2100


def warn_of_suspects(
    table: Table, columns: Indices, numbers: Matrix, response: Floats, rows_given: int, features: syntax.Node | None
) -> None:
    """A `features` line vouches for what it selects, except for a copy of the response that it does not name."""
    if len(response) < FEWEST_ROWS:
        return
    named = (
        {node.text for node in syntax.walk(features) if isinstance(node, syntax.Name | syntax.String)}
        if features
        else set()
    )
    head = np.asarray(numbers[:FEWEST_ROWS])
    whole = np.all(head == np.round(head), axis=0)
    for at in np.flatnonzero(whole | np.all(head == response[:FEWEST_ROWS, None], axis=0)):
        values, name = np.asarray(numbers[:, at]), table.names[columns[at]]
        if np.array_equal(values, response) and np.ptp(values) and name not in named:
            warn(f"the column {name!r} looks like a copy of the response, and is used as a feature. {_advice(name)}.")
        elif features is None and (resemblance := _resemblance(values, rows_given)):
            keep = "or keep it without this warning with 'features: all'"
            warn(f"the column {name!r} looks like {resemblance}, and is used as a feature. {_advice(name)}, {keep}.")


def _advice(name: str) -> str:
    return f"Leave it out with 'features: all except \"{name}\"'"


def _resemblance(values: Floats, rows_given: int) -> str | None:
    low, high = values.min(), values.max()
    if not (low < high < np.inf) or np.any(values != np.round(values)):
        return None
    if low >= FIRST_YEAR and high <= LAST_YEAR:
        return "a year"
    if len(values) - 1 <= high - low < rows_given and len(np.unique(values)) == len(values):
        return "a row number"
    return None
