"""The rows that a fit uses, checked and encoded. Streamed data takes the same steps, a block at a time."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pensolve.data.array_table import ArrayTable
from pensolve.data.candidates import find_candidates, log_densities, mixture, observed_densities
from pensolve.data.categories import categorical_columns, expand, read_categorical
from pensolve.data.cells import checked_numbers, complete_labels, find_cells, offset_values, refuse_unusable
from pensolve.data.description import Description
from pensolve.data.domains import holds_labels, read_whole_response
from pensolve.data.encoding import Categorical, Encoding, recode
from pensolve.data.gaps import NO_GAPS, Gaps, Observed, filled
from pensolve.data.response import Response
from pensolve.data.roles import Inputs, Roles, assign_roles
from pensolve.data.sources import as_table
from pensolve.data.suspects import warn_of_suspects
from pensolve.data.table import Labels, Table
from pensolve.errors import DataError, warn
from pensolve.language.spec import Spec
from pensolve.results.outcome import Outcome
from pensolve_backends.arrays import Floats, Indices, Matrix

LABEL_PARTS = ("folds", "by", "time")


@dataclass(frozen=True)
class Dataset:
    """`matrix` has 0 in the cells listed in `gaps`, which `filled` completes. It may be the user's own array, even
    in single precision.

    Its cells are checked by `refuse_unusable`, which is called only if sums over them show a need. For a log
    score, `logs` keeps each candidate's log density, or its log probability of every class.
    """

    matrix: Matrix
    gaps: Gaps
    response: Response
    outcome: Outcome
    weights: Floats
    offset: Floats | None
    labels: dict[str, Labels]
    encoding: Encoding
    roles: Roles
    rows_given: int
    logs: Floats | None = None

    @cached_property
    def description(self) -> Description:
        return Description(self.encoding, self.outcome, self.roles.names, len(self.weights), self.rows_given)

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
        if not self.gaps[0].size:
            return self.matrix
        return filled(self.matrix, self.gaps, Observed.of(self.matrix, self.gaps, weights).means)

    def refuse_unusable(self) -> None:
        columns = self.roles.features[self.encoding.numeric]
        refuse_unusable(
            self.roles.table, columns, self.roles.table.numbers(columns), allow_missing=self.gaps[0].size > 0
        )


class Numbers(NamedTuple):
    """The numeric features, with 0 in the gaps that `missing: mean` will fill."""

    columns: Indices
    matrix: Matrix
    gaps: Gaps


def load_dataset(spec: Spec, inputs: Inputs) -> Dataset:
    given = assign_roles(spec, as_table(inputs.data), inputs)
    roles, rows_given = weighed_rows(spec, given), len(given.table.rows)
    categorical = categorical_columns(spec, roles.table, roles.features)
    roles = complete_rows(spec, roles, categorical)
    weights, response = read_weights(roles), read_whole_response(spec, roles)
    numbers, means = _as_singles(spec, roles, categorical) or read_numbers(spec, roles, categorical), None
    warn_of_features(spec, roles, numbers, response.values, rows_given)
    if spec.missing == "mean":
        observed = Observed.of(numbers.matrix, numbers.gaps, weights)
        means = observed_means(observed, roles.table, numbers.columns)
    labels = read_labels(spec, roles, categorical)
    shares = {at: np.bincount(found.codes, weights, len(found.levels)) / weights.sum() for at, found in labels.items()}
    categoricals = {at: Categorical(found.levels, shares[at], found.ordered) for at, found in labels.items()}
    encoding = make_encoding(spec, roles, categoricals, means)
    dataset = encode(spec, roles, encoding, numbers, labels, response, weights, rows_given)
    return _as_mixture(spec, dataset) if spec.family.domain == "densities" else dataset


def weighed_rows(spec: Spec, roles: Roles) -> Roles:
    """Leave out the rows of weight 0."""
    if "weights" not in roles.parts:
        return roles
    return roles.take(read_weights(roles, allow_missing=spec.missing == "drop") > 0)


def complete_rows(spec: Spec, roles: Roles, categorical: Indices) -> Roles:
    """Under `missing: drop`, leave out the rows that lack a value."""
    if spec.missing != "drop":
        return roles
    complete = np.ones(len(roles.table.rows), np.bool_)
    complete[find_cells(roles.table.numbers(np.setdiff1d(roles.features, categorical)), np.isnan)[0]] = False
    for column in categorical:
        complete &= roles.table.labels(column).codes >= 0
    for part, role in roles.parts.items():
        is_label = part in LABEL_PARTS or (part == "y" and holds_labels(spec))
        complete &= role.labels().codes >= 0 if is_label else ~np.isnan(role.numbers())
    return roles.take(complete)


def read_weights(roles: Roles, *, allow_missing: bool = False) -> Floats:
    if (role := roles.parts.get("weights")) is None:
        return np.ones(len(roles.table.rows))
    weights = checked_numbers(role, allow_missing=allow_missing)
    role.refuse(weights < 0, "the weight {:g} is negative", "Weights must be at least 0.", weights)
    return weights


def read_numbers(spec: Spec, roles: Roles, categorical: Indices) -> Numbers:
    columns = np.setdiff1d(roles.features, categorical) if categorical.size else roles.features
    matrix, gaps = roles.table.numbers(columns), NO_GAPS
    if spec.missing == "mean":
        refuse_unusable(roles.table, columns, matrix, allow_missing=True)
        gaps, matrix = find_cells(matrix, np.isnan), matrix.copy()
        matrix[gaps] = 0
    return Numbers(columns, matrix, gaps)


def _as_singles(spec: Spec, roles: Roles, categorical: Indices) -> Numbers | None:
    """Leave an array of single precision as it is, where a fit may need only its moments."""
    table = roles.table
    if not (isinstance(table, ArrayTable) and table.matrix.dtype == np.float32 and spec.family.is_squared):
        return None
    is_plain = len(roles.features) == len(table.names) and not categorical.size and spec.missing != "mean"
    return Numbers(roles.features, table.matrix, NO_GAPS) if is_plain else None


def read_labels(spec: Spec, roles: Roles, categorical: Indices) -> dict[int, Labels]:
    """Return the categoricals, by their positions among the features' columns."""
    return {int(np.searchsorted(roles.features, at)): read_categorical(spec, roles.table, at) for at in categorical}


def warn_of_features(spec: Spec, roles: Roles, numbers: Numbers, response: Floats, rows_given: int) -> None:
    matrix = numbers.matrix
    if not isinstance(roles.table, ArrayTable):
        written = roles.table.numbers(numbers.columns) if numbers.gaps[0].size else matrix
        warn_of_suspects(roles.table, numbers.columns, written, response, rows_given, spec.features)
    simplex = any(use.word.sums_to_one for use in spec.uses)
    if simplex and spec.family.link == "logit" and matrix.size and matrix.min() >= 0 and matrix.max() <= 1:
        warn("these features look like probabilities, which logistic loss reads as logits. Use 'loss: log_score'.")


def observed_means(observed: Observed, table: Table, columns: Indices) -> Floats:
    if (empty := columns[observed.weights == 0]).size:
        raise table.fault("every value is missing", "Leave the column out of the features.", empty[0])
    return observed.means


def make_encoding(spec: Spec, roles: Roles, categoricals: dict[int, Categorical], means: Floats | None) -> Encoding:
    table = roles.table
    encoding = Encoding(
        table.names if len(roles.features) == len(table.names) else [table.names[at] for at in roles.features],
        categoricals,
        spec.missing,
        means,
        roles.offset,
        len(table.names) if isinstance(table, ArrayTable) and table.is_bare else None,
    )
    if not (encoding.array_width or len(set(names := encoding.feature_names)) == len(names)):
        twice = next(name for name, count in Counter(names).items() if count > 1)
        raise DataError(f"two features would both be called {twice!r}", "Rename a column.", file=table.file)
    return encoding


def encode(
    spec: Spec,
    roles: Roles,
    encoding: Encoding,
    numbers: Numbers,
    labels: dict[int, Labels],
    response: Response,
    weights: Floats,
    rows_given: int,
) -> Dataset:
    """The encoding may come from more rows than these, and so have more levels."""
    parts, gaps = roles.parts, numbers.gaps
    codes = {at: recode(found, encoding.categoricals[at].levels) for at, found in labels.items()}
    return Dataset(
        expand(encoding, numbers.matrix, codes),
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
