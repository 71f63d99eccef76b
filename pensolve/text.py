"""Plain-text layout, in which users' names stay text."""

from collections.abc import Callable, Container, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, so that a name from a file cannot command a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char in keep else ascii(char)[1:-1] for char in text)


def aligned(rows: Sequence[Sequence[str]], alignment: str) -> list[str]:
    """Lay out a table, with "<" or ">" for each column."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    layout = list(zip(alignment, widths, strict=True))
    return [
        "  ".join(f"{cell:{side}{width}}" for cell, (side, width) in zip(row, layout, strict=True)).rstrip()
        for row in cells
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[Item], most: int = 8, name: Callable[[Item], str] = str) -> str:
    shown = ", ".join(printable(name(item)) for item in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def number_label(value: float) -> str:
    """Write a number as a level or a class: 2.0 is 2."""
    return str(value + 0).removesuffix(".0")


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name
