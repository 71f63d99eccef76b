"""A NumPy array or a SciPy sparse matrix as a table, with columns x0, x1, …"""

import copy
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np

from pensolve.data.table import Labels, Table
from pensolve.text import number_label
from pensolve_backends.arrays import Indices, Mask, Matrix


@lru_cache(maxsize=4)
def array_names(width: int) -> tuple[str, ...]:
    return tuple(f"x{column}" for column in range(width))


class ArrayTable(Table):
    """The matrix keeps its type until numbers are asked for, so that whole numbers and truth values label exactly."""

    def __init__(
        self, matrix: Any, names: Sequence[str] | None = None, rows: Indices | None = None, file: str | None = None
    ) -> None:
        self.matrix, self.file = matrix, file
        self.names = array_names(matrix.shape[1]) if names is None else names
        self.rows = np.arange(matrix.shape[0]) if rows is None else rows

    @property
    def is_bare(self) -> bool:
        """Whether its columns have only their positions for names."""
        return self.names == array_names(len(self.names))

    def take(self, kept: Mask) -> Self:
        part = copy.copy(self)
        part.matrix, part.rows = self.matrix[kept], self.rows[kept]
        return part

    def numbers(self, columns: Indices) -> Matrix:
        whole = len(columns) == len(self.names) and (columns == np.arange(len(columns))).all()
        return (self.matrix if whole else self.matrix[:, columns]).astype(float, copy=False)

    def labels(self, column: int) -> Labels:
        if self.matrix.dtype.kind == "f":
            return number_labels(self.vector(column))
        levels, codes = np.unique(self.matrix[:, column], return_inverse=True)
        return Labels(codes, tuple(str(level).lower() for level in levels.tolist()), ordered=True)

    def text_columns(self, columns: Indices) -> list[int]:
        return []


def number_labels(values: np.ndarray[tuple[int, ...], np.dtype[np.number]]) -> Labels:
    present = ~np.isnan(values)
    codes = np.full(len(values), -1)
    levels, codes[present] = np.unique(values[present], return_inverse=True)
    return Labels(codes, tuple(map(number_label, levels.tolist())), ordered=True)
