"""Find the categorical features, put their levels in order, and expand them to 0/1 columns."""

import numpy as np
import scipy.sparse as sp

from pensolve.data.cells import MISSING_ADVICE
from pensolve.data.encoding import MISSING_LEVEL, Encoding, recode
from pensolve.data.table import Labels, Table
from pensolve.errors import SpecError, did_you_mean
from pensolve.language.arguments import Level
from pensolve.language.columns import Selector
from pensolve.language.spec import Spec
from pensolve.text import listed
from pensolve_backends.arrays import Indices, Matrix
from pensolve_grammar import syntax

# Indicator columns are stored sparse if they outnumber the data's own columns by this much.
SPARSE_EXPANSION, SPARSE_WIDTH = 4, 100


def categorical_columns(spec: Spec, table: Table, features: Indices) -> Indices:
    """Return the features that are declared categorical or hold text."""
    declared = [table.lookup.require(name, levels.name.span).start for name, levels in spec.levels.items()]
    if len(set(declared)) < len(declared):
        raise SpecError("one column's levels are given twice", list(spec.levels.values())[-1].name.span)
    if spec.categorical:
        declared += Selector(table.lookup, spec.groups).select(spec.categorical).tolist()
    is_declared = np.zeros(len(table.names), np.bool_)
    is_declared[declared] = True
    is_declared[table.text_columns(features[~is_declared[features]])] = True
    return features[is_declared[features]]


def read_categorical(spec: Spec, table: Table, column: int) -> Labels:
    """Return a column's codes in the order of its `levels` statement, if it has one, and with none missing."""
    labels = table.labels(column)
    for name, statement in spec.levels.items():
        if table.lookup.require(name, None).start == column:
            labels = _in_declared_order(labels, _declared_levels(statement.value), table, column)
    if not (missing := labels.codes < 0).any():
        return labels
    if spec.missing != "mean":
        raise table.fault("the value is missing", MISSING_ADVICE, column, int(np.argmax(missing)))
    codes = np.where(missing, len(labels.levels), labels.codes)
    return Labels(codes, (*labels.levels, MISSING_LEVEL), labels.ordered)


def _declared_levels(node: syntax.Node) -> tuple[str, ...]:
    items = node.items if isinstance(node, syntax.Sequence) else (node,)
    if isinstance(node, syntax.Items) and not node.exclude:
        items = node.include
    levels: dict[str, None] = {}
    for item in items:
        level = Level("levels").read(item)
        if level in levels:
            raise SpecError(f"the level {level!r} is given twice", item.span)
        levels[level] = None
    return tuple(levels)


def _in_declared_order(labels: Labels, levels: tuple[str, ...], table: Table, column: int) -> Labels:
    codes = recode(labels, levels)
    if (unknown := codes == -2).any():
        row = int(np.argmax(unknown))
        value = labels.levels[labels.codes[row]]
        message = f"{value!r} is not one of the declared levels ({listed(levels)})"
        advice = did_you_mean(value, levels) or "Add it to them."
        raise table.fault(message, advice, column, row, value)
    return Labels(codes, levels, ordered=True)


def expand(encoding: Encoding, numbers: Matrix, codes: dict[int, Indices]) -> Matrix:
    """Return the features: the numeric columns, with one 0/1 column per level put in each categorical's place."""
    if not codes:
        return numbers
    height, width = numbers.shape[0], int(encoding.starts[-1])
    rows = np.tile(np.arange(height), len(codes))
    ones = np.concatenate([encoding.starts[column] + levels for column, levels in codes.items()])
    places = encoding.starts[encoding.numeric]
    if isinstance(numbers, np.ndarray) and width <= max(SPARSE_WIDTH, SPARSE_EXPANSION * len(encoding.columns)):
        matrix = np.zeros((height, width), order="F")
        matrix[:, places], matrix[rows, ones] = numbers, 1
        return matrix
    stored = sp.coo_array(numbers)
    cells = np.append(stored.row, rows), np.append(places[stored.col], ones)
    return sp.csc_array((np.append(stored.data, np.ones(len(rows))), cells), shape=(height, width))
