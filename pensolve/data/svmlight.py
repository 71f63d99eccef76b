"""Read a svmlight (LIBSVM) file into a sparse table: its label is y, and index 7 is the column x7."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
import scipy.sparse as sp

from pensolve.data.array_table import ArrayTable
from pensolve.data.dialect import decoded
from pensolve.errors import DataError, warn

LABEL = rb"\s*[-+.0-9][-+.,0-9eE]*(\s+qid:\d+)?"
ONLY_LABEL, LABEL_AND_PAIR = re.compile(LABEL + rb"\s*$"), re.compile(LABEL + rb"\s+\d+:[^\s:,;]+(\s|$)")
FEATURE = re.compile(r"x(0|[1-9][0-9]*)")
# Every index up to the largest becomes a column. A file may have this many, or one for each of its bytes.
ALWAYS_INDEXED = 2**22


class SvmlightTable(ArrayTable):
    def covering(self, names: Sequence[str]) -> "SvmlightTable":
        """A file does not mention the columns that are 0 in all its rows."""
        present = set(self.names)
        absent = [name for name in names if name not in present and FEATURE.fullmatch(name)]
        if "x0" in absent:
            warn(f"{self.file}: the model's indices start at 0, but this file has no index 0. Check that its own do.")
        matrix = sp.hstack([self.matrix, sp.csc_array((len(self.rows), len(absent)))], format="csc")
        return SvmlightTable(matrix, [*self.names, *absent], self.rows, self.file)


def is_svmlight(head: bytes) -> bool:
    """Whether the first line that holds more than a label goes on with index:value."""
    lines = (line.partition(b"#")[0] for line in head.splitlines())
    return bool(
        LABEL_AND_PAIR.match(next((line for line in lines if line.strip() and not ONLY_LABEL.match(line)), b""))
    )


def read_svmlight(content: bytes, file: str) -> SvmlightTable:
    words = pl.col("text").str.replace("#.*", "").str.replace(r"\sqid:[0-9]+", "").str.extract_all(r"\S+")
    lines = pl.DataFrame({"text": decoded(content, file)[0].split("\n")}).with_row_index("line", 1)
    lines = lines.select("line", word=words).filter(pl.col("word").list.len() > 0).with_row_index("row")
    labels = lines.with_columns(pl.col("word").list.first()).with_columns(y=pl.col("word").cast(float, strict=False))
    _refuse(labels.filter(pl.col("y").is_null()), "is not one number, as a label must be", file)

    parts = pl.col("word").str.splitn(":", 2).struct
    pairs = lines.with_columns(pl.col("word").list.slice(1)).filter(pl.col("word").list.len() > 0).explode("word")
    pairs = pairs.with_columns(index=parts[0].cast(int, strict=False), value=parts[1].cast(float, strict=False))
    index = pl.col("index")
    _refuse(pairs.filter(index.is_null() | (index < 0) | pl.col("value").is_null()), "is not index:value", file)
    most = max(ALWAYS_INDEXED, len(content))
    _refuse(pairs.filter(index > most), f"has an index over {most:,}, the limit for a file of this size", file)

    indices = pairs["index"].to_numpy()
    first, last = min(int(indices.min()), 1), int(indices.max())
    rows = np.append(np.arange(len(lines)), pairs["row"].to_numpy())
    columns = np.append(np.zeros(len(lines), np.int64), indices - first + 1)
    matrix = sp.csc_array((np.append(labels["y"].to_numpy(), pairs["value"].to_numpy()), (rows, columns)))
    if matrix.nnz < len(rows):
        _refuse(pairs.filter(~pl.struct("row", "index").is_first_distinct()), "repeats an index", file)
    return SvmlightTable(matrix, ["y", *(f"x{index}" for index in range(first, last + 1))], file=file)


def _refuse(words: pl.DataFrame, problem: str, file: str) -> None:
    if len(words):
        advice = "A svmlight line is a label and then pairs, as in '1 3:0.5 7:2'."
        raise DataError(f"line {words['line'][0]}: {words['word'][0]!r} {problem}", advice, file=file)
