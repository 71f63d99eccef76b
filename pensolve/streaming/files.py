"""The Parquet or CSV files that a name stands for: one file, a folder's, or those that match a pattern."""

import glob
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from pensolve.data.files import format_of, read_file
from pensolve.data.roles import Inputs
from pensolve.errors import DataError, held_warnings, warn
from pensolve.streaming.delimited import DelimitedFile, sharing_a_mark, unpacked
from pensolve.streaming.joined import joined
from pensolve.streaming.parquet import ParquetFile
from pensolve.streaming.partitions import Piece
from pensolve.text import counted, listed

# In a folder, a Parquet file is known by its content, and a text file by its name.
TEXT_NAME = re.compile(r"\.(csv|tsv)(\.gz)?$", re.IGNORECASE)
# How Hive, Spark and Dask write a missing value in a folder's name.
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
HEAD_BYTES = 2**16


@dataclass(frozen=True)
class Files:
    """Implements `Collection`. `warnings` came of reading the files' heads, and wait until the rows are asked for."""

    name: str
    files: list[ParquetFile | DelimitedFile]
    warnings: list[str]
    beside = ()

    @property
    def columns(self) -> list[str]:
        return self.files[0].names

    @cached_property
    def pieces(self) -> list[Piece]:
        for message in self.warnings[:1]:
            warn(message + f" {counted(len(self.warnings) - 1, 'more warning')} like it." * (len(self.warnings) > 1))
        first = self.files[0]
        for other in self.files:
            if different := sorted(set(other.names).symmetric_difference(first.names)):
                message = f"its columns differ from those of {first.file}: {listed(different)}"
                raise DataError(message, "Give every file the same columns.", file=other.file)
        return [piece for file in self.files for piece in file.pieces(first.names)]

    def shape(self) -> tuple[int, int]:
        return sum(file.rows for file in self.files), len(self.columns)

    def has_more_cells(self, limit: int) -> bool:
        rows, width = self.shape()
        return rows * width > limit

    def loaded(self, inputs: Inputs) -> Inputs:
        if self.name == self.files[0].file:
            return replace(inputs, data=read_file(self.name))
        tables = [block.table for piece in self.pieces for block in piece.blocks(None)]
        return replace(inputs, data=joined(tables, self.name))


def find_files(name: str, *, required: bool) -> Files | None:
    """Return nothing for a file in a format that does not stream, or for no file at all, unless they are required."""
    is_folder = Path(name).is_dir()
    found = _in_folder(name) if is_folder else [name] if Path(name).exists() else _matching(name)
    formats = {file: _format(file) for file in found if len(found) == 1 or Path(file).stat().st_size}
    if is_folder:
        skipped = [file for file, kind in formats.items() if kind != "Parquet" and not TEXT_NAME.search(file)]
        formats = {file: kind for file, kind in formats.items() if file not in skipped}
        if skipped and formats:
            warn(f"{name}: only Parquet, .csv and .tsv files are read, and not {listed(skipped)}.")
    if set(formats.values()) not in ({"Parquet"}, {"text"}):
        if not (required or is_folder or found not in ([], [name])):
            return None
        problem = (
            "must be all Parquet or all CSV, to be read in parts" if formats else "stands for no Parquet or CSV file"
        )
        raise DataError(problem, file=name)
    if unread := {key for file, kind in formats.items() if kind == "text" for key in _constants(file, name)}:
        warn(f"{name}: a folder's name makes a column only above Parquet files, so not for {listed(sorted(unread))}.")
    with held_warnings() as warnings:
        parquet = [ParquetFile.at(file, _constants(file, name)) for file, kind in formats.items() if kind == "Parquet"]
        text = sharing_a_mark([DelimitedFile.at(file) for file, kind in formats.items() if kind == "text"])
    return Files(name, [*parquet, *text], warnings)


def _in_folder(name: str) -> list[str]:
    """Names that start with . or _ are their writers' own records."""
    paths = (path for path in Path(name).rglob("*") if path.is_file())
    return _in_order([str(path) for path in paths if not any(p[0] in "._" for p in path.relative_to(name).parts)])


def _matching(pattern: str) -> list[str]:
    names = glob.glob(pattern, recursive=True)  # noqa: PTH207  (Path.glob takes no absolute pattern)
    return _in_order([name for name in names if Path(name).is_file() and not Path(name).name.startswith("_")])


def _in_order(names: list[str]) -> list[str]:
    """Sort with numbers as numbers, so that part.2 comes before part.10."""
    return sorted(names, key=lambda name: (re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name))


def _format(file: str) -> str:
    if not Path(file).is_file():
        return "a pipe"
    with unpacked(Path(file), file) as (stream, stored):
        found = format_of(stream.read(HEAD_BYTES))
        return found if found == "text" or stream is stored else "packed"


def _constants(file: str, name: str) -> dict[str, str | None]:
    """Return the columns written as folders, as in year=2024, that lie below what was named."""
    named = Path(name).parts
    pairs = (folder.split("=", 1) for folder in Path(file).parts[:-1] if "=" in folder and folder not in named)
    return {unquote(key): None if value == NO_VALUE else unquote(value) for key, value in pairs}
