"""Workbooks, Parquet, Arrow and svmlight files."""

import gzip
import io
import zipfile
from datetime import date

import numpy as np
import openpyxl
import polars as pl
import pytest
import scipy.sparse as sp
from builders import close, homes, regression, same_fit
from sklearn.datasets import dump_svmlight_file

import pensolve
from pensolve import DataError, PensolveWarning
from pensolve.data.sources import read_table

RIDGE = "penalty: ridge(0.1)"
ROWS = [["a", "y"], [1, 3], [2, 5], [4, 9]]
WRITERS = {
    "parquet": lambda table, path: table.to_parquet(path),
    "parquet with an index": lambda table, path: table.rename(index="row {}".format).to_parquet(path),
    "feather": lambda table, path: table.to_feather(path),
    "arrow stream": lambda table, path: pl.from_pandas(table).write_ipc_stream(path),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "xlsx with an index, off the corner": lambda table, path: table.to_excel(path, startrow=2, startcol=1),
}


@pytest.fixture
def book(tmp_path):
    def write(rows=ROWS, edits=(), **others):
        """Each edit replaces bytes in the file's XML, to write what openpyxl will not."""
        workbook, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
        for name, own in {"Sheet": rows, **others}.items():
            sheet = workbook.active if name == "Sheet" else workbook.create_sheet(name)
            for row in own:
                sheet.append(row)
        workbook.save(content := io.BytesIO())
        with zipfile.ZipFile(content) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
            for name in old.namelist():
                part = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
                for before, after in edits:
                    part = part.replace(before, after)
                new.writestr(name, part)
        return str(path)

    return write


def line(path):
    model = pensolve.fit("", path)
    return [model.intercept, *model.coef]


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_table_s_result_from_a_file_or_a_pipe(tmp_path, monkeypatch, kind):
    table, spec = homes().assign(garden=np.arange(60) % 3 == 0), f"{RIDGE}; missing: mean"
    table["age"] *= 1e-12
    table.loc[3, "size"] = table.loc[8, "region"] = None
    WRITERS[kind](table, path := tmp_path / "data.xlsx")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    expected = pensolve.fit(spec, table)
    for model in pensolve.fit(spec, path), pensolve.fit(spec, "-"):
        assert model.feature_names == expected.feature_names
        np.testing.assert_allclose(model.coef, expected.coef, rtol=1e-12)
    close(expected.predict(path), expected.predict(table), 1e-12)


@pytest.mark.parametrize("kind", ["parquet", "feather", "xlsx"])
def test_a_cut_off_file_is_refused(tmp_path, kind):
    WRITERS[kind](homes(), path := tmp_path / "data.xlsx")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(DataError, match="not a valid"):
        pensolve.fit(RIDGE, path)


def test_text_in_parquet_stays_text(tmp_path):
    pl.DataFrame({"a": [1, 2, 4, 3], "y": ["1.0", "2.0", "1.0", "2.0"]}).write_parquet(path := tmp_path / "data")
    assert pensolve.fit(f"loss: logistic; {RIDGE}", path).classes.tolist() == ["1.0", "2.0"]


def test_a_parquet_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("pensolve.data.columnar.ALWAYS_READ", 10**6)
    pl.select(y=pl.repeat(0, 5 * 10**6)).write_parquet(path := tmp_path / "data", row_group_size=10**7)
    with pytest.raises(DataError, match="5,000,000 cells"):
        pensolve.fit(RIDGE, path)


def test_a_sheet_s_title_and_blank_rows_are_skipped_aloud(book):
    with pytest.warns(PensolveWarning) as caught:
        close(line(book([["Report"], [], *ROWS[:2], [], *ROWS[2:]])), [1, 2])
    assert "header is taken from sheet row 3" in str(caught[0].message)
    assert "See sheet row 5." in str(caught[1].message)


def test_one_table_among_notes_is_read_aloud(book):
    with pytest.warns(PensolveWarning, match="the sheet 'Data' is read"):
        close(line(book([["Notes"], ["By", "Ann"]], Data=ROWS)), [1, 2])
    close(line(book(Empty=[])), [1, 2])


def test_of_several_tables_one_must_be_named(book):
    path = book(Later=[["a", "y"], [1, 1], [2, 4]])
    with pytest.raises(DataError, match=r"several sheets \(Sheet, Later\)"):
        line(path)
    close(line(f"{path}#Later"), [-2, 3])
    with pytest.raises(DataError, match="Did you mean 'Later'"):
        line(f"{path}#Latter")


def test_a_formula_counts_as_its_stored_result(book):
    rows = [*ROWS, ["=A2-1", 1]]
    computed = [(b"<v></v>", b"<v>0</v>"), (b'fullCalcOnLoad="1"', b"")]
    assert read_table(book(rows, computed)).vector(0).tolist() == [1, 2, 4, 0]
    for edits in (), computed[:1]:
        with pytest.raises(DataError, match="the formula in cell A5 has no stored result"):
            line(book(rows, edits))


def test_an_error_cell_is_not_taken_for_a_missing_one(book):
    with pytest.raises(DataError, match="row 4, column 'a': '#DIV/0!'"):
        pensolve.fit("missing: drop", book([*ROWS, ["#DIV/0!", 1]]))


def test_a_sheet_s_dates_are_not_taken_for_numbers(book):
    path = book([["day", "y"], *([date(2024, 1, day), day % 3] for day in range(1, 9))])
    with pytest.raises(DataError, match="dates, such as '2024-01-01'"):
        line(path)


def test_numbers_stored_as_text_leave_true_numbers_alone(book):
    assert read_table(book([["a", "y"], ["2,5", 1], [1.234, 2]])).vector(0).tolist() == [2.5, 1.234]


def test_rows_beyond_a_sheet_s_stated_range_are_read(book):
    assert read_table(book(edits=[(b'ref="A1:B4"', b'ref="A1:B2"')])).vector(0).tolist() == [1, 2, 4]


@pytest.mark.parametrize(
    ("rows", "says"),
    [
        (b" " * 2**26, "unpack to over"),
        (b'<row r="999999999999"><c><v>1</v></c></row>', "too many empty cells"),
        (b'<row><c r="XFD5"><v>1</v></c></row>' * 1000, "too many empty cells"),
    ],
    ids=["packed", "far down", "far right"],
)
def test_a_workbook_bomb_is_refused(book, rows, says):
    with pytest.raises(DataError, match=says):
        line(book(edits=[(b"</sheetData>", rows + b"</sheetData>")]))


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_svmlight_is_fitted_sparse_under_its_own_indices(tmp_path, first, pack):
    X, y = regression()
    X[np.abs(X) < 1], X[0] = 0, 0
    dump_svmlight_file(X, y, content := io.BytesIO(), zero_based=not first, comment="a, b", query_id=np.arange(60))
    (path := tmp_path / "data").write_bytes(pack(content.getvalue()))
    model = pensolve.fit(RIDGE, path)
    assert sp.issparse(read_table(str(path)).numbers(np.arange(1, 7)))
    assert model.feature_names == [f"x{first + column}" for column in range(6)]
    same_fit(model, pensolve.fit(RIDGE, X, y))
    close(model.predict(path), model.intercept + X @ model.coef)


def test_an_index_that_new_svmlight_rows_lack_is_zero(tmp_path):
    (path := tmp_path / "data").write_text("+1 1:1 3:2\n-1 2:1\n+1 3:1 # a note\n-1 1:2\n")
    model = pensolve.fit(f"loss: logistic; {RIDGE}", path)
    assert model.classes.tolist() == [-1, 1]
    path.write_text("0 2:5\n")
    close(model.predict(path, type="link"), [model.intercept + 5 * model.coef[1]])
    with pytest.warns(PensolveWarning, match="no index 0"):
        pensolve.fit(RIDGE, *regression()).predict(path)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("1 2", "'2' is not index:value"),
        ("1 2:x", "'2:x' is not index:value"),
        ("1,2 2:1", "'1,2' is not one number"),
        ("1 2:1 2:3", "'2:3' repeats an index"),
        ("1 9999999999:1", "'9999999999:1' has an index over"),
    ],
)
def test_a_bad_svmlight_line_is_named(tmp_path, text, says):
    (path := tmp_path / "data").write_text(f"1 1:2\n\n{text}\n")
    with pytest.raises(DataError, match=f"line 3: {says}"):
        pensolve.fit(RIDGE, path)
