import csv
import io
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from pensolve import DataError, PensolveWarning
from pensolve.results.table_files import write_table

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t7", "\r7", " =1", "-inf", "=\n1"]
HARMLESS = ["007", "-3", "+1.5e-3", "-0,5", "-", "a=b", "<script>", "[red]", "$x$", 'say "a,b"', "two\nlines", "é"]


def rows_of(file):
    with file.open(encoding="utf-8", newline="") as stream:
        return list(csv.reader(stream))


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_csv_guards_only_formulas_with_one_warning_for_all_blocks(tmp_path, kind):
    block = pl.DataFrame({"=a": pl.Series([*FORMULAS, *HARMLESS, None], dtype=kind), "'=a": -0.5})
    with pytest.warns(PensolveWarning, match="formula") as warned:
        write_table([block, block], file := tmp_path / "out.csv")
    cells = [*(f"'{text}" for text in FORMULAS), *HARMLESS, ""]
    assert rows_of(file) == [["'=a", "'=a"], *([cell, "-0.5"] for cell in cells * 2)]
    assert len(warned) == 1


def test_parquet_is_exact_and_keeps_the_blocks_in_order(tmp_path):
    table = pl.DataFrame({"=a": FORMULAS + HARMLESS}).with_row_index().with_columns(third=pl.col("index") / 3)
    (folder := tmp_path / "a=[1]*").mkdir()
    write_table(table.iter_slices(1), file := folder / "out.parquet")
    assert_frame_equal(pl.read_parquet(file.read_bytes()), table, check_exact=True)
    assert list(folder.iterdir()) == [file]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_in_a_later_block_leaves_the_old_file_and_no_other(tmp_path, name):
    def blocks():
        yield pl.DataFrame({"a": [1.0]})
        raise DataError("bad row")

    (file := tmp_path / name).write_text("old")
    with pytest.raises(DataError, match="bad row"):
        write_table(blocks(), file)
    assert [found.read_text() for found in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("values", "rows"), [([1.5, None, 2.5], [["1.5"], [""], ["2.5"]]), ([], [])])
def test_a_lone_column_has_its_header_and_a_line_for_every_row(tmp_path, values, rows):
    write_table([pl.DataFrame({"a": values}, {"a": pl.Float64})], file := tmp_path / "out.csv")
    assert rows_of(file) == [["a"], *rows]


def test_control_characters_cannot_command_a_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stdout", terminal := io.StringIO())
    terminal.isatty = lambda: True
    write_table([pl.DataFrame({"\x1b[31m": ["\x1b[2J", "[red]"]})], None)
    assert terminal.getvalue() == "\\x1b[31m\n\\x1b[2J\n[red]\n"


def test_a_column_that_csv_cannot_hold_is_named(tmp_path):
    with pytest.raises(DataError, match=r"(?s)column 'tags'.*\.parquet"):
        write_table([pl.DataFrame({"tags": [["a"]]})], tmp_path / "out.csv")
