"""CSV and TSV files, as spreadsheets, R, pandas and people save them."""

import csv
import gzip
import io
import unicodedata

import numpy as np
import pandas as pd
import pytest
from builders import close, same_fit

import pensolve
from pensolve import DataError, PensolveWarning
from pensolve.data.dialect import HEAD_BYTES, read_layout
from pensolve.data.sources import read_table

RIDGE = "penalty: ridge(0.1)"
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "größe": RNG.normal(size=24).round(2),
        "income": RNG.uniform(900, 9000, 24).round(1),
        "region": ["Zürich", "north, side", "a; b"] * 8,
        "smoker": RNG.random(24) < 0.5,
        "y": RNG.normal(size=24).round(3),
    }
)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
# So many rows that what follows them is beyond the part from which the layout is found.
MANY = HEAD_BYTES // 3


def saved(**options):
    return TABLE.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def grouped(thousands, decimal, separator):
    income = [f"{value:,}".translate({ord(","): thousands, ord("."): decimal}) for value in TABLE.income]
    return TABLE.assign(income=income).to_csv(index=False, sep=separator, decimal=decimal)


def write_table(**options):
    """As R does, with no name for the row names."""
    labelled = TABLE.set_axis([str(row) for row in range(1, 25)])
    return labelled.to_csv(index_label=False, quoting=csv.QUOTE_NONNUMERIC, **options)


@pytest.fixture
def file(tmp_path):
    def write(content, name="data.csv"):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def cells(path, column=0):
    return read_table(str(path)).vector(column).tolist()


def assert_reads_as_the_table(path):
    model, expected = pensolve.fit(RIDGE, path), pensolve.fit(RIDGE, TABLE)
    assert model.feature_names == expected.feature_names
    same_fit(model, expected, 1e-13)
    close(expected.predict(path), expected.predict(TABLE), 1e-13)


FORMS = {
    "tabs": saved(sep="\t"),
    "bars": saved(sep="|"),
    "semicolons": saved(sep=";"),
    "decimal commas": saved(sep=";", decimal=","),
    "tabs and decimal commas": saved(sep="\t", decimal=","),
    "quoted decimal commas": saved(decimal=","),
    "thousands commas": grouped(",", ".", ","),
    "thousands points": grouped(".", ",", ";"),
    "thousands spaces": grouped("\u00a0", ",", ";"),
    "thousands apostrophes": grouped("'", ".", ";"),
    "exponents": saved(float_format="%.6E"),
    "typographic minus": CLEAN.replace("-", "−"),
    "sep line": "sep=;\r\n" + saved(sep=";"),
    "quoted sep line": '"sep=|"\n' + saved(sep="|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "byte-order mark and quotes": saved(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "UTF-16": saved(sep="\t", lineterminator="\r\n").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "CRLF": saved(lineterminator="\r\n"),
    "CR": saved(lineterminator="\r"),
    "CRCRLF": saved(lineterminator="\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "single quotes": saved(quoting=csv.QUOTE_NONNUMERIC, quotechar="'"),
    "spaces after separators": saved(quoting=csv.QUOTE_NONNUMERIC, sep="|").replace("|", ", "),
    "spaces around cells": saved(sep="\t").replace("\t", " \t "),
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n\n", 3).replace("\n", "\n  \n", 1) + "\n\n",
    "closing blank lines": saved(lineterminator="\r\n") + "\r\n\r\n",
    "closing rows of separators": CLEAN + ",,,,\n,,,,\n",
    "trailing separators": saved().replace("\n", ",\n"),
    "trailing separators on rows": saved().replace("\n", ",\n").replace(",\n", "\n", 1),
    "trailing separator on the header": CLEAN.replace("\n", ",\n", 1),
    "empty margin": "".join(f",{line}\n" for line in saved(index=True).splitlines()),
    "capital truths": CLEAN.replace("True", "TRUE").replace("False", "FALSE"),
    "pandas index": saved(index=True),
    "write.table": write_table(sep=" "),
    "write.table with tabs": write_table(sep="\t"),
    "write.table without quotes": saved(sep="\t", index=True, index_label=False),
    "gzip": gzip.compress(saved(sep=";", decimal=",").encode("cp1252")),
}
TITLES = {
    "title": "Survey of 2024\n" + CLEAN,
    "title with a comma and a quote": 'Survey, 12" plots\n\n' + CLEAN,
    "padded title": "Survey;;;;\n;;;;\n" + saved(sep=";", decimal=","),
    "export details": "Exported by,Ann,,,\nRows,24,,,\n\n" + CLEAN,
    "comments": "# made by a script\n# seed: 1, 2\n" + saved(sep="\t"),
    "group names": "Body,,Other,,\n" + CLEAN,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_reads_the_same_however_it_was_saved(file, form):
    assert_reads_as_the_table(file(FORMS[form]))


@pytest.mark.parametrize("form", TITLES)
def test_lines_above_the_header_are_skipped_aloud(file, form):
    with pytest.warns(PensolveWarning, match="the header is taken from line [234], skipping"):
        assert_reads_as_the_table(file(TITLES[form]))


@pytest.mark.parametrize("name", ["data[1].csv", "DATA.CSV", "data #2.txt", "données"])
def test_a_file_s_name_does_not_matter(file, name):
    assert_reads_as_the_table(file(CLEAN, name))


@pytest.mark.parametrize("form", ["decimal commas", "UTF-16", "gzip"])
def test_standard_input_is_read_like_a_file(file, monkeypatch, form):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(file(FORMS[form]).read_bytes())))
    same_fit(pensolve.fit(RIDGE, "-"), pensolve.fit(RIDGE, TABLE), 1e-13)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("x\n1,5\n2,25\n3\n", [1.5, 2.25, 3]),
        ("x\n1.234\n", [1.234]),
        ("x,y\n1.234,1\n", [1.234]),
        ("x;y\n1,234;0,5\n", [1.234]),
        ("x;y\n1.234;0.5\n", [1.234]),
        ("x;y\n1.234;1\n1.234.567;2\n", [1234, 1234567]),
        ("x;y\n1,2340;1\n5,678;2\n", [1.234, 5.678]),
        ("body mass\n1\n2\n", [1, 2]),
        ("x^2,y\n1,2\n3,4\n", [1, 3]),
        ("x^\n1\n3\n", [1, 3]),
        ("^a$,*\n1,2\n3,4\n", [1, 3]),
        ("400,402,404\n0.5,0.25,0.75\n", [0.5]),
        ('"two\nlines",y\n7,1\n', [7]),
        ('x,size\n1,5" pipe\n2,6" pipe\n3,none\n', [1, 2, 3]),
        ('x,note\n1,"two\nlines"\n2,"a ""b"""\n3,\n', [1, 2, 3]),
        ("x,y\n1,\nNA,NA\n3,4\n", [1, np.nan, 3]),
    ],
)
def test_awkward_cells_have_their_values(file, content, values):
    np.testing.assert_array_equal(cells(file(content)), values)


@pytest.mark.parametrize("content", ['x,y\n"1,234",0.5\n7,1\n', "x;y\n1.234;0,5\n7;1\n"])
def test_thousands_that_only_other_columns_show_are_read_aloud(file, content):
    with pytest.warns(PensolveWarning, match="is read as 1234"):
        assert cells(file(content)) == [1234, 7]


@pytest.mark.parametrize("content", ['x,y\n7,1\n"1,234",5\n', "x;y\n7;1\n1.234;5\n", "x;y\n7;1\n1,234;5\n"])
def test_a_number_with_two_meanings_is_refused(file, content):
    with pytest.raises(DataError, match=r"could be 1234 or 1\.234") as caught:
        pensolve.fit(RIDGE, file(content))
    assert (caught.value.row, caught.value.column) == (2, "x")


@pytest.mark.parametrize(
    ("start", "end", "value"),
    [("1;2\n", "3,5;2\n", 3.5), ("1;2\n", "3.5;2\n", 3.5), ("1,5;2\n", "1.234,5;2\n", 1234.5), ("1;2\n", " 4 ;2\n", 4)],
)
def test_a_late_cell_is_read_like_an_early_one(file, start, end, value):
    assert cells(file(f"x;y\n{start * MANY}{end}"))[-1] == value


@pytest.mark.parametrize(
    ("end", "says"),
    [
        ("3.5;2\n", f"row {MANY + 1}, column 'x': '3.5' is not a number where the decimal mark is a comma"),
        ("none;2\n", f"row {MANY + 1}, column 'x': 'none' is not a number"),
        ("3\n", f"line {MANY + 2} has 1 cell, but the header has 2"),
        ("3;4;5\n", f"line {MANY + 2} has 3 cells"),
        ('3;"4\n5;6\n', f"line {MANY + 2} cannot be read"),
    ],
)
def test_a_late_fault_is_placed(file, end, says):
    with pytest.raises(DataError, match=says):
        pensolve.fit(RIDGE, file("x;y\n" + "1,5;2\n" * MANY + end))


def test_a_late_accent_in_windows_text_is_read(file):
    path = file(("g,y\n" + "a,1\n" * MANY + "é,2\n").encode("cp1252"))
    assert read_table(str(path)).labels(0).levels == ("a", "é")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_layout_comes_from_the_first_part_alone(encoding):
    stream = io.BytesIO(("Title\n\nx;g;y\n" + "1,5;é;2\n" * 10 * MANY).encode(encoding))
    with pytest.warns(PensolveWarning, match="Title"):
        layout = read_layout(stream, "data.csv")
    assert (layout.separator, layout.decimal, layout.lines_before_header, layout.lines_before_rows) == (";", ",", 2, 3)
    assert (layout.names, layout.numeric) == (("x", "g", "y"), ("x", "y"))
    assert stream.tell() < 2 * HEAD_BYTES


def test_a_header_longer_than_the_first_part_is_read(file):
    X = np.arange(3.0 * MANY).reshape(3, -1)
    table = read_table(str(file(pd.DataFrame(X).add_prefix("gene_").to_csv(index=False))))
    assert np.array_equal(table.numbers(np.arange(MANY)), X)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("a, a ,y\n1,2,3\n", "2 columns have this name, in line 1 at positions 1, 2"),
        ("a,b,y\n1,2\n3,4\n", "line 2 has 2 cells"),
        ("a,y\n7,5,3\n2,5,4\n", "line 2 has 3 cells"),
        ("a,b,y\n1,2,3\n4,5,6\n7,8,9\nSource: a survey\n", "line 5 has 1 cell.*Source"),
        ('a,b,y\n1,"x,y",\n2,3\n4,5,6\n', "line 3 has 2 cells"),
        ('y,note\n1,"open\n2,b\n3,c\n', "line 2 cannot be read"),
        ('y,note\n1,a\n2,"b\n3,c\n""', "line 3 cannot be read"),
        ('a,y\n1,2\n3,4\n"', "line 4 cannot be read"),
        ("59,2,32.1\n48,1,21.6\n", "no header"),
        ("a,y\nkg,cm\n1,2\n3,4\n", "row 1, column 'a': 'kg' is not a number"),
        ("g,y\na,1\na,2\n#N/A,3\nb,4\nb,5\nb,6\n", "row 3, column 'g': '#N/A' is a spreadsheet's error"),
        ("a,y\n(5),1\n(6),2\n(5),3\n(5),4\n", "'\\(5\\)' is not a number"),
        ("a,y\n1,2\n".encode("utf-16-le"), "is not text"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "xls workbook"),
        (gzip.compress(CLEAN.encode())[:-20], "damaged gzip"),
        (",,\n,,\n", "is empty"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_doubtful_file_is_refused_with_the_cause(file, content, says):
    with pytest.raises(DataError, match=says):
        pensolve.fit(RIDGE, file(content))


@pytest.mark.parametrize(
    ("piece", "copies", "says"),
    [(b"1,2\n", 40, "unpack to over 32 MB"), (b",", 2, "over 1,048,576 columns"), (b"\n", 2, "hold nothing")],
)
def test_a_gzip_bomb_is_refused(file, piece, copies, says):
    start, filling, end = map(gzip.compress, (b"a,y\n1,2\n", piece * 2**20, b"3,4\n"))
    with pytest.raises(DataError, match=says):
        pensolve.fit(RIDGE, file(start + filling * copies + end))


def test_blank_lines_under_a_wide_header_are_not_padded(file):
    header, row = ",".join(f"c{at}" for at in range(5000)), ",".join("1" * 5000)
    assert cells(file(f"{header}\n{row}\n" + "\n" * 500_000 + row)) == [1, 1]


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%d/%m/%Y", "%d.%m.%y", "%d %b %Y", "%b %d, %Y", "%Y-%m-%dT%H:%M"])
def test_dates_do_not_become_a_feature_in_silence(file, pattern):
    days = pd.date_range("2024-01-20", periods=24).strftime(pattern)
    path = file(TABLE.assign(day=days).to_csv(index=False))
    with pytest.raises(DataError, match="column 'day': it holds dates"):
        pensolve.fit(RIDGE, path)
    same_fit(pensolve.fit(f"{RIDGE}; features: all except day", path), pensolve.fit(RIDGE, TABLE), 1e-13)
    path = file(TABLE.assign(day=np.resize(days[:2], 24)).to_csv(index=False))
    with pytest.warns(PensolveWarning, match="'day' holds dates"):
        same_fit(pensolve.fit(RIDGE, path), pensolve.fit(f"{RIDGE}; categorical: day", path), 0)


def test_codes_keep_their_spelling_after_rows_are_dropped(file):
    path = file("id,y\n007,1\n7,\n9007199254740993,3\n9007199254740992,4\n2.0,5\n2,6\n")
    model = pensolve.fit(f"{RIDGE}; categorical: id; missing: drop", path)
    assert model.feature_names == ["id=2", "id=007", "id=9007199254740992", "id=9007199254740993"]
    assert read_table(str(path)).as_written(0).to_list()[:2] == ["007", "7"]


def test_proportions_and_codes_may_have_decimal_commas(file):
    table, spec = TABLE.assign(y=np.linspace(0, 1, 24), dose=[0.5, 10, 2.5] * 8), "loss: logistic; categorical: dose"
    model = pensolve.fit(f"{RIDGE}; {spec}", file(table.to_csv(index=False, sep=";", decimal=",")))
    assert model.feature_names[-3:] == ["dose=0.5", "dose=2.5", "dose=10"]
    same_fit(model, pensolve.fit(f"{RIDGE}; {spec}", table), 1e-12)


def test_an_unnamed_column_and_a_row_of_totals_draw_warnings(file):
    with pytest.warns(PensolveWarning, match="no name"):
        assert pensolve.fit(RIDGE, file("a,,y\n1,2,3\n4,6,5\n")).feature_names == ["a", "Unnamed: 1"]
    with pytest.warns(PensolveWarning, match="'Total', looks like a summary"):
        assert pensolve.fit(RIDGE, file(",a,y\nAnn,1,2\nBo,3,5\nTotal,9,1\n")).training.rows == 3


@pytest.mark.parametrize(
    "text",
    [
        ",a,y\nAnn,1,2\nBo,3,5\nCy,4,4\nTotal,8,11\n",
        ",a,y\nAnn,1,2\nBo,3,5\nCy,4,4\nTotal,,11\n",
        ";a;y\nAnn;1;2\nBo;3;5\nCy;4;4\nMean:;2,67;3,67\n",
    ],
)
def test_a_row_that_holds_the_sums_or_means_of_the_others_is_skipped(file, text):
    with pytest.warns(PensolveWarning, match="sums or means of the others, and is skipped"):
        model = pensolve.fit(RIDGE, file(text))
    assert model.coef.tolist() == pensolve.fit(RIDGE, {"a": [1, 3, 4], "y": [2, 5, 4]}).coef.tolist()


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_spec_file_reads_the_same_however_it_was_saved(file, encoding, line_end):
    spec = "# ½ of it\nfeatures: größe, “income”\npenalty: ridge(0.1)\n"
    model = pensolve.fit(file(spec.replace("\n", line_end).encode(encoding), "model.pen"), TABLE)
    assert model.feature_names == ["größe", "income"]
    same_fit(model, pensolve.fit(spec, TABLE), 0)


def test_an_empty_spec_file_is_not_taken_for_least_squares(file):
    with pytest.raises(pensolve.SpecError, match="is empty"):
        pensolve.fit(file("", "model.pen"), TABLE)


def test_short_text_that_is_valid_utf_8_is_read_as_that(file):
    assert read_table(str(file("½,y\n1,2.5\n"))).names == ["½", "y"]


def test_a_decimal_comma_that_passes_for_row_labels_draws_a_warning(file):
    with pytest.warns(PensolveWarning, match="one cell more than the header"):
        assert read_table(str(file("id,y\n1,2,5\n2,3,5\n"))).names == ["", "id", "y"]


# R's write.table, for a data frame that was sorted: with dec = ",", and with quote = FALSE.
FROM_R = {
    "decimal commas": """"size" "kind" "new" "y"
"3" 1,5 "a \\"b\\"" TRUE 1e+05
"1" 2,25 "c" FALSE 2,5
"6" NA "c" TRUE 3
"2" 4,5 "a \\"b\\"" FALSE 7,5
"5" 3,5 "c" TRUE 1,5
"4" 0,5 "c" FALSE 4
""",
    "no quotes": """size kind new y
3 1.5 a"b" TRUE 1e+05
1 2.25 c FALSE 2.5
6 NA c TRUE 3
2 4.5 a"b" FALSE 7.5
5 3.5 c TRUE 1.5
4 0.5 c FALSE 4
""",
}


@pytest.mark.parametrize("wrap", [str, pensolve.scan])
@pytest.mark.parametrize("form", FROM_R)
def test_what_write_table_gives_is_the_data_frame(form, wrap, tmp_path):
    (file := tmp_path / "data.txt").write_text(FROM_R[form])
    odd, spec = 'a"b"' if form == "no quotes" else 'a "b"', "penalty: ridge(1); missing: drop"
    frame = {
        "size": [1.5, 2.25, np.nan, 4.5, 3.5, 0.5],
        "kind": [odd, "c", "c", odd, "c", "c"],
        "new": [1, 0] * 3,
        "y": [1e5, 2.5, 3, 7.5, 1.5, 4],
    }
    model, expected = pensolve.fit(spec, wrap(file)), pensolve.fit(spec, frame)
    assert model.feature_names == expected.feature_names
    same_fit(model, expected)
