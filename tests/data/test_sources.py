import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from builders import STACK, close, homes, regression, row_weights, same_fit

import pensolve
from pensolve import DataError, PensolveWarning

LASSO = "penalty: lasso(0.1)"


@pytest.fixture(params=["pandas", "polars", "arrow", "csv"])
def convert(request, tmp_path):
    def written(table):
        table.to_csv(file := tmp_path / "data.csv", index=False)
        return file

    return {"pandas": pd.DataFrame, "polars": pl.from_pandas, "arrow": pa.table, "csv": written}[request.param]


@pytest.mark.parametrize("missing", ["drop", "mean"])
def test_every_kind_of_table_gives_one_result(convert, missing):
    table = homes().assign(garden=np.arange(60) % 3 == 0, floor=np.arange(60) % 4 * 5, w=row_weights())
    table.loc[3, "age"] = table.loc[8, "region"] = None
    spec = f"penalty: lasso(λ); λ = [1, 0.1, 0.01]; weights: w; categorical: floor; missing: {missing}"
    model, expected = pensolve.fit(spec, convert(table)), pensolve.fit(spec, table)
    assert model.feature_names == expected.feature_names
    assert model.feature_names[-5:] == ["garden", "floor=0", "floor=5", "floor=10", "floor=15"]
    same_fit(model, expected, 1e-13)
    close(model.cv.scores, expected.cv.scores, 1e-13)
    close(expected.predict(convert(table)), expected.predict(table), 1e-13)


def test_a_table_may_have_no_numeric_feature(convert):
    table = homes()[["region", "y"]]
    close(pensolve.fit("intercept: no", convert(table)).coef, table.groupby("region").y.mean())


@pytest.mark.parametrize(
    "form", [np.asfortranarray, np.float32, np.int16, np.ndarray.tolist, lambda X: X.repeat(2, axis=1)[:, ::2]]
)
def test_an_array_s_type_and_layout_change_nothing(form):
    X, y = regression()
    X = np.round(10 * X)
    model = pensolve.fit(LASSO, form(X), y)
    same_fit(model, pensolve.fit(LASSO, X, y), 1e-13)
    assert model.feature_names == ["x0", "x1", "x2", "x3", "x4", "x5"]


@pytest.mark.parametrize("shape", [(60, 6), (20, 70)], ids=["tall", "wide"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    "spec", ["penalty: lasso(λ, factors=f); missing: mean", f"{STACK}; penalty: ridge(1, factors=f)"]
)
def test_arrays_are_never_modified(shape, order, spec, backend):
    X, y = regression(*shape)
    X[:, 0] += 1e3
    X[1, 1] = np.nan if "mean" in spec else 0
    inputs = {"data": X.copy(order), "y": y, "weights": row_weights(len(y)), "offset": y / 3}
    inputs |= {"folds": np.arange(len(y)) % 2, "λ": np.array([0.5, 1]), "f": np.ones(shape[1])}
    before = {name: value.tobytes() for name, value in inputs.items()}
    pensolve.fit(spec, **inputs, backend=backend).predict(inputs["data"], inputs["offset"])
    assert {name: value.tobytes() for name, value in inputs.items()} == before


def test_a_table_is_never_modified():
    table = homes()
    table.loc[3, "age"] = None
    before = table.copy()
    pensolve.fit("penalty: lasso(λ); missing: mean", table).predict(table)
    pd.testing.assert_frame_equal(table, before)


def test_a_sparse_matrix_with_repeated_cells_is_summed_but_not_modified():
    X = sp.csc_array(([1.0, 2, 3, 4, 5], [2, 0, 0, 3, 1], [0, 3, 5]), shape=(4, 2))
    same_fit(pensolve.fit(LASSO, X, [1, 2, 0, 4]), pensolve.fit(LASSO, [[5, 0], [0, 5], [1, 0], [0, 4]], [1, 2, 0, 4]))
    assert (X.data.tolist(), X.indices.tolist()) == ([1, 2, 3, 4, 5], [2, 0, 0, 3, 1])


def test_a_sparse_matrix_too_large_to_densify_is_fitted():
    rng, n = np.random.default_rng(0), 200_000
    X = sp.eye_array(n, format="csc") + sp.csc_array((rng.normal(size=n), (np.arange(n), np.full(n, 7))), (n, n))
    model = pensolve.fit("penalty: lasso(0.5)", X, X[:, [7]].toarray()[:, 0])
    assert np.flatnonzero(model.coef).tolist() == [7]


def test_roles_may_be_named_in_the_spec_named_in_the_call_or_passed_as_values():
    table = homes().rename(columns={"y": "price"}).assign(w=row_weights(), base=np.linspace(1, 2, 60))
    written = pensolve.fit(f"{LASSO}; response: price; weights: w; offset: base", table)
    assert written.feature_names == ["size", "age", "region=east", "region=north", "region=west"]
    same_fit(pensolve.fit(LASSO, table, "price", weights="w", offset="base"), written, 0)
    same_fit(pensolve.fit(LASSO, table, table.price, weights=table.w, offset=table.base), written, 0)


@pytest.mark.parametrize(("offset", "function"), [("base", np.asarray), ("log(base)", np.log)])
def test_an_offset_is_taken_from_the_response_and_added_to_predictions(offset, function):
    table = homes().assign(base=row_weights())
    model = pensolve.fit(f"{LASSO}; offset: {offset}", table)
    shifted = pensolve.fit(LASSO, homes().assign(y=table.y - function(table.base)))
    same_fit(model, shifted)
    close(model.predict(table), shifted.predict(table) + function(table.base))


@pytest.mark.parametrize(
    ("column", "value", "says"),
    [
        ("age", None, "missing: drop"),
        ("region", None, "missing"),
        ("y", None, "missing"),
        ("age", np.inf, "not a finite number"),
        ("age", 1e200, "too large"),
        ("age", "refused", "'refused' is not a number"),
        ("y", "pending", "'pending' is not a number"),
        ("w", -1.0, "negative"),
        ("exposure", 0.0, "no logarithm"),
    ],
)
def test_a_bad_cell_is_named_by_row_and_column(convert, column, value, says):
    table = homes().assign(w=np.arange(60.0) % 10, exposure=2.0)  # row 1 is left out, and must still be counted
    if isinstance(value, str):
        table[column] = table[column].astype(str)
    table.loc[6, column] = value
    with pytest.raises(DataError, match=says) as caught:
        pensolve.fit(f"{LASSO}; weights: w; offset: log(exposure)", convert(table))
    assert (caught.value.row, caught.value.column) == (7, column)


@pytest.mark.parametrize("stored", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("shape", [(60, 6), (20, 70)], ids=["tall", "wide"])
@pytest.mark.parametrize("spec", [LASSO, STACK])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_cell_of_an_array_is_named(stored, shape, spec, value):
    X, y = regression(*shape)
    X[4, 2] = value
    with pytest.raises(DataError, match="row 5, column 'x2'"):
        pensolve.fit(spec, stored(X), y)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"y": None}, "no response"),
        ({"y": np.ones(59)}, "each of the 60 rows"),
        ({"weights": np.zeros(60)}, "no row is left"),
        ({"data": np.ones((60, 2, 2))}, "cannot be"),
        ({"data": np.ones((60, 2), complex)}, "real numbers"),
        ({"data": np.ones((0, 2)), "y": []}, "no rows"),
        ({"data": regression()[0] * 1e-200}, "too small"),
    ],
)
def test_unusable_arguments_are_refused(arguments, says):
    X, y = regression()
    with pytest.raises(DataError, match=says):
        pensolve.fit(LASSO, **{"data": X, "y": y} | arguments)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"", "is empty"),
        (b"a,y\n", "no rows"),
        (b"a,b\n1,2\n", "no column is called y"),
        (b"a,a,y\n1,2,3\n", "2 columns have this name"),
        (b"a,b,y\n1,2,3\n4,5\n", "line 3 has 2 cells"),
        (b"a,b,y\n1,2,3\n4,5,6,7\n", "line 3 has 4 cells"),
        (None, "cannot be read"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, says):
    file = tmp_path / "data.csv"
    if content is not None:
        file.write_bytes(content)
    with pytest.raises(DataError, match=says) as caught:
        pensolve.fit(LASSO, file)
    assert caught.value.file == str(file)


def test_a_file_may_have_a_byte_order_mark_row_labels_quotes_and_blank_lines(tmp_path):
    (file := tmp_path / "data.csv").write_bytes(b'\xef\xbb\xbf"","a, b",y\r\nr1,0,1\r\n\r\nr2,"2", 5\r\n\r\n')
    model = pensolve.fit("", file)
    assert model.feature_names == ["a, b"]
    close([model.intercept, *model.coef], [1, 2])


@pytest.mark.parametrize(("values", "looks"), [(np.arange(60), "row number"), (1990 + np.arange(60) % 9, "year")])
def test_a_suspect_feature_warns_unless_asked_for(values, looks):
    table = homes().assign(extra=values)
    with pytest.warns(PensolveWarning, match=f"'extra' looks like a {looks}") as caught:
        default = pensolve.fit(LASSO, table)
    assert caught[0].filename == __file__
    same_fit(pensolve.fit(f"{LASSO}; features: all", table), default, 0)
