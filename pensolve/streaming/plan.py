"""Which column plays each part, and which hold categories: decided on one early block, by the rules for all data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from pensolve.data.array_table import ArrayTable
from pensolve.data.categories import categorical_columns
from pensolve.data.dataset import complete_rows, read_numbers, warn_of_features, weighed_rows
from pensolve.data.domains import holds_labels
from pensolve.data.frame_table import FrameTable
from pensolve.data.roles import NONE_GIVEN, NONE_LEFT, Inputs, NoRows, Role, Roles, assign_roles
from pensolve.data.sources import as_column
from pensolve.errors import DataError, held_warnings, warn
from pensolve.language.spec import Spec
from pensolve.streaming.frames import without_cells
from pensolve.streaming.joined import require_columns
from pensolve.streaming.obstacles import require_few_features
from pensolve.streaming.partitions import Block, Partitions, Wanted
from pensolve_backends.arrays import Indices

# With this many rows, text that is mostly unique has more levels than could be fitted anyway.
ENOUGH_ROWS = 10_000
# If this many pieces all start with fewer, the longest serves.
MOST_TRIED = 16


class _SpecOfData(Spec):
    """Travels as it is. A `Spec` is parsed again, for which a worker would need its definitions."""

    @staticmethod
    def of(spec: Spec) -> Spec:
        return replace(_SpecOfData(*_values(spec)), text="", penalty=())

    def __reduce__(self) -> tuple[Any, ...]:
        return _SpecOfData, _values(self)


def _values(spec: Spec) -> tuple[Any, ...]:
    return tuple(getattr(spec, field.name) for field in fields(spec))


@dataclass(frozen=True)
class Plan:
    """`blank` holds the roles on tables without rows.

    Of the `categorical` features, the `doubtful` were mostly unique in too few rows to tell. The `undecided` features
    had no value yet, so they may turn out to hold text.
    """

    spec: Spec
    blank: Roles
    categorical: Indices
    doubtful: list[int]
    undecided: Indices
    response_is_text: bool

    @property
    def wanted(self) -> Wanted:
        return columns_of(self.blank, self.blank.features, self.blank.parts)

    def roles(self, block: Block) -> Roles | None:
        """Return the roles of the block's rows that are in use, or None if none is."""
        table = block.table
        require_columns(table, self.blank.table.names)
        parts = {part: Role(table, role.column) for part, role in self.blank.parts.items()}
        for part, values in block.passed.items():
            parts[part] = Role(column := as_column(values, part, len(table.rows)), 0)
            column.file, column.rows_before = table.file, table.rows_before
        try:
            roles = weighed_rows(self.spec, replace(self.blank, table=table, parts=parts))
            return complete_rows(self.spec, roles, self.categorical)
        except NoRows:
            return None


class _Draft(NamedTuple):
    rows: int
    plan: Plan
    warnings: list[str]


def make_plan(spec: Spec, inputs: Inputs, partitions: Partitions) -> Plan:
    name, named = partitions.collection.name, replace(inputs, data=None, **dict.fromkeys(inputs.passed))
    drafts, wanted = [], None
    if columns := partitions.collection.columns:  # the names alone show what to read, and whether it is too much
        table = FrameTable(nw.from_native(without_cells(columns, 1)), name)
        require_few_features(len((roles := assign_roles(spec, table, named)).features))
        wanted = columns_of(roles, roles.features, roles.parts)
    firsts = partitions.firsts(partial(_draft, _SpecOfData.of(spec), named, name), wanted)
    for draft in islice(filter(None, firsts), MOST_TRIED):
        drafts.append(draft)
        if draft.rows >= ENOUGH_ROWS:
            break
    if not drafts:
        raise NoRows(NONE_LEFT if partitions.collection.has_more_cells(0) else NONE_GIVEN, file=name)
    longest = max(drafts, key=lambda draft: draft.rows)
    for message in longest.warnings:
        warn(message)
    return longest.plan


def columns_of(roles: Roles, features: Indices, parts: Iterable[str]) -> Wanted:
    own = (role.column for part in parts if (role := roles.parts.get(part)) and role.table is roles.table)
    return frozenset(roles.table.names[at] for at in (*features, *own))


def _draft(spec: Spec, named: Inputs, name: str | None, block: Block) -> _Draft | None:
    table = block.table
    with held_warnings() as warnings:
        try:
            roles = weighed_rows(spec, assign_roles(spec, table, replace(named, data=table, **block.passed)))
            categorical, doubtful = _categorical(spec, roles)
            roles = complete_rows(spec, roles, categorical)
        except NoRows:
            return None
        response, rows = roles.parts["y"], len(roles.table.rows)
        numbers = read_numbers(spec, roles, categorical)
        values = response.labels().codes if holds_labels(spec) else response.numbers()
        warn_of_features(spec, roles, numbers, values.astype(float), len(table.rows))
    undecided = numbers.columns[np.bincount(numbers.gaps[1], minlength=len(numbers.columns)) == rows]
    is_text = response.table.is_typed_text(response.column)
    return _Draft(rows, Plan(spec, _blank(roles, name), categorical, doubtful, undecided, is_text), warnings)


def _categorical(spec: Spec, roles: Roles) -> tuple[Indices, list[int]]:
    """Also return those among them that are mostly unique here, which few rows excuse."""
    table, doubtful = roles.table, list[int]()
    while True:
        try:
            found = categorical_columns(spec, table, np.setdiff1d(roles.features, doubtful))
            return np.union1d(found, doubtful).astype(np.int64), doubtful
        except DataError as error:
            if error.row or error.column is None or len(table.rows) >= ENOUGH_ROWS:
                raise
            doubtful.append(table.names.index(error.column))


def _blank(roles: Roles, name: str | None) -> Roles:
    def emptied(names: Sequence[str]) -> ArrayTable:
        return ArrayTable(np.empty((0, len(names))), names, file=name)

    table = emptied(roles.table.names)
    parts = {
        part: Role(table if role.table is roles.table else emptied([role.name]), role.column)
        for part, role in roles.parts.items()
    }
    return replace(roles, table=table, parts=parts)
