"""What pensolve asks of any source of columns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import index
from typing import TYPE_CHECKING, Self, SupportsIndex

import numpy as np

from pensolve.errors import DataError
from pensolve.language.columns import Names
from pensolve_backends.arrays import Floats, Indices, Mask, Matrix

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Labels:
    """A column read as categories: a code per row, −1 where missing. `ordered` if the order means something."""

    codes: Indices
    levels: tuple[str, ...]
    ordered: bool


class Table(ABC):
    """Named columns. For messages, `rows` holds each row's place among those read, which follow `rows_before`."""

    names: Sequence[str]
    rows: Indices
    file: str | None = None
    rows_before = 0

    @abstractmethod
    def take(self, kept: Mask) -> Self: ...

    @abstractmethod
    def numbers(self, columns: Indices) -> Matrix:
        """Return some columns as floats, NaN where missing. The caller must not change them."""

    @abstractmethod
    def labels(self, column: int) -> Labels: ...

    @abstractmethod
    def text_columns(self, columns: Indices) -> list[int]:
        """Return the columns that hold categories. Raise if one holds neither those nor numbers."""

    def declared_levels(self, column: int) -> list[str]:
        """Return the order that the table itself gives a column's categories, if any."""
        return []

    def is_typed_text(self, column: int) -> bool:
        """Whether the table itself says that a column is text, as a file cannot."""
        return False

    def as_written(self, column: int) -> "pl.Series":
        import polars as pl

        return pl.Series(self.vector(column))

    def covering(self, names: Sequence[str]) -> "Table":
        """Return the table with any of these columns that its format leaves implicit."""
        return self

    @cached_property
    def lookup(self) -> Names:
        return Names(self.names, "column")

    def vector(self, column: int) -> Floats:
        values = self.numbers(np.array([column]))
        return (values if isinstance(values, np.ndarray) else values.toarray())[:, 0]

    def fault(
        self, message: str, advice: str, column: int, row: SupportsIndex | None = None, value: object = None
    ) -> DataError:
        place = None if row is None else self.rows_before + int(self.rows[index(row)]) + 1
        return DataError(message, advice, file=self.file, row=place, column=self.names[column], value=value)
