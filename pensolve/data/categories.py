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
# Cells made sparse in one step, which takes five times their room.
CONVERTED_AT_ONCE = 2**20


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
    if isinstance(numbers, np.ndarray) and width <= max(SPARSE_WIDTH, SPARSE_EXPANSION * len(encoding.columns)):
        matrix = np.zeros((height, width), order="F")
        matrix[:, encoding.starts[encoding.numeric]] = numbers
        for column, levels in codes.items():
            matrix[np.arange(height), encoding.starts[column] + levels] = 1
        return matrix
    # Joining blocks of columns copies them once, where a list of all the cells would take several times the memory.
    blocks, done = [], 0
    for passed, (column, levels) in enumerate(sorted(codes.items())):
        blocks += _sparse_blocks(numbers[:, done : (done := column - passed)])
        shape = height, len(encoding.features_of(column))
        blocks.append(sp.csc_array((np.ones(height), (np.arange(height), levels)), shape=shape))
    return sp.hstack(blocks + _sparse_blocks(numbers[:, done:]), format="csc")


def _sparse_blocks(numbers: Matrix) -> list[Matrix]:
    if not isinstance(numbers, np.ndarray):
        return [numbers]
    step = max(1, CONVERTED_AT_ONCE // len(numbers))
    return [sp.csc_array(numbers[:, start : start + step]) for start in range(0, numbers.shape[1], step)]
