"""Results as JSON and as pictures, and the checks on where results may go."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pensolve
from pensolve.errors import DataError, held_warnings
from pensolve.writing import check_table_name, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_ENDINGS = (".png", ".svg", ".pdf")
REPORT_ENDINGS = (".html", ".htm")
DOTS_PER_INCH = 200


def print_json(document: object) -> None:
    """JSON has no infinity, dates or decimals, so those are written as text."""

    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    text = json.dumps(document, default=plain)
    print(json.dumps(json.loads(text, parse_constant=lambda word: str(float(word)))))


def write_plot(figure: "Figure", file: Path) -> None:
    with replacing(file) as draft:
        figure.savefig(draft, format=file.suffix[1:].lower(), dpi=DOTS_PER_INCH)


def check_outputs(
    *inputs: str,
    spec: str | Path | None = None,
    model: Path | None = None,
    table: Path | None = None,
    plot: Path | None = None,
    report: Path | None = None,
) -> None:
    """Refuse, before any work is done, an output that cannot be written as named, or would replace another file."""
    outputs = [file for file in (model, table, plot, report) if file]
    for at, file in enumerate(outputs):
        if file.is_dir() or not file.parent.is_dir():
            raise DataError("cannot be written: it is a folder, or its folder does not exist", file=str(file))
        if file.is_file() and any(map(file.samefile, _files_read(spec, inputs))):
            raise DataError("is also an input, so it will not be written over", "Choose another name.", file=str(file))
        if any(file.resolve() == other.resolve() for other in outputs[:at]):
            raise DataError("is named for two outputs", "Give each its own file.", file=str(file))
    if table:
        check_table_name(table)
    for named, kind, endings in (plot, "picture", PLOT_ENDINGS), (report, "web page", REPORT_ENDINGS):
        if named and named.suffix.lower() not in endings:
            raise DataError(f"is not a kind of {kind}", f"End its name with {' or '.join(endings)}.", file=str(named))


def _files_read(spec: str | Path | None, inputs: Iterable[str]) -> Iterator[str | Path]:
    """Yield the spec's file, those that it uses, and those that each input's name stands for."""
    from pensolve.data.files import split_sheet
    from pensolve.streaming.files import find_files

    if spec:
        yield from (source.file for source in pensolve.parse(spec).used if source.file)
        yield from filter(os.path.isfile, [spec])
    for name, _ in map(split_sheet, inputs):
        if os.path.isfile(name):  # noqa: PTH113  (it refuses no name)
            yield name
            continue
        with held_warnings():
            found = find_files(name, required=False)
        yield from (file.path for file in (found.files if found else ()))
