"""What every pass after the census does with a block: encode it, sort it into cells, and answer requests on them.

A cell holds the rows with one fold and one kind of outcome, so every set of rows that tuning needs is some cells.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from pensolve.data.dataset import Dataset, encode, read_labels, read_numbers, read_weights
from pensolve.data.domains import Classes, read_response
from pensolve.data.encoding import Encoding, recode
from pensolve.data.gaps import NO_GAPS, Gaps, filled
from pensolve.data.response import Response
from pensolve.errors import DataError
from pensolve.fitting.samples import as_errors, is_unusable
from pensolve.streaming.dealing import Labeller
from pensolve.streaming.merging import merged
from pensolve.streaming.partitions import Block, Key
from pensolve.streaming.plan import Plan
from pensolve.tuning.folds import needed_kinds
from pensolve_backends.arrays import Floats, Indices, Mask, Matrix
from pensolve_backends.data.moments import Moments
from pensolve_backends.data.rows import Rows

# A cell's number is its rows' label, followed by a bit for each of the two kinds of outcome that a fit can need.
KIND_BITS = 2
# A query may round its response differently each time, which moves `_order_of` far less than this.
SAME_ORDER = 1e-8


class Part(NamedTuple):
    """Some of a block's rows. For squared loss, `rows` has the response less the offset."""

    rows: Rows
    response: Response
    offset: Floats
    gaps: Gaps

    def take(self, at: slice) -> "Part":
        rows, columns = self.gaps
        inside = (rows >= at.start) & (rows < at.stop)
        gaps = rows[inside] - at.start, columns[inside]
        return Part(self.rows.take(at), self.response.take(at), self.offset[at], gaps)


class Summary(NamedTuple):
    """Sums over some rows: their number, their weighted offsets, their moments and, for a stack, their errors'."""

    rows: int
    offset: float
    moments: Moments
    errors: Moments | None


@dataclass(frozen=True)
class Subset:
    """The rows of some cells, or all; with the gaps filled by `means`, if given; and with only some `features`."""

    cells: frozenset[int] | None = None
    means: Floats | None = None
    features: Indices | None = None

    def view(self, part: Part) -> Part:
        matrix, gaps = part.rows.matrix, part.gaps
        if self.means is not None and gaps[0].size:
            matrix, gaps = filled(matrix, gaps, self.means), NO_GAPS
        if self.features is not None:
            matrix = matrix[:, self.features]
        return part._replace(rows=replace(part.rows, matrix=matrix), gaps=gaps)


class Request(NamedTuple):
    """A function to add up over a subset's rows."""

    subset: Subset
    function: Callable[[Part], Any]


@dataclass(frozen=True)
class Reader:
    """`rows` has each block's number of rows in use. Without a `label` for rows, all are in the cell 0.

    Folds go by position, so a pass that labels rows checks that each block's `orders` are what the first pass saw.
    """

    plan: Plan
    encoding: Encoding
    classes: Classes | None
    rows: dict[Key, int]
    is_stack: bool
    label: Labeller | None = None
    orders: dict[Key, float] = field(default_factory=dict)

    def summaries(self, means: Floats | None, block: Block) -> tuple[dict[int, Summary], dict[Key, float]] | None:
        """Summarize each cell, and note the rows' order. As the first pass to read the features, this checks them."""
        if (dataset := self._dataset(block)) is None:
            return None
        whole, cells = self._sorted(block, dataset)
        found = {cell: summarize(self.is_stack, Subset(means=means).view(whole.take(at))) for cell, at in cells.items()}
        if any(is_unusable(cell.moments.marginals, self.plan.spec.family.is_squared) for cell in found.values()):
            dataset.refuse_unusable()
        return found, {block.key: _order_of(dataset)} if self.label else {}

    def answers(self, requests: Sequence[Request], block: Block) -> tuple[Any, ...] | None:
        if (dataset := self._dataset(block)) is None:
            return None
        if self.label and abs(_order_of(dataset) - self.orders[block.key]) > SAME_ORDER:
            raise _changed(block)
        whole, cells = self._sorted(block, dataset)
        answers: list[Any] = [None] * len(requests)
        for at, (subset, function) in enumerate(requests):
            for run in _runs(cells, subset.cells):
                answers[at] = merged(answers[at], function(subset.view(whole.take(run))))
        return tuple(answers)

    def _dataset(self, block: Block) -> Dataset | None:
        spec, categorical, roles = self.plan.spec, self.plan.categorical, self.plan.roles(block)
        if (len(roles.table.rows) if roles else 0) != self.rows.get(block.key, 0):
            raise _changed(block)
        if roles is None:
            return None
        weights, response = read_weights(roles), read_response(spec, roles, self.classes)
        numbers, labels = read_numbers(spec, roles, categorical), read_labels(spec, roles, categorical)
        codes = [recode(found, self.encoding.categoricals[at].levels) for at, found in labels.items()]
        if any(found is not None and found.min() < 0 for found in (*codes, response.codes)):
            raise _changed(block)
        return encode(spec, roles, self.encoding, numbers, labels, response, weights, len(block.table.rows))

    def _sorted(self, block: Block, dataset: Dataset) -> tuple[Part, dict[int, slice]]:
        """Return the rows in the order of their cells, and where each cell is."""
        matrix, response, weights, gaps = dataset.matrix, dataset.response, dataset.weights, dataset.gaps
        offset, cells = (
            np.zeros(len(weights)) if dataset.offset is None else dataset.offset,
            {0: slice(0, len(weights))},
        )
        if self.label:
            if (labels := self.label(block.key, dataset)).min() < 0:
                raise _changed(block)
            numbers = (labels << KIND_BITS) + sum(kind << bit for bit, kind in enumerate(needed_kinds(dataset)))
            order = np.argsort(numbers.astype(np.int16), kind="stable")  # short integers sort in linear time
            matrix, response, weights, offset = (
                _reordered(matrix, order),
                response.take(order),
                weights[order],
                offset[order],
            )
            gaps = (np.argsort(order)[gaps[0]], gaps[1]) if gaps[0].size else gaps
            sizes = np.bincount(numbers)
            stops = np.cumsum(sizes).tolist()
            cells = {cell: slice(stops[cell] - size, stops[cell]) for cell, size in enumerate(sizes.tolist()) if size}
        values = response.values - offset if self.plan.spec.family.is_squared else response.values
        return Part(Rows(matrix, values, weights), response, offset, gaps), cells


def summarize(is_stack: bool, part: Part) -> Summary:
    with np.errstate(all="ignore"):  # the caller finds bad values from the result
        errors = Moments.of(as_errors(part.rows)) if is_stack else None
    return Summary(len(part.offset), float(part.rows.weights @ part.offset), Moments.of(part.rows), errors)


def labels_and_kinds(cells: Indices) -> tuple[Indices, list[Mask]]:
    """Take cells' numbers apart. A kind that no cell has is one that the loss does not need."""
    kinds = [(cells >> bit) % 2 == 1 for bit in range(KIND_BITS)]
    return cells >> KIND_BITS, [kind for kind in kinds if kind.any()]


@np.errstate(all="ignore")
def _order_of(dataset: Dataset) -> float:
    """Return about the response's correlation with the rows' positions, which any shuffle changes."""
    centred = dataset.response.values - dataset.response.values.mean()
    return float(centred @ np.arange(len(centred)) / (np.linalg.norm(centred) or 1) / len(centred) ** 1.5)


def _reordered(matrix: Matrix, order: Indices) -> Matrix:
    if isinstance(matrix, np.ndarray) and matrix.flags.f_contiguous:  # one column at a time stays in cache
        return matrix.T.take(order, axis=1, mode="wrap").T
    return matrix[order]


def _runs(cells: dict[int, slice], wanted: frozenset[int] | None) -> Iterator[slice]:
    for is_wanted, run in groupby(cells, lambda cell: wanted is None or cell in wanted):
        if is_wanted:
            members = list(run)
            yield slice(cells[members[0]].start, cells[members[-1]].stop)


def _changed(block: Block) -> DataError:
    advice = "Leave files alone while they are read, and make a query give its rows in the same order each time."
    return DataError("the data changed between two passes over it", advice, file=block.table.file)
