"""Inputs that are easy to misread in silence."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pensolve
from pensolve import DataError, PensolveWarning

RIDGE = "penalty: ridge(0.1)"


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(30, 2)), columns=["a", "b"])
    return frame.assign(y=np.exp(frame.a + rng.normal(size=30)))


@pytest.mark.parametrize(("values", "dtype"), [(["u", "v"], "string"), ([False, True], "boolean")])
def test_a_missing_label_in_a_series_is_missing_and_not_a_class(frame, values, dtype):
    y = pd.Series([None, *values * 14, values[0]], dtype=dtype)
    with pytest.raises(DataError, match="missing"):
        pensolve.fit(f"loss: logistic; {RIDGE}", frame[["a", "b"]], y)
    model = pensolve.fit(f"loss: logistic; missing: drop; {RIDGE}", frame[["a", "b"]], y)
    assert model.classes.tolist() == values
    assert model.training.rows == 29


@pytest.mark.parametrize("values", [[False, True], ["1.0", "2.0"], [2**60, 2**60 + 1]])
def test_predicted_labels_are_the_ones_passed_in(frame, values):
    y, X = np.array(values)[(frame.a > 0).to_numpy(int)], frame[["a"]].to_numpy()
    predicted = pensolve.fit("loss: logistic; penalty: ridge(1e-4)", X, y).predict(X)
    assert predicted.dtype.kind == y.dtype.kind
    assert set(predicted.tolist()) == set(values)


def test_a_series_in_another_order_than_the_frame_is_refused(frame):
    with pytest.raises(DataError, match="another order"):
        pensolve.fit(RIDGE, frame[["a", "b"]].sort_values("a"), frame.y)


def test_a_feature_that_the_response_was_made_from_draws_a_warning(frame):
    with pytest.warns(PensolveWarning, match="transformation of the column 'y'"):
        pensolve.fit(RIDGE, frame, np.log(frame.y))
    with pytest.warns(PensolveWarning, match="copy of the response"):
        pensolve.fit(f"features: all except b; {RIDGE}", frame.rename(columns={"y": "price"}), frame.y.to_numpy())
    priced = frame.rename(columns={"y": "price"})
    assert pensolve.fit(RIDGE, priced, priced[["price"]]).feature_names == ["a", "b"]


def test_naming_the_spec_s_own_offset_column_keeps_its_logarithm(frame):
    data, spec = frame.assign(e=np.exp(frame.b)), "loss: poisson; features: a; offset: log(e)"
    model = pensolve.fit(spec, data)
    assert pensolve.fit(spec, data, offset="e").intercept == model.intercept
    assert np.array_equal(model.predict(data, offset="e"), model.predict(data))


def test_one_column_cannot_stand_for_two_features(frame):
    model = pensolve.fit(RIDGE, frame.rename(columns={"b": "A"}))
    with pytest.raises(DataError, match="a, A"):
        model.predict(frame[["a"]])


@pytest.mark.parametrize("cells", [["1,200", "13,000", "950"], ["$5", "$7", "$9"], ["1", "2", "N/A", "N/A", "N/A"]])
def test_formatted_numbers_are_not_taken_for_categories(frame, cells):
    with pytest.raises(DataError, match="not a number"):
        pensolve.fit(RIDGE, frame.assign(income=np.resize(cells, 30)))


def test_columns_neither_vanish_nor_share_a_name(frame):
    with pytest.raises(DataError, match="one-dimensional"):
        pensolve.fit(RIDGE, {"m": frame[["a", "b"]].to_numpy(), "y": frame.y})
    with pytest.raises(DataError, match="both be called 'd=lo'"):
        pensolve.fit(RIDGE, frame.assign(d=["lo", "hi"] * 15, **{"d=lo": frame.a**2}))


def test_a_table_s_own_order_of_levels_is_kept(frame):
    levels, codes = ["lo", "mid", "hi"], np.arange(30) % 3
    arrow = pa.table({"g": pa.DictionaryArray.from_arrays(codes, levels, ordered=True), "y": frame.y})
    assert pensolve.fit(f"{RIDGE}; constraint: increasing", arrow).feature_names == ["g=lo", "g=mid", "g=hi"]
    floats = pd.DataFrame({"g": pd.Categorical.from_codes(codes, [3.0, 2.5, 1.0]), "y": frame.y})
    assert pensolve.fit(RIDGE, floats).feature_names == ["g=3", "g=2.5", "g=1"]


def test_dates_are_the_same_levels_in_every_library(frame):
    data = frame.assign(day=pd.to_datetime(["2020-01-01", "2020-01-02"] * 15))
    with pytest.warns(PensolveWarning, match="holds dates"):
        model = pensolve.fit(RIDGE, data)
    assert np.array_equal(model.predict(pl.from_pandas(data)), model.predict(data))
    assert np.array_equal(model.predict(data.assign(day=data.day.dt.strftime("%F"))), model.predict(data))


def test_an_empty_row_among_the_data_is_skipped_aloud(tmp_path):
    (file := tmp_path / "data.csv").write_text("a,y\n1,2\n,\n3,5\n4,4\n,\n")
    with pytest.warns(PensolveWarning, match=r"line 3\."):
        assert pensolve.fit(RIDGE, file).training.rows == 3


def test_the_command_reads_a_pipe_and_prints_strict_json(frame):
    command = [sys.executable, "-m", "pensolve", "fit", "constraint: between(0, u)", "-", "--set", "u=inf", "--json"]
    printed = subprocess.run(command, input=frame.to_csv(index=False), capture_output=True, text=True, check=True)
    result = json.loads(printed.stdout, parse_constant=pytest.fail)
    assert result["params"] == {"u": "inf"}
    assert result["coef"]["a"] == pytest.approx(pensolve.fit("constraint: nonnegative", frame).coef[0], rel=1e-12)
