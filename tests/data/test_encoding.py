import numpy as np
import pandas as pd
import pytest
from builders import close, features_of, homes, ridge, row_weights, same_fit, sd

import pensolve
from pensolve import DataError
from pensolve.data.dataset import load_dataset
from pensolve.data.encoding import recode
from pensolve.data.roles import Inputs
from pensolve.data.table import Labels

RIDGE = "penalty: ridge(0.2)"


def test_every_level_is_a_feature_with_a_scale_of_1():
    model, X = pensolve.fit(RIDGE, table := homes()), features_of(homes())
    scale = np.append(sd(X[:, :2]), [1, 1, 1])
    assert model.feature_names == ["size", "age", "region=east", "region=north", "region=west"]
    close(model.coef, ridge(X, table.y.to_numpy(), 0.2 * scale**2)[0])
    close(model.coef_std, model.coef * scale)


def test_a_free_categorical_has_its_first_level_fixed_at_0(backend):
    model = pensolve.fit("", table := homes(), backend=backend)
    assert model.coef[2] == 0
    close(np.delete(model.coef, 2), ridge(np.delete(features_of(table), 2, axis=1), table.y.to_numpy(), 0)[0])


@pytest.mark.parametrize("spec", ["intercept: no", "constraint: sum(region) == 0", 'constraint: "region=north" == 0'])
def test_no_level_is_fixed_without_an_intercept_or_under_a_constraint(spec):
    model = pensolve.fit(spec, table := homes())
    assert model.coef[2] != 0
    close(model.predict(table), pensolve.fit("", table).predict(table))


@pytest.mark.parametrize("declared_in", ["spec", "table"])
def test_declared_levels_order_the_features_and_a_constraint(declared_in):
    bands, spec = ["<25", "25-34", "35-49", "50+"], "constraint: decreasing on band; intercept: no"
    table = pd.DataFrame({"band": bands * 3, "y": [4.0, 2, 3, 1] * 3})
    if declared_in == "spec":
        spec += '; levels band = "<25", "25-34", "35-49", "50+"'
    else:
        table["band"] = pd.Categorical(table.band, bands, ordered=True)
    model = pensolve.fit(spec, table)
    assert model.feature_names == [f"band={band}" for band in bands]
    close(model.coef, [4, 2.5, 2.5, 1])


def test_a_categorical_of_many_levels_gives_shrunken_group_means():
    codes, y = np.arange(600) % 150, np.random.default_rng(0).normal(size=600)
    model = pensolve.fit(f"{RIDGE}; categorical: shop; intercept: no", pd.DataFrame({"shop": codes, "y": y}))
    close(model.coef, np.bincount(codes, y) / (4 + 600 * 0.2))


@pytest.mark.parametrize(
    ("spec", "column", "says"),
    [
        ('levels region = "east", "north"; features: region', "region", "'west' is not one of the declared levels"),
        ("features: size, region; constraint: simplex", "region", "simplex needs numbers"),
        (RIDGE, "address", "unique"),
    ],
)
def test_text_that_cannot_be_a_feature_is_refused(spec, column, says):
    with pytest.raises(DataError, match=says) as caught:
        pensolve.fit(spec, homes().assign(address=[f"{number} High St" for number in range(60)]))
    assert caught.value.column == column


@pytest.mark.parametrize("marker", ["", "NA", "NaN", None])
def test_missing_drop_leaves_out_rows_with_a_gap_in_a_used_column(marker):
    table = homes().astype({"age": object, "y": object}).assign(unused=None)
    table.loc[0, "age"] = table.loc[1, "region"] = table.loc[2, "y"] = marker
    model = pensolve.fit(f"{RIDGE}; missing: drop; features: all except unused", table)
    same_fit(model, pensolve.fit(RIDGE, homes()[3:]))
    assert "57 rows (3 left out)" in model.summary()


def test_missing_mean_fills_by_the_weighted_mean_and_makes_a_level():
    table, weights = homes(), row_weights()
    table.loc[:4, "age"] = table.loc[3:9, "region"] = None
    filled = table.fillna({"age": np.average(table.age[5:], weights=weights[5:]), "region": "~last"})
    model = pensolve.fit(f"{RIDGE}; missing: mean", table, weights=weights)
    expected = pensolve.fit(RIDGE, filled, weights=weights)
    same_fit(model, expected)
    close(model.predict(table[:10]), expected.predict(filled[:10]))


def test_missing_mean_never_fills_the_response():
    table = homes()
    table.loc[4, "y"] = None
    with pytest.raises(DataError, match="row 5, column 'y'"):
        pensolve.fit(f"{RIDGE}; missing: mean", table)


def test_many_levels_are_stored_sparse_each_in_its_column_s_place():
    rng, n = np.random.default_rng(0), 900
    table = pd.DataFrame(
        {"g": [f"g{at % 150:03}" for at in range(n)], "a": rng.normal(size=n), "b": rng.normal(size=n)}
    )
    table = table.assign(h=rng.choice(["u", "v"], n), c=rng.normal(size=n), y=rng.normal(size=n))
    dataset = load_dataset(pensolve.parse(""), Inputs(table))
    dummies = pd.get_dummies(table, prefix_sep="=")[list(dataset.encoding.feature_names)]
    assert dataset.matrix.nnz == 5 * n
    assert np.array_equal(dataset.matrix.toarray(), dummies.to_numpy(float))


def test_a_saved_level_matches_however_its_accents_are_encoded():
    assert recode(Labels(np.array([0, 1]), ("caf\u00e9", "tea"), False), ("tea", "cafe\u0301")).tolist() == [1, 0]


def test_an_offset_that_would_change_no_prediction_is_refused():
    X = np.arange(12.0)[:, None]
    model = pensolve.fit(f"loss: multinomial; {RIDGE}", X, np.arange(12) % 3)
    with pytest.raises(DataError, match="takes no offset"):
        model.predict_proba(X, offset=np.arange(12))
