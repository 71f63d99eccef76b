"""An argument that takes the place of one of the spec's columns."""

import numpy as np
import polars as pl
import pytest
from builders import homes

import pensolve

RIDGE = "penalty: ridge(0.1)"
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
    assert pensolve.fit(f"{spec}; features: age, old", form(DATA), **by_name).feature_names == ["age", "old"]
    assert pensolve.fit(spec, form(DATA.drop(columns="old")), **by_name).feature_names == by_values.feature_names
