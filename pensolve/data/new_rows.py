"""Replay an encoding on new rows, to get linear predictors."""

from functools import partial
from typing import Any

import numpy as np

from pensolve.data.array_table import ArrayTable
from pensolve.data.candidates import log_densities, mixture
from pensolve.data.cells import find_cells, offset_values, refuse_unusable
from pensolve.data.encoding import Encoding, recode
from pensolve.data.roles import Role, takes_log
from pensolve.data.sources import as_column
from pensolve.data.table import Table
from pensolve.errors import DataError, did_you_mean, warn
from pensolve.streaming.tables import on_tables
from pensolve.text import counted, listed
from pensolve_backends.arrays import Floats, Indices


def linear_predictor(
    encoding: Encoding, classes: int, coef: Floats, intercept: Floats, data: Any, offset: Any
) -> Floats:
    """Return rows × models × outputs, for `coef` of models × features × outputs; for a mixture, its logs.

    Under `missing: drop`, an incomplete row gets NaN.
    """
    if offset is not None and (encoding.candidates or coef.shape[-1] > 1):
        raise DataError("a multinomial or log_score model takes no offset", "Leave it out.")
    parts = list(on_tables(partial(_of_table, encoding, classes, coef, intercept), data, offset))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _of_table(encoding: Encoding, classes: int, coef: Floats, intercept: Floats, table: Table, offset: Any) -> Floats:
    table = table.covering(encoding.columns)
    columns = _match_columns(encoding, table)
    if encoding.candidates:
        numbers, allow = table.numbers(columns), encoding.missing == "drop"
        logs = log_densities(encoding.candidates, table, columns, numbers, classes, allow_missing=allow)
        return mixture(logs, coef[..., 0]).transpose(1, 0, 2)
    by_feature = coef.transpose(1, 0, 2).reshape(coef.shape[1], -1)
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows is predicted as infinite
        total = _numeric_part(encoding, table, columns[encoding.numeric], by_feature[encoding.starts[encoding.numeric]])
        for at in encoding.categoricals:
            levels = by_feature[encoding.features_of(at)]
            total += _categorical_part(encoding, at, Role(table, int(columns[at])), levels)
        return total.reshape(-1, *intercept.shape) + intercept + _offset(encoding, table, offset)[:, None, None]


def _match_columns(encoding: Encoding, table: Table) -> Indices:
    if isinstance(table, ArrayTable) and table.is_bare:
        width = encoding.array_width or len(encoding.columns)
        if len(table.names) != width:
            raise DataError(f"the model takes {counted(width, 'column')}, but this array has {len(table.names):,}")
        if encoding.array_width is None:
            warn(f"this array has no column names, so its columns are taken to be {listed(encoding.columns)}")
        if width == len(encoding.columns):
            return np.arange(width)
    columns = np.array([_required(table, name, "the model uses this column") for name in encoding.columns])
    if (shared := np.bincount(columns)[columns] > 1).any():
        names = [name for name, twice in zip(encoding.columns, shared, strict=True) if twice]
        raise DataError(
            f"the model uses the columns {listed(names)}, but the data has one for them all", file=table.file
        )
    return columns


def _required(table: Table, name: str, need: str) -> int:
    if (found := table.lookup.find(name)) is None:
        advice = did_you_mean(name, table.names)
        raise DataError(f"{need}, but the data lacks it", advice, file=table.file, column=name)
    return found.start


def _numeric_part(encoding: Encoding, table: Table, columns: Indices, coef: Floats) -> Floats:
    numbers = table.numbers(columns)
    # The column of ones exposes a bad cell even where its coefficient is 0.
    sums: Floats = numbers @ np.column_stack([coef, np.ones(len(coef))])
    if np.isfinite(sums[:, -1]).all():
        return sums[:, :-1]
    refuse_unusable(table, columns, numbers, allow_missing=encoding.missing != "error")
    gaps, numbers = find_cells(numbers, np.isnan), numbers.copy()
    numbers[gaps] = 0 if encoding.means is None else encoding.means[gaps[1]]
    sums = numbers @ coef
    if encoding.means is None:
        sums[gaps[0]] = np.nan
    return sums


def _categorical_part(encoding: Encoding, at: int, role: Role, coef: Floats) -> Floats:
    categorical, labels = encoding.categoricals[at], role.labels()
    codes = recode(labels, categorical.levels)
    if encoding.missing == "error" and (codes == -1).any():
        raise role.table.fault("the value is missing", "Fill it in.", role.column, int(np.argmax(codes == -1)))
    average = categorical.shares @ coef
    # The two rows added serve the codes −2 (an unknown level) and −1 (a missing one).
    effects = np.vstack([coef, average, average * (np.nan if encoding.missing == "drop" else 1)])
    unseen = np.append(categorical.shares == 0, [True, encoding.missing == "mean"])
    effects[unseen] = average
    if (new := unseen[codes]).any():
        levels = [(*labels.levels, "NA")[code] for code in np.unique(labels.codes[new])]
        warn(
            f"the column {role.name!r} has levels not seen in training ({listed(levels)}), in "
            f"{counted(int(new.sum()), 'row')}. They get the training average of that column's effects."
        )
    return effects[codes]


def _offset(encoding: Encoding, table: Table, passed: Any) -> Floats:
    rule, allow_missing = encoding.offset, encoding.missing == "drop"
    if isinstance(passed, str):
        role = Role(table, _required(table, passed, "this column was named as the offset"))
    elif passed is not None:
        role = Role(as_column(passed, "offset", len(table.rows)), 0)
    elif rule is None:
        return np.zeros(len(table.rows))
    elif rule.column is None:
        raise DataError("the model was fitted with an offset", "Pass the new rows' offset as offset=.")
    else:
        role = Role(table, _required(table, rule.column, "the model's offset comes from this column"))
    log = takes_log(role, table, rule.column if rule and rule.log else None)
    return offset_values(role, log=log, allow_missing=allow_missing)
