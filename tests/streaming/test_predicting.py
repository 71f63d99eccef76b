"""Predictions stream to a file, a block at a time."""

import polars as pl
import pytest
from builders import close
from parts import spec_for, write_parts

import pensolve


@pytest.fixture(scope="module")
def model(table):
    return pensolve.fit(spec_for("lapsed", "loss: logistic; offset: log(exposure); penalty: ridge(0.1)"), table)


@pytest.mark.parametrize("output", ["csv", "parquet"])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_file_of_predictions_keeps_the_order_of_the_rows(kind, output, model, table, tmp_path, small_blocks):
    data, file = pensolve.scan(write_parts(table, tmp_path / "data", kind)), tmp_path / f"out.{output}"
    model.write_predictions(data, file, type="proba", keep="home")
    written = getattr(pl, f"read_{output}")(file)
    assert written.columns == ["home", "proba=no", "proba=yes"]
    assert written["home"].equals(table["home"])
    close(written.drop("home").to_numpy(), model.predict_proba(table), 1e-6)


def test_arrays_come_from_streamed_data_too(model, table, folder):
    assert model.predict(pensolve.scan(folder)).tolist() == model.predict(table).tolist()
    for offset in "cost", table["cost"].to_numpy():
        close(model.predict(pensolve.scan(folder), offset, "link"), model.predict(table, "cost", "link"), 1e-6)


def test_a_bad_cell_late_in_the_data_leaves_no_file(model, table, tmp_path):
    broken = table.with_columns(pl.when(pl.int_range(pl.len()) != 590).then("a"))
    with pytest.raises(pensolve.DataError, match=r"part\.25\.parquet, row 170, column 'a'"):
        model.write_predictions(pensolve.scan(write_parts(broken, tmp_path / "data")), tmp_path / "out.parquet")
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_unseen_levels_are_warned_of_for_a_few_blocks(model, table, tmp_path, small_blocks):
    table.with_columns(region=pl.lit("moon")).write_parquet(file := tmp_path / "data.parquet")
    with pytest.warns(pensolve.PensolveWarning) as caught:
        model.predict(pensolve.scan(file))
    assert len(caught) == 6
    assert "data.parquet, rows 33 to 64: the column 'region' has levels not seen" in str(caught[1].message)
    assert "not shown" in str(caught[-1].message)


def test_a_wrong_type_or_ending_is_refused(model, table, tmp_path):
    with pytest.raises(pensolve.PensolveError, match="'proba', not 'mean'"):
        model.write_predictions(table, tmp_path / "out.csv", type="mean")
    with pytest.raises(pensolve.DataError, match="CSV or Parquet"):
        model.write_predictions(table, tmp_path / "out.xlsx")
