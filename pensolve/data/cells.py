"""Find the cells of a dense or sparse matrix that are missing, or that arithmetic cannot use."""

from collections.abc import Callable

import numpy as np

from pensolve.data.roles import Role
from pensolve.data.table import Labels, Table
from pensolve_backends.arrays import Floats, Indices, Mask, Matrix

# Sums of squares of numbers outside this range overflow, or vanish.
LARGEST, SMALLEST = 1e100, 1e-100
MISSING_ADVICE = "Fill it in, or add 'missing: drop' to leave such rows out or 'missing: mean' to fill features."


def find_cells(matrix: Matrix, test: Callable[[Floats], Mask]) -> tuple[Indices, Indices]:
    """Return the rows and columns of the stored cells that pass a test."""
    if isinstance(matrix, np.ndarray):
        found = test(matrix)
        rows, columns = np.nonzero(found) if found.any() else np.empty((2, 0), np.int64)
        return rows, columns
    stored = np.flatnonzero(test(matrix.data))
    return matrix.indices[stored].astype(np.int64), np.searchsorted(matrix.indptr, stored, side="right") - 1


def refuse_unusable(table: Table, columns: Indices, matrix: Matrix, *, allow_missing: bool = False) -> None:
    """Raise for the first cell of these columns that is infinite or too large or, unless allowed, missing."""
    rows, at = find_cells(matrix, lambda x: np.abs(x) > LARGEST if allow_missing else ~(np.abs(x) <= LARGEST))
    if not rows.size:
        return
    row, column, value = int(rows[0]), int(columns[at[0]]), float(matrix[rows[0], at[0]])
    if np.isnan(value):
        raise table.fault("the value is missing", MISSING_ADVICE, column, row)
    problem = "is not a finite number" if np.isinf(value) else f"is beyond {LARGEST:g}, too large to square"
    raise table.fault(f"{value} {problem}", "Correct it, or change the column's units.", column, row, value)


def checked_numbers(role: Role, *, allow_missing: bool = False) -> Floats:
    values = role.numbers()
    if not np.abs(values).max(initial=0) <= LARGEST:
        refuse_unusable(role.table, np.array([role.column]), values[:, None], allow_missing=allow_missing)
    return np.ascontiguousarray(values)


def offset_values(role: Role, *, log: bool, allow_missing: bool = False) -> Floats:
    values = checked_numbers(role, allow_missing=allow_missing)
    if not log:
        return values
    role.refuse(values <= 0, "{:g} has no logarithm", "The offset needs values above 0.", values)
    return np.log(values)


def complete_labels(role: Role) -> Labels:
    labels = role.labels()
    role.refuse(labels.codes < 0, "the value is missing", MISSING_ADVICE)
    return labels
