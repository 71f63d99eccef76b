"""The rows that a fit uses, checked and encoded."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pensolve.data.array_table import ArrayTable
from pensolve.data.candidates import find_candidates, log_densities, mixture, observed_densities
from pensolve.data.categories import categorical_columns, expand, read_categorical
from pensolve.data.cells import checked_numbers, complete_labels, find_cells, offset_values, refuse_unusable
from pensolve.data.domains import holds_labels, read_response
from pensolve.data.encoding import Categorical, Encoding
from pensolve.data.response import Response
from pensolve.data.roles import Inputs, Role, Roles, assign_roles
from pensolve.data.sources import as_table
from pensolve.data.suspects import warn_of_suspects
from pensolve.data.table import Labels
from pensolve.errors import DataError, warn
from pensolve.language.spec import Spec
from pensolve.results.outcome import Outcome
from pensolve_backends.arrays import Floats, Indices, Mask, Matrix

LABEL_PARTS = ("folds", "by", "time")


@dataclass(frozen=True)
class Dataset:
    """`matrix` has 0 in the cells listed in `gaps`, which `filled` completes. It may be the user's own array.

    Its cells are checked by `refuse_unusable`, which is called only if sums over them show a need. For a log
    score, `logs` keeps each candidate's log density, or its log probability of every class.
    """

    matrix: Matrix
    gaps: tuple[Indices, Indices]
    response: Response
    outcome: Outcome
    weights: Floats
    offset: Floats | None
    labels: dict[str, Labels]
    encoding: Encoding
    roles: Roles
    rows_given: int
    logs: Floats | None = None

    @property
    def response_name(self) -> str:
        return self.roles.parts["y"].name if "y" in self.roles.parts else "the observed outcomes"

    def mixture(self, rows: Indices, coef: Floats) -> Floats:
        """Return the log of some rows' mixed densities or probabilities, points × rows × classes."""
        assert self.logs is not None
        return mixture(self.logs[rows], coef[..., 0])

    def per_given_row(self, values: Any, filler: float) -> Any:
        """Spread a value for each row in use over the rows that were passed in."""
        spread = np.full((self.rows_given, *values.shape[1:]), filler)
        spread[self.roles.table.rows] = values
        return spread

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
        roles = roles.take(_complete_rows(spec, roles, numeric, categorical))
    table, parts = roles.table, roles.parts
    weights = _weights(parts["weights"]) if "weights" in parts else np.ones(len(table.rows))
    response = read_response(spec, roles)

    numbers, means = table.numbers(numeric), None
    if not isinstance(table, ArrayTable):
        warn_of_suspects(table, numeric, numbers, response.values, rows_given, spec.features)
    gaps = np.empty(0, np.int64), np.empty(0, np.int64)
    if spec.missing == "mean":
        refuse_unusable(table, numeric, numbers, allow_missing=True)
        gaps, numbers = find_cells(numbers, np.isnan), numbers.copy()
        numbers[gaps] = 0
        if (empty := numeric[np.bincount(gaps[1], minlength=len(numeric)) == len(weights)]).size:
            raise table.fault("every value is missing", "Leave the column out of the features.", empty[0])
        means = _observed_means(numbers, gaps, weights)

    labels = {int(np.searchsorted(roles.features, at)): read_categorical(spec, table, at) for at in categorical}
    shares = {at: np.bincount(found.codes, weights, len(found.levels)) / weights.sum() for at, found in labels.items()}
    encoding = Encoding(
        table.names if len(roles.features) == len(table.names) else [table.names[at] for at in roles.features],
        {at: Categorical(found.levels, shares[at], found.ordered) for at, found in labels.items()},
        spec.missing,
        means,
        roles.offset,
        len(table.names) if isinstance(table, ArrayTable) and table.is_bare else None,
    )
    if not isinstance(table, ArrayTable) and len(set(names := encoding.feature_names)) < len(names):
        twice = next(name for name, count in Counter(names).items() if count > 1)
        raise DataError(f"two features would both be called {twice!r}", "Rename a column.", file=table.file)
    dataset = Dataset(
        expand(encoding, numbers, {at: found.codes for at, found in labels.items()}),
        (gaps[0], encoding.starts[encoding.numeric[gaps[1]]]),
        response,
        Outcome(spec.family.name, spec.family.link, response.classes, response.positive),
        weights,
        offset_values(parts["offset"], log=roles.offset.log) if roles.offset else None,
        {part: complete_labels(parts[part]) for part in LABEL_PARTS if part in parts},
        encoding,
        roles,
        rows_given,
    )
    simplex = any(use.word.sums_to_one for use in spec.uses)
    if simplex and spec.family.link == "logit" and numbers.size and numbers.min() >= 0 and numbers.max() <= 1:
        warn("these features look like probabilities, which logistic loss reads as logits. Use 'loss: log_score'.")
    return _as_mixture(spec, dataset) if spec.family.domain == "densities" else dataset


def _as_mixture(spec: Spec, dataset: Dataset) -> Dataset:
    """Replace the columns by each candidate's density of the observed outcome."""
    table, columns, response = dataset.roles.table, dataset.roles.features, dataset.response
    if categorical := list(dataset.encoding.categoricals):
        raise table.fault("log_score needs numbers, not categories", "Leave the column out.", columns[categorical[0]])
    candidates = find_candidates(spec, list(dataset.encoding.columns), response)
    logs = log_densities(candidates, table, columns, dataset.matrix, len(response.classes or ()), allow_missing=False)
    matrix, response = observed_densities(logs, table, response)
    encoding = replace(dataset.encoding, candidates=candidates)
    return replace(dataset, matrix=matrix, response=response, encoding=encoding, logs=logs)


def _weights(role: Role, *, allow_missing: bool = False) -> Floats:
    weights = checked_numbers(role, allow_missing=allow_missing)
    role.refuse(weights < 0, "the weight {:g} is negative", "Weights must be at least 0.", weights)
    return weights


def _complete_rows(spec: Spec, roles: Roles, numeric: Indices, categorical: Indices) -> Mask:
    complete = np.ones(len(roles.table.rows), np.bool_)
    complete[find_cells(roles.table.numbers(numeric), np.isnan)[0]] = False
    for column in categorical:
        complete &= roles.table.labels(column).codes >= 0
    for part, role in roles.parts.items():
        is_label = part in LABEL_PARTS or (part == "y" and holds_labels(spec))
        complete &= role.labels().codes >= 0 if is_label else ~np.isnan(role.numbers())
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
