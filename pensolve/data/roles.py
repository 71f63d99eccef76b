"""Decide which column, or which values passed in, play each part."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pensolve.data.array_table import ArrayTable
from pensolve.data.encoding import OffsetRule
from pensolve.data.sources import as_column
from pensolve.data.table import Labels, Table
from pensolve.errors import DataError, SpecError, suggestion, warn
from pensolve.language.columns import Selector
from pensolve.language.spec import Label, Spec
from pensolve_backends.arrays import Floats, Indices, Mask

# What R and pandas call a first column that has no name.
UNNAMED = ("", "Unnamed: 0")
NONE_GIVEN, NONE_LEFT = "the data has no rows", "no row is left: each has weight 0 or a missing value"

# A copy that went through float32 agrees to this share.
SINGLE_PRECISION = 1e-6


class NoRows(DataError):
    """Every row is left out."""


@dataclass(frozen=True)
class Inputs:
    """The data as passed. Each of the others is values, a column's name, or None to follow the spec."""

    data: Any
    y: Any = None
    weights: Any = None
    offset: Any = None
    folds: Any = None
    by: Any = None
    time: Any = None
    event: Any = None

    @property
    def passed(self) -> dict[str, Any]:
        """The parts that are passed as values."""
        return {part: it for part, it in vars(self).items() if part != "data" and not isinstance(it, str | int | None)}


@dataclass(frozen=True)
class Role:
    """One column of some table."""

    table: Table
    column: int

    @property
    def name(self) -> str:
        return self.table.names[self.column]

    def numbers(self) -> Floats:
        return self.table.vector(self.column)

    def refuse(self, bad: Mask, message: str, advice: str, values: Floats | None = None) -> None:
        """Raise for the first bad row, if there is one. The message may have a slot for its value."""
        if bad.any():
            row = int(np.argmax(bad))
            value = None if values is None else float(values[row])
            raise self.table.fault(message.format(value), advice, self.column, row, value)

    def labels(self) -> Labels:
        return self._labels

    @cached_property
    def _labels(self) -> Labels:
        return self.table.labels(self.column)


@dataclass(frozen=True)
class Roles:
    """`parts` maps "y", "weights", "offset", "folds", "by", "time" and "event" to their columns, if any."""

    table: Table
    features: Indices
    parts: dict[str, Role]
    offset: OffsetRule | None

    @property
    def names(self) -> dict[str, str]:
        return {part: role.name for part, role in self.parts.items()}

    def take(self, kept: Mask) -> "Roles":
        if kept.all():
            return self
        if not kept.any():
            raise NoRows(NONE_LEFT, file=self.table.file)
        table = self.table.take(kept)
        parts = {
            part: Role(table if role.table is self.table else role.table.take(kept), role.column)
            for part, role in self.parts.items()
        }
        return Roles(table, self.features, parts, self.offset)


def assign_roles(spec: Spec, table: Table, inputs: Inputs) -> Roles:
    if not len(table.rows):
        raise NoRows(NONE_GIVEN, file=table.file)
    written: dict[str, Label | None] = {
        "y": spec.response,
        "weights": spec.weights,
        "offset": spec.offset.column if spec.offset else None,
        "folds": spec.tune.option("folds"),
        "by": spec.tune.option("by"),
        "time": spec.tune.option("time"),
        "event": spec.loss.option("event"),
    }
    parts, free = {}, np.ones(len(table.names), np.bool_)
    free[:1] = [name not in UNNAMED for name in table.names[:1]]
    for part, label in written.items():
        passed = getattr(inputs, part)
        _check_alignment(inputs.data, passed, part)
        if role := _find_role(table, part, passed, label, optional=spec.family.domain == "densities"):
            parts[part] = role
            free[_columns_taken(table, role, passed, label, part, spec.features is None)] = False

    features = np.sort(Selector(table.lookup, spec.groups, free).select(spec.features))
    if (response := parts.get("y")) and response.table is table and response.column in features:
        assert spec.features
        raise SpecError(f"{response.name!r} is the response, so it cannot be a feature", spec.features.span)
    if not features.size:
        raise DataError("no column is left to be a feature", file=table.file)
    offset = None
    if role := parts.get("offset"):
        if not spec.family.takes_offset:
            raise SpecError(f"{spec.family.name} loss takes no offset", spec.loss.span)
        log = takes_log(role, table, spec.offset.column.text if spec.offset and spec.offset.log else None)
        offset = OffsetRule(role.name if role.table is table else None, log)
    return Roles(table, features, parts, offset)


def takes_log(offset: Role, table: Table, logged: str | None) -> bool:
    """Whether the offset is the column whose logarithm the spec takes. Refuse a copy, which would get none."""
    if logged is None or (found := table.lookup.find(logged)) is None:
        return False
    if offset.table is table and offset.column == found.start:
        return True
    try:
        own, raw = offset.numbers(), table.vector(found.start)
    except DataError:
        return False  # a replaced column may hold anything
    if (raw > 0).any() and np.allclose(own, raw, rtol=SINGLE_PRECISION, atol=0, equal_nan=True):
        message = f"the offset equals the column {logged!r}, but would be added without the log that the spec takes"
        raise DataError(message, f"Pass its logarithm, or offset={logged!r}.", file=table.file)
    return False


def _check_alignment(data: Any, passed: Any, part: str) -> None:
    """Rows pair up by position. Refuse two pandas indexes that show the same rows in different orders."""
    first, second = getattr(data, "index", None), getattr(passed, "index", None)
    if first is None or second is None or not (hasattr(first, "equals") and hasattr(second, "equals")):
        return
    if len(first) == len(second) and not first.equals(second) and first.is_unique and first.isin(second).all():
        advice = f"Reorder it with {part}.loc[data.index], or pass {part}.to_numpy() to pair the rows as they stand."
        raise DataError(f"{part} has the same index as the data, in another order", advice)


def _find_role(table: Table, part: str, passed: Any, label: Label | None, *, optional: bool) -> Role | None:
    if isinstance(passed, str | int):
        return Role(table, table.lookup.require(str(passed), None).start)
    if passed is not None:
        return Role(as_column(passed, part, len(table.rows)), 0)
    if label:
        return Role(table, table.lookup.require(label.text, label.span).start)
    if part != "y" or (optional and table.lookup.find("y") is None):
        return None
    if isinstance(table, ArrayTable) and table.is_bare:
        raise DataError("there is no response", "Pass its values as y.")
    if (found := table.lookup.find("y")) is None:
        advice = f"Name one with 'response: …' in the spec. {suggestion('', table.names)}"
        raise DataError("there is no response: no column is called y", advice, file=table.file)
    return Role(table, found.start)


def _columns_taken(table: Table, role: Role, passed: Any, label: Label | None, part: str, wary: bool) -> list[int]:
    """Return the columns that a part keeps from being features: its own, the spec's, and any that its values copy.

    If `wary`, warn of a column that the values are named after, and that orders the rows as they do.
    """
    taken = [named.start] if label and (named := table.lookup.find(label.text)) else []
    if role.table is table:
        return [role.column, *taken]
    names = (
        () if isinstance(table, ArrayTable) else (getattr(passed, "name", ""), *getattr(passed, "columns", ()), part)
    )
    for found in filter(None, (table.lookup.find(str(name)) for name in dict.fromkeys(names) if name)):
        own, theirs = role.labels(), table.labels(found.start)
        if found.start in taken or not np.array_equal(own.codes, theirs.codes):
            continue
        if own.levels == theirs.levels:
            taken.append(found.start)
        elif wary and part in ("y", "offset"):
            name = table.names[found.start]
            warn(
                f"{part} looks like a transformation of the column {name!r}, which is used as a feature. Leave it out "
                f"with 'features: all except \"{name}\"', or keep it without this warning with 'features: all'."
            )
    return taken
