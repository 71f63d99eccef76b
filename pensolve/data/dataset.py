"""The rows that a fit uses, checked and encoded."""

from dataclasses import dataclass

import numpy as np

from pensolve.data.array_table import ArrayTable
from pensolve.data.categories import categorical_columns, expand, read_categorical
from pensolve.data.cells import MISSING_ADVICE, find_cells, refuse_unusable
from pensolve.data.encoding import Categorical, Encoding
from pensolve.data.roles import Inputs, Role, Roles, assign_roles
from pensolve.data.sources import as_table
from pensolve.data.suspects import warn_of_suspects
from pensolve.data.table import Labels
from pensolve.language.spec import Spec
from pensolve_backends.arrays import Floats, Indices, Mask, Matrix

LABEL_PARTS = ("folds", "by")


@dataclass(frozen=True)
class Dataset:
    """`matrix` has 0 in the cells listed in `gaps`, which `filled` completes. It may be the user's own array.

    Its cells are checked by `refuse_unusable`, which is called only if sums over them show a need.
    """

    matrix: Matrix
    gaps: tuple[Indices, Indices]
    response: Floats
    weights: Floats
    offset: Floats | None
    labels: dict[str, Labels]
    encoding: Encoding
    roles: Roles
    rows_given: int

    @property
    def response_name(self) -> str:
        return self.roles.parts["y"].name

    def filled(self, weights: Floats) -> Matrix:
        """Return the matrix with each gap filled by its column's mean under these weights."""
        rows, columns = self.gaps
        if not rows.size:
            return self.matrix
        matrix = self.matrix.copy()
        matrix[rows, columns] = _observed_means(self.matrix, self.gaps, weights)[columns]
        return matrix

    def refuse_unusable(self) -> None:
        columns = self.roles.features[self.encoding.numeric]
        refuse_unusable(
            self.roles.table, columns, self.roles.table.numbers(columns), allow_missing=self.gaps[0].size > 0
        )


def load_dataset(spec: Spec, inputs: Inputs) -> Dataset:
    roles = assign_roles(spec, as_table(inputs.data), inputs)
    rows_given = len(roles.table.rows)
    if "weights" in roles.parts:
        roles = roles.take(_weights(roles.parts["weights"], allow_missing=spec.missing == "drop") > 0)
    categorical = categorical_columns(spec, roles.table, roles.features)
    numeric = np.setdiff1d(roles.features, categorical) if categorical.size else roles.features
    if spec.missing == "drop":
        roles = roles.take(_complete_rows(roles, numeric, categorical))
    table, parts = roles.table, roles.parts
    weights = _weights(parts["weights"]) if "weights" in parts else np.ones(len(table.rows))
    response = checked_numbers(parts["y"])

    numbers, means = table.numbers(numeric), None
    if not isinstance(table, ArrayTable) and spec.features is None:
        warn_of_suspects(table, numeric, numbers, response, rows_given)
    gaps = np.empty(0, np.int64), np.empty(0, np.int64)
    if spec.missing == "mean":
        refuse_unusable(table, numeric, numbers, allow_missing=True)
        gaps, numbers = find_cells(numbers, np.isnan), numbers.copy()
        numbers[gaps] = 0
        for column in numeric[np.bincount(gaps[1], minlength=len(numeric)) == len(weights)]:
            raise table.fault("every value is missing", "Leave the column out of the features.", column)
        means = _observed_means(numbers, gaps, weights)

    labels = {int(np.searchsorted(roles.features, at)): read_categorical(spec, table, at) for at in categorical}
    shares = {at: np.bincount(found.codes, weights, len(found.levels)) / weights.sum() for at, found in labels.items()}
    encoding = Encoding(
        table.names if len(roles.features) == len(table.names) else [table.names[at] for at in roles.features],
        {at: Categorical(found.levels, shares[at], found.ordered) for at, found in labels.items()},
        spec.missing,
        means,
        roles.offset,
        len(table.names) if isinstance(table, ArrayTable) else None,
    )
    return Dataset(
        expand(encoding, numbers, {at: found.codes for at, found in labels.items()}),
        (gaps[0], encoding.starts[encoding.numeric[gaps[1]]]),
        response,
        weights,
        offset_values(parts["offset"], log=roles.offset.log) if roles.offset else None,
        {part: _complete_labels(parts[part]) for part in LABEL_PARTS if part in parts},
        encoding,
        roles,
        rows_given,
    )


def checked_numbers(role: Role, *, allow_missing: bool = False) -> Floats:
    values = role.numbers()
    refuse_unusable(role.table, np.array([role.column]), values[:, None], allow_missing=allow_missing)
    return np.ascontiguousarray(values)


def offset_values(role: Role, *, log: bool, allow_missing: bool = False) -> Floats:
    values = checked_numbers(role, allow_missing=allow_missing)
    if not log:
        return values
    for row in np.flatnonzero(values <= 0):
        message = f"{values[row]:g} has no logarithm"
        raise role.table.fault(message, "The offset needs values above 0.", role.column, row, values[row])
    return np.log(values)


def _weights(role: Role, *, allow_missing: bool = False) -> Floats:
    weights = checked_numbers(role, allow_missing=allow_missing)
    for row in np.flatnonzero(weights < 0):
        message = f"the weight {weights[row]:g} is negative"
        raise role.table.fault(message, "Weights must be at least 0.", role.column, row, weights[row])
    return weights


def _complete_labels(role: Role) -> Labels:
    labels = role.labels()
    for row in np.flatnonzero(labels.codes < 0):
        raise role.table.fault("the value is missing", MISSING_ADVICE, role.column, row)
    return labels


def _complete_rows(roles: Roles, numeric: Indices, categorical: Indices) -> Mask:
    complete = np.ones(len(roles.table.rows), np.bool_)
    complete[find_cells(roles.table.numbers(numeric), np.isnan)[0]] = False
    for column in categorical:
        complete &= roles.table.labels(column).codes >= 0
    for part, role in roles.parts.items():
        complete &= role.labels().codes >= 0 if part in LABEL_PARTS else ~np.isnan(role.numbers())
    return complete


def _observed_means(matrix: Matrix, gaps: tuple[Indices, Indices], weights: Floats) -> Floats:
    """Return each column's weighted mean outside the gaps; exactly its value, if it has only one."""
    means: Floats = weights @ matrix / weights.sum()
    order = np.argsort(gaps[1], kind="stable")
    columns, starts = np.unique(gaps[1][order], return_index=True)
    for column, rows in zip(columns, np.split(gaps[0][order], starts[1:]), strict=False):
        values = matrix[:, column] if isinstance(matrix, np.ndarray) else matrix[:, [column]].toarray()[:, 0]
        observed = weights.copy()
        observed[rows] = 0
        if observed.any():
            anchor = values[np.argmax(observed)]
            means[column] = anchor + observed @ (values - anchor) / observed.sum()
    return means
