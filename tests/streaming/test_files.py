"""Files, folders and patterns read the same in blocks as whole, and their faults keep their places."""

import gzip
import subprocess
import sys

import polars as pl
import pytest
from builders import close, same_fit
from parts import agree, cut, spec_for, write_parts

import pensolve
from pensolve import DataError, PensolveWarning
from pensolve.streaming import opening
from pensolve.streaming.delimited import DelimitedFile

RIDGE = spec_for("amount", "penalty: ridge(0.1)")
TUNED = spec_for("amount", "penalty: ridge(λ); λ = [1, 0.1]")


def spoiled(table, column, row, value):
    return table.with_columns(pl.when(pl.int_range(pl.len()) == row - 1).then(value).otherwise(column).alias(column))


def noted(table, note):
    return table.with_columns(note=pl.when(pl.int_range(pl.len()) % 3 == 0).then(pl.lit(note)).otherwise(pl.lit("é")))


SAVED = {
    "semicolons and decimal commas": lambda table: table.write_csv(separator=";", decimal_comma=True).encode(),
    "gzipped tabs": lambda table: gzip.compress(table.write_csv(separator="\t").encode()),
    "UTF-16": lambda table: table.write_csv(line_terminator="\r\n").encode("utf_16"),
    "a byte-order mark and no last line end": lambda table: table.write_csv().rstrip().encode("utf_8_sig"),
    "Windows-1252": lambda table: noted(table, "ü").write_csv().encode("cp1252"),
    "bare carriage returns": lambda table: table.write_csv(line_terminator="\r").encode(),
    "cells of several lines": lambda table: noted(table, 'a\n"b",\n' * 30).write_csv().encode(),
    "lone quotes": lambda table: noted(table, '5" nail').write_csv(quote_style="never").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_messy_csv_reads_as_a_small_one_does(form, table, tmp_path, small_blocks):
    (file := tmp_path / "data.csv").write_bytes(SAVED[form](table))
    agree(TUNED, file, table)


@pytest.mark.filterwarnings("ignore:.*is read as")
@pytest.mark.parametrize("files", [1, 2])
@pytest.mark.parametrize(
    ("separator", "early", "late", "values"),
    [
        (";", "7", "2,5", (7, 2.5)),
        (";", "1,234", "2,5", (1.234, 2.5)),
        (";", "1.234", "2,5", (1234, 2.5)),
        (";", "1.234", "2.5", (1.234, 2.5)),
        ("\t", "1.234", "2,5", (1234, 2.5)),
        ("\t", "1,234", "2.5", (1234, 2.5)),
        (",", '"1,234"', '"2,5"', (1.234, 2.5)),
    ],
)
def test_a_decimal_mark_that_shows_late_holds_for_all_the_rows(
    files, separator, early, late, values, tmp_path, small_blocks
):
    rows = [(early, "3", at % 7) for at in range(900)] + [("4", late, at % 5) for at in range(30)] + [(1, 1, 1)]
    for number, part in enumerate([rows] if files == 1 else [rows[:900], rows[900:]]):
        lines = (separator.join(map(str, row)) for row in [("a", "b", "y"), *part])
        (tmp_path / f"{number}.csv").write_text("\n".join(lines))
    numbers = [[dict(zip((early, late), values, strict=True)).get(cell, cell) for cell in row] for row in rows]
    clean = pl.DataFrame([list(map(float, row)) for row in numbers], ["a", "b", "y"], orient="row")
    data, spec = tmp_path / "0.csv" if files == 1 else tmp_path, "features: all; penalty: ridge(0.1)"
    _, expected = agree(spec, data, clean)
    same_fit(pensolve.fit(spec, data), expected)


def test_a_file_has_one_decimal_mark_however_it_is_cut(tmp_path, small_blocks):
    cells = ["7"] * 1500 + ["2,5"] * 300 + ["7"] * 1500 + ["2.5"] * 100
    (file := tmp_path / "data.csv").write_text("a;y\n" + "".join(f"{cell};{at % 7}\n" for at, cell in enumerate(cells)))
    for data in file, pensolve.scan(file):
        with pytest.raises(DataError, match=r"row 3301.*decimal mark is a comma"):
            pensolve.fit("", data)


def test_whole_numbers_are_not_searched_for_a_decimal_mark(tmp_path, spy):
    (file := tmp_path / "data.csv").write_text(
        '"a","b","y"\n' + "".join(f'{at % 3},"k{at % 2}",{at}\n' for at in range(9))
    )
    tests = spy(DelimitedFile, "_may_hold_mark")
    pensolve.fit("", pensolve.scan(file))
    assert tests and not any(found for _, found in tests)


def test_a_title_and_blank_rows_are_warned_of_once(table, tmp_path, small_blocks):
    lines = table.write_csv().splitlines()
    lines[300:300] = ["," * (table.width - 1)]
    (file := tmp_path / "data.csv").write_text("\n".join(["Claims", *lines]))
    with pytest.warns(PensolveWarning) as caught:
        streamed = pensolve.fit(TUNED, pensolve.scan(file))
    title, blank = (str(warning.message) for warning in caught)
    assert "header is taken from line 2" in title and "See line 302." in blank
    close(streamed.cv.scores, pensolve.fit(TUNED, table).cv.scores, 1e-6)


@pytest.mark.parametrize("change", [lambda line: line.rpartition(",")[0], lambda line: line + ",1"])
def test_a_ragged_row_is_refused_with_its_line(change, table, tmp_path, small_blocks):
    lines = table.write_csv().splitlines()
    lines[555] = change(lines[555])
    (file := tmp_path / "data.csv").write_text("\n".join(lines))
    with pytest.raises(DataError, match=r"line 556 has 1[24] cells, but the header has 13"):
        pensolve.fit(RIDGE, pensolve.scan(file))


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize(
    ("kind", "column", "value", "problem"),
    [
        ("parquet", "b", None, "the value is missing"),
        ("parquet", "a", float("inf"), "not a finite number"),
        ("parquet", "region", None, "the value is missing"),
        ("parquet", "w", -1.0, "negative"),
        ("csv", "amount", None, "the value is missing"),
        ("csv", "b", pl.lit("oops"), "'oops' is not a number"),
    ],
)
def test_a_bad_cell_is_reported_with_its_file_and_row(
    streams, kind, column, value, problem, table, tmp_path, small_blocks
):
    folder = write_parts(spoiled(table, column, 401, value), tmp_path, kind)
    with pytest.raises(DataError, match=problem) as caught:
        pensolve.fit(TUNED, pensolve.scan(folder) if streams else folder)
    assert (caught.value.file, caught.value.row, caught.value.column) == (str(folder / f"part.10.{kind}"), 271, column)


@pytest.mark.parametrize(
    ("lines", "change"),
    [
        ("loss: logistic", {"y": pl.lit("no")}),
        ("loss: logistic", {"y": pl.col("region")}),
        ("loss: poisson", {"y": 0}),
        ("loss: gamma", {"y": pl.col("claims")}),
        ("", {"y": 1, "w": 0}),
        ("", {"y": 1, "a": 1e-200}),
        ("missing: mean", {"y": 1, "a": pl.lit(None, pl.Float64)}),
        ("", {"y": 1, "region": pl.int_range(pl.len()).cast(pl.String) + "th"}),
        ("penalty: lasso(λ); tune: cv(folds=third, by=home)", {"y": 1}),
        ("penalty: lasso(λ); tune: rolling(time=home)", {"y": 1}),
        ("penalty: lasso(λ); tune: cv(by=third, k=4)", {"y": 1}),
    ],
)
def test_errors_are_those_of_the_same_file_in_memory(lines, change, table, tmp_path, small_blocks):
    table.with_columns(**change).write_parquet(file := tmp_path / "data.parquet")
    with pytest.raises(pensolve.PensolveError) as loaded:
        pensolve.fit(spec_for("y", lines), file)
    with pytest.raises(type(loaded.value)) as streamed:
        pensolve.fit(spec_for("y", lines), pensolve.scan(file))
    assert str(streamed.value).removeprefix(f"{file}: ") == str(loaded.value).removeprefix(f"{file}: ")


def test_a_row_number_is_warned_of(table, tmp_path):
    folder = write_parts(table.select("a", y="amount").with_row_index("id"), tmp_path)
    with pytest.warns(PensolveWarning, match="'id' looks like a row number"):
        pensolve.fit("", pensolve.scan(folder))


def test_levels_keep_the_order_that_all_the_rows_give(table, tmp_path, small_blocks):
    position = pl.int_range(pl.len())
    coded = table.with_columns(
        pl.col("region").cast(pl.Enum(["west", "island", "east", "north"])),
        late=pl.when(position > 500).then("lapsed"),
        code=(12 - position // 100 * 2),
    )
    spec = "response: amount; features: region, late, code; categorical: code; missing: mean; penalty: ridge(0.1)"
    streamed, _ = agree(spec, write_parts(coded, tmp_path), coded)
    assert streamed.feature_names[:2] == ["region=west", "region=island"]


def test_a_code_is_one_level_in_blocks_with_and_without_words(table, tmp_path, small_blocks):
    position = pl.int_range(pl.len())
    coded = table.with_columns(region=pl.when(position > 550).then("region").otherwise(pl.col("third") * 1.0))
    coded = pl.concat([coded, coded.head(9)])
    coded.write_csv(file := tmp_path / "data.csv")
    agree(f"{RIDGE}; categorical: region", file, file)


def test_small_data_is_loaded_and_large_data_streams(table, folder, monkeypatch, passes):
    one = next(folder.glob("part.10.*"))
    kinds = [folder, f"{folder}/part.*.parquet", table.lazy(), one]
    loaded = [pensolve.fit(TUNED, data) for data in kinds]
    assert not passes and all(model.cv.folds is not None for model in loaded)
    same_fit(loaded[0], pensolve.fit(TUNED, table))
    monkeypatch.setattr(opening, "MOST_LOADED_CELLS", 3000)
    monkeypatch.setattr(opening, "SMALL_FILE", 1000)
    for data, expected in zip(kinds, loaded, strict=True):
        streamed = pensolve.fit(TUNED, data)
        assert streamed.cv.folds is None
        close(streamed.coef_std, expected.coef_std, 1e-7)


def test_a_small_file_loads_none_of_the_machinery(folder):
    fit = f"pensolve.fit({RIDGE!r}, file := {str(folder / 'part.0.parquet')!r}).predict(file)"
    code = f"import sys, pensolve; {fit}; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "pensolve.streaming.opening" in modules
    assert not {"pensolve.streaming.partitions", "dask", "distributed"}.intersection(modules)


@pytest.mark.parametrize("wrap", [pensolve.scan, str])
def test_a_folder_as_spark_writes_it(wrap, table, tmp_path):
    for (region,), part in table.partition_by("region", as_dict=True, include_key=False).items():
        (tmp_path / f"region={region}").mkdir()
        part.select(part.columns[:: -1 if region == "north" else 1]).write_parquet(tmp_path / f"region={region}/000")
    (tmp_path / "_SUCCESS").write_text("done")
    (tmp_path / "notes.txt").write_text("a,b\n1,2\n")
    with pytest.warns(PensolveWarning, match=r"and not .*notes\.txt"):
        close(pensolve.fit(RIDGE, wrap(tmp_path)).coef_std, pensolve.fit(RIDGE, table).coef_std, 1e-7)


@pytest.mark.parametrize(
    ("second", "problem"),
    [
        (lambda part, folder: part.drop("b").write_csv(folder / "2.csv"), "its columns differ .*: b"),
        (lambda part, folder: part.select(part.columns[::-1]).write_csv(folder / "2.csv"), "in another order"),
        (lambda part, folder: part.write_parquet(folder / "2.parquet"), "all Parquet or all CSV"),
        (
            lambda part, folder: (folder / "2.csv.gz").write_bytes(gzip.compress(part.write_csv().encode())[:-99]),
            "gzip",
        ),
    ],
)
def test_files_that_do_not_belong_together(second, problem, table, tmp_path):
    first, other = cut(table, (0, 300, 600))
    first.write_csv(tmp_path / "1.csv")
    second(other, tmp_path)
    with pytest.raises(DataError, match=problem):
        pensolve.fit(RIDGE, pensolve.scan(tmp_path))


def test_nothing_to_read(table, tmp_path):
    with pytest.raises(DataError, match="no Parquet or CSV file"):
        pensolve.fit(RIDGE, tmp_path)
    with pytest.raises(DataError, match="has no rows"):
        pensolve.fit(RIDGE, pensolve.scan(write_parts(table.clear(), tmp_path, "csv")))
    with pytest.raises(DataError, match="a DataFrame cannot be streamed"):
        pensolve.fit(RIDGE, pensolve.scan(table))


def test_a_file_that_changes_between_passes(table, tmp_path):
    folder = write_parts(table, tmp_path, "csv")
    path = pensolve.path(spec_for("claims", "loss: poisson; penalty: ridge(λ); λ = [1, 2]"), pensolve.scan(folder))
    table.head(50).write_csv(folder / "part.0.csv")
    with pytest.raises(DataError, match="changed between two passes"):
        path.at(0.5)


def test_plain_parquet_is_counted_from_its_metadata_and_only_columns_in_use_are_read(table, folder, spy):
    reads = spy(pl.LazyFrame, "collect")
    pensolve.fit("response: amount; features: a, b; penalty: lasso(λ)", pensolve.scan(folder))
    # One block decides the columns' roles. With so few rows in each, the first of every file is tried.
    assert sum(frame.height for _, frame in reads if "a" in frame.columns) == 2 * 600
    assert {name for _, frame in reads for name in frame.columns if name in table.columns} == {"a", "b", "amount"}


def test_progress_is_shown_when_asked_for(folder, capsys):
    pensolve.fit(TUNED, pensolve.scan(folder), progress=True)
    shown = capsys.readouterr().err
    assert "Counting" in shown and "Summing" in shown and "100%" in shown


def test_a_folders_name_that_is_not_read_as_a_column_draws_a_warning(tmp_path):
    (tmp_path / "year=2024").mkdir()
    (tmp_path / "year=2024" / "part.csv").write_text("a,y\n1,2\n3,5\n4,4\n")
    with pytest.warns(pensolve.PensolveWarning, match="not for year"):
        assert pensolve.fit("", tmp_path).feature_names == ["a"]
