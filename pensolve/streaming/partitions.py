"""Run a function over every block of rows, and merge its results in block order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, TypeVar

from pensolve import memory
from pensolve.data.roles import Inputs
from pensolve.data.table import Table
from pensolve.errors import DataError, held_warnings, warn
from pensolve.text import counted

Result = TypeVar("Result")
# A piece's number, and a block's number in it.
Key = tuple[int, int]
# The columns that a pass needs, if not all. Others keep their places, but may come without their cells.
Wanted = frozenset[str] | None

# A block's copies are small enough for the allocator to reuse, and its rows outweigh merging its moments.
BLOCK_CELLS, FEWEST_BLOCK_ROWS = 2**21, 2**14
# Loaded rows are held as a table, as a matrix and as at least one working copy.
LOADED_BYTES_A_CELL = 3 * 8
# Every block may have the same thing to say, in its own words.
MOST_WARNINGS = 5


@dataclass(frozen=True)
class Block:
    """Consecutive rows. `passed` has their share of values passed beside the data, and `warnings` came of reading."""

    table: Table
    passed: Mapping[str, Any] = field(default_factory=dict)
    key: Key = (0, 0)
    warnings: Sequence[str] = ()


class Piece(Protocol):
    """As many rows as one task reads."""

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        """Yield the same blocks in every pass, none of them empty."""


class Collection(Protocol):
    """All the data."""

    @property
    def name(self) -> str | None: ...

    @property
    def columns(self) -> Sequence[str] | None:
        """Their names, if it pays to read only some."""

    @property
    def pieces(self) -> Sequence[Any]:
        """Each is a `Piece` or, for a cluster, the promise of one."""

    @property
    def beside(self) -> Sequence[str]:
        """The parts of `Inputs` whose values come with the blocks."""

    def shape(self) -> tuple[int, int]:
        """Return about how many rows and columns there are."""

    def has_more_cells(self, limit: int) -> bool: ...

    def loaded(self, inputs: Inputs) -> Inputs: ...


class Noted(NamedTuple):
    """A result, and the warnings that came with it as the keys of a dict."""

    value: Any
    warnings: dict[str, None]


def block_rows(width: int, blocks: int = 1) -> int:
    """Return the rows of a block; or of several, as far as those of a wide table do not take more room."""
    return max(FEWEST_BLOCK_ROWS, blocks * BLOCK_CELLS // max(width, 1))


def blocks_of(piece: Piece, number: int, wanted: Wanted) -> Iterator[Block]:
    blocks, count = piece.blocks(wanted), 0
    while True:
        with held_warnings() as warnings:
            block = next(blocks, None)
        if block is None:
            return
        yield replace(block, key=(number, count), warnings=warnings)
        count += 1


def noted(function: Callable[[Block], Any], block: Block) -> Noted:
    with held_warnings() as warnings:
        value = function(block)
    return Noted(value, dict.fromkeys([*block.warnings, *warnings]))


def first_of_piece(
    function: Callable[[Block], Result | None], number: int, piece: Piece, wanted: Wanted
) -> Result | None:
    return next((found for block in blocks_of(piece, number, wanted) if (found := function(block)) is not None), None)


class Partitions(ABC):
    """Functions of a block must be pure and must pickle: they may run on another machine, and more than once."""

    def __init__(self, collection: Collection, progress: bool | None) -> None:
        self.collection, self.progress = collection, progress
        self._warned: set[str] = set()

    @abstractmethod
    def firsts(self, function: Callable[[Block], Result | None], wanted: Wanted) -> Iterator[Result | None]:
        """Yield each piece's first result that is not None. A piece is read only when it is asked for."""

    @abstractmethod
    def _each(self, function: Callable[[Block], Any], label: str) -> Iterator[Noted]: ...

    @abstractmethod
    def _total(
        self, function: Callable[[Block], Any], label: str, wanted: Wanted, progress: bool | None
    ) -> Noted | None: ...

    def each(self, function: Callable[[Block], Result], label: str) -> Iterator[Result]:
        """Yield every block's result, in order."""
        for found in self._each(function, label):
            self._issue(found)
            yield found.value

    def total(
        self, function: Callable[[Block], Result | None], label: str, wanted: Wanted = None, *, routine: bool = False
    ) -> Result | None:
        """Return the results, merged. A `routine` pass is one of many, and its bar shows only on a terminal."""
        found = self._total(function, label, wanted, None if routine and self.progress else self.progress)
        if found is None:
            return None
        self._issue(found)
        total: Result | None = found.value
        return total

    def unpaired(self, inputs: Inputs) -> str | None:
        """Return why some values that were passed cannot be cut into the same blocks, if any cannot."""
        apart = [part for part in inputs.passed if part not in self.collection.beside]
        return f"{apart[0]} is passed as values, and not as the name of a column" if apart else None

    def loaded(self, inputs: Inputs, reason: str) -> Inputs:
        """Load the data, which cannot stream for this reason; or refuse, if it would not fit."""
        rows, width = self.collection.shape()
        needed, available = rows * width * LOADED_BYTES_A_CELL, memory.available_bytes()
        if needed > available:
            raise DataError(
                f"the data cannot be streamed, since {reason}. Loading its {counted(rows, 'row')} and "
                f"{counted(width, 'column')} would take at least {memory.in_words(needed)} of memory, and "
                f"{memory.in_words(available)} is available",
                "Use a sample of the rows or a larger machine, or change what stands in the way.",
                file=self.collection.name,
            )
        return self.collection.loaded(inputs)

    def _issue(self, found: Noted) -> None:
        """Issue each warning once, however many passes repeat it."""
        for message in found.warnings:
            if message not in self._warned and len(self._warned) <= MOST_WARNINGS:
                self._warned.add(message)
                warn(message if len(self._warned) <= MOST_WARNINGS else "later rows draw more warnings, not shown.")
