"""An argument that takes the place of one of the spec's columns."""

import numpy as np
import polars as pl
import pytest
from builders import close, homes

import pensolve
from pensolve import DataError

RIDGE = "penalty: ridge(0.1)"
LOGGED = f"{RIDGE}; features: size, age; offset: log(old)"
ROWS = np.arange(60)
DATA = homes().assign(old=1.5 + ROWS % 3, new=1.5 + ROWS % 4)


def streamed(table):
    return pensolve.scan(pl.from_pandas(table).lazy())


@pytest.mark.parametrize("form", [lambda table: table, streamed], ids=["loaded", "streamed"])
@pytest.mark.parametrize(
    ("part", "statement"),
    [
        ("y", "response: old"),
        ("weights", "weights: old"),
        ("offset", "offset: log(old)"),
        ("folds", "tune: cv(folds=old)"),
    ],
)
def test_the_displaced_column_is_a_feature_only_if_it_is_named(part, statement, form):
    spec, by_name = f"{RIDGE}; {statement}", {part: "new"}
    by_values = pensolve.fit(spec, DATA, **{part: DATA["new"]})
    assert "old" not in by_values.feature_names
    assert pensolve.fit(spec, form(DATA), **by_name).feature_names == by_values.feature_names
    assert "old" not in pensolve.fit(f"{spec}; features: all except age", form(DATA), **by_name).feature_names
    assert "old" in pensolve.fit(f"{spec}; features: all, old", form(DATA), **by_name).feature_names
    assert pensolve.fit(spec, form(DATA.drop(columns="old")), **by_name).feature_names == by_values.feature_names


@pytest.mark.parametrize("raw", [DATA["old"], list(DATA["old"]), DATA["old"].to_numpy() * (1 + 1e-7), "copy"])
def test_raw_values_for_a_logged_offset_are_refused(raw):
    data = DATA.assign(copy=DATA["old"])
    with pytest.raises(DataError, match="without the log"):
        pensolve.fit(LOGGED, data, offset=raw)
    with pytest.raises(DataError, match="offset='old'"):
        pensolve.fit(LOGGED, data).predict(data, offset=raw)


@pytest.mark.parametrize("old", [DATA["old"], 0.0, np.nan, "unknown"])
def test_other_offsets_are_added_as_they_are_whatever_the_column_holds(old):
    model, logs, data = pensolve.fit(LOGGED, DATA), np.log(DATA["old"].to_numpy()), DATA.assign(old=old)
    close(pensolve.fit(LOGGED, data, offset=logs).coef, model.coef, 1e-12)
    close(model.predict(data, offset=0 * logs) + logs, model.predict(DATA), 1e-12)
