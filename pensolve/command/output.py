"""Results as CSV that a spreadsheet cannot take for formulas, as JSON, and as pictures."""

import csv
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from pensolve.errors import PensolveError, warn
from pensolve.text import printable
from pensolve.writing import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_ENDINGS = (".png", ".svg", ".pdf")
DOTS_PER_INCH = 200
OTHER_FORMATS = (".parquet", ".arrow", ".feather", ".xlsx", ".xls", ".json", ".tsv", ".gz")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def print_json(document: object) -> None:
    """JSON has no infinity, so that is written as text."""
    text = json.dumps(document, default=lambda array: array.tolist())
    print(json.dumps(json.loads(text, parse_constant=lambda word: str(float(word)))))


def write_plot(figure: "Figure", file: Path) -> None:
    with replacing(file) as draft:
        figure.savefig(draft, format=file.suffix[1:].lower(), dpi=DOTS_PER_INCH)


def write_csv(header: Sequence[str], rows: Iterable[Sequence[Any]], output: Path | None) -> None:
    """Write to a file, whole or not at all, or else to standard output."""
    if output is None:
        _write(sys.stdout, header, rows)
        return
    if output.suffix.lower() in OTHER_FORMATS:
        raise PensolveError(f"cannot write {output}: this output is CSV, so give it a name that ends in .csv")
    with replacing(output) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        _write(file, header, rows)


def _write(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    guarded, on_terminal = 0, stream.isatty()

    def inert(cell: Any) -> Any:
        nonlocal guarded
        if not isinstance(cell, str):
            return cell
        if cell.startswith(FORMULA_STARTS) and not _is_number(cell):
            guarded, cell = guarded + 1, f"'{cell}"
        return printable(cell) if on_terminal else cell

    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(inert, header))
    writer.writerows(map(inert, row) for row in rows)
    if guarded:
        warn("text that a spreadsheet would take for a formula was given a leading '. Use --json for the exact text.")


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
