import numpy as np
import pytest
from builders import close, features_of, homes, regression, row_weights, same_fit

import pensolve
from pensolve import DataError, PensolveWarning

RIDGE = "penalty: ridge(0.2)"


@pytest.fixture(scope="module")
def model():
    return pensolve.fit(RIDGE, homes(), weights=row_weights())


@pytest.mark.parametrize("type", ["response", "link"])
def test_a_prediction_is_the_linear_predictor(model, type):
    close(model.predict(homes(), type=type), model.intercept + features_of(homes()) @ model.coef)


def test_columns_are_matched_by_name(model):
    close(model.predict(homes().assign(note="n/a")[["note", "region", "age", "size"]]), model.predict(homes()))


def test_one_row_is_encoded_with_the_training_levels(model):
    row = np.flatnonzero(homes().region == "west")[:1]
    close(model.predict(homes().iloc[row]), model.predict(homes())[row])


def test_an_unseen_level_gets_the_weighted_mean_of_the_levels_and_a_warning(model):
    X = features_of(homes())
    X[:, 2:] = np.average(X[:, 2:], 0, row_weights())
    with pytest.warns(PensolveWarning, match="'region'.*south"):
        close(model.predict(homes().assign(region="south")), model.intercept + X @ model.coef)


@pytest.mark.parametrize(
    ("table", "column"),
    [
        (homes().rename(columns={"age": "years"}), "age"),
        (homes().assign(age=np.nan), "age"),
        (homes().assign(size=np.inf), "size"),
        (homes().assign(size="large"), "size"),
        (homes().assign(region=None), "region"),
    ],
)
def test_an_absent_column_or_a_bad_cell_is_named(model, table, column):
    with pytest.raises(DataError) as caught:
        model.predict(table)
    assert caught.value.column == column


def test_under_missing_drop_an_incomplete_row_is_predicted_as_nan():
    model, table = pensolve.fit(f"{RIDGE}; missing: drop", homes()), homes()
    expected = model.predict(table)
    table.loc[1, "age"] = table.loc[4, "region"] = None
    expected[[1, 4]] = np.nan
    close(model.predict(table), expected)


def test_an_array_of_another_width_is_refused():
    X, y = regression()
    with pytest.raises(DataError, match="takes 6 columns"):
        pensolve.fit(RIDGE, X, y).predict(X[:, :5])


def test_a_model_of_some_of_an_array_s_columns_takes_the_whole_array():
    X, y = regression()
    model = pensolve.fit("features: x1, x4", X, y)
    close(model.predict(X), model.intercept + X[:, [1, 4]] @ model.coef)


def test_a_model_with_an_offset_refuses_to_predict_without_one():
    table, offset = homes(), row_weights()
    with pytest.raises(DataError, match="exposure"):
        pensolve.fit(f"{RIDGE}; offset: log(exposure)", table.assign(exposure=offset)).predict(table)
    model = pensolve.fit(RIDGE, table, offset=offset)
    with pytest.raises(DataError, match="offset="):
        model.predict(table)
    close(model.predict(table, offset), model.intercept + features_of(table) @ model.coef + offset)


def test_an_unknown_type_of_prediction_is_refused(model):
    with pytest.raises(pensolve.PensolveError, match="'response' or 'link'"):
        model.predict(homes(), type="mean")


def test_a_path_predicts_at_every_point_and_solves_exactly_between_them():
    path = pensolve.path("penalty: elastic_net(λ, α); α = 0.9", table := homes(), λ=[0.01, 2])
    close(path.predict(table), path.intercept + features_of(table) @ path.coef.T)
    between = path.at(0.3)
    assert between.params == {"lambda": 0.3, "alpha": 0.9}
    same_fit(between, pensolve.fit("penalty: elastic_net(0.3, 0.9)", table))


@pytest.mark.parametrize(
    ("spec", "says"), [(RIDGE, "needs a hyperparameter"), ("penalty: elastic_net(λ, α); α = [0.5, 1]", "only one name")]
)
def test_a_path_needs_exactly_one_name_to_vary(spec, says):
    with pytest.raises(pensolve.SpecError, match=says):
        pensolve.path(spec, homes())
