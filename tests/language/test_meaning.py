import numpy as np
import pandas as pd
import pytest
from builders import close, regression, same_fit

import pensolve

X, y = regression()
TABLE = pd.DataFrame(X, columns=["age", "s1", "s2", "s3", "body mass", "rf_oof"]).assign(y=y)


@pytest.mark.parametrize(
    ("spec", "plain"),
    [
        ("", "response: y; features: all; loss: squared; intercept: yes; standardize: yes; missing: error"),
        ("LOSS: Squared\nPenalty: LASSO(0.14) +\n Ridge(0.06)", "penalty: elastic_net(0.2, 0.7)"),
        ("penalty: lasso(0.1); penalty: lasso(0.2)", "penalty: lasso(0.3)"),
        ("lambda = 0.2; penalty: elastic_net(λ, alpha); α = 0.7", "penalty: elastic_net(0.2, 0.7)"),
        ("penalty: elastic_net(alpha=0.7, lambda=0.2)", "penalty: elastic_net(0.2, 0.7)"),
        ("penalty: ridge(2*λ^2 - 1/4); λ = 0.5", "penalty: ridge(0.25)"),
        ("penalty: lasso(0.3, factors={age: 0})", "penalty: lasso(0.3) on all except age"),
        (
            "penalty: elastic_net(0.1, 0.5, factors={age: 3})",
            "penalty: elastic_net(0.1, 0.5) + elastic_net(0.2, 0.5) on age",
        ),
        ("constraint: s1 >= 0; constraint: age <= 0.1", "constraint: nonnegative on s1 and between(-inf, 0.1) on age"),
        ("constraint: 1 >= -4*s1", "constraint: s1 >= -0.25"),
        ("constraint: sum(s1..s3) = 1", "constraint: s1 + s2 == 1 - s3"),
        ("constraint: age <= 2*cap; cap = 0.05", "constraint: age <= 0.1"),
        ('constraint: "age" <= age; age = 0.1', "constraint: age <= 0.1"),
        ("constraint: increasing on age, s2, s1", "constraint: age <= s2 <= s1"),
        ("constraint: decreasing on s1, s2, age", "constraint: age <= s2 <= s1"),
        ("constraint: simplex", "constraint: nonnegative and sum(all) == 1; intercept: no; standardize: no"),
    ],
)
def test_two_spellings_give_one_fit(spec, plain):
    same_fit(pensolve.fit(spec, TABLE), pensolve.fit(plain, TABLE))


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ("s2, age", ["age", "s2"]),
        ("s1..s3", ["s1", "s2", "s3"]),
        ('" Body Mass ", AGE', ["age", "body mass"]),
        ('starts_with("s") except s2', ["s1", "s3"]),
        ('ends_with("_oof"), age', ["age", "rf_oof"]),
        ("all except age, s1..s3", ["body mass", "rf_oof"]),
        ("blood, age; group blood = s1, s3", ["age", "s1", "s3"]),
    ],
)
def test_a_column_list_selects_in_file_order(columns, names):
    assert pensolve.fit(f"features: {columns}", TABLE).feature_names == names
    zeroed = pensolve.fit(f"penalty: lasso(100) on {columns}", TABLE)
    assert np.array(zeroed.feature_names)[zeroed.coef == 0].tolist() == names


def test_an_exact_name_wins_and_an_ambiguous_one_is_refused():
    table = TABLE.rename(columns={"s1": "Age"})
    assert pensolve.fit("features: Age", table).feature_names == ["Age"]
    with pytest.raises(pensolve.SpecError, match="could be 'age' or 'Age'"):
        pensolve.fit("features: AGE", table)


def test_greek_and_english_are_not_one_name_for_columns():
    table = TABLE.rename(columns={"s1": "α", "s2": "alpha"})
    assert pensolve.fit("features: α", table).feature_names == ["α"]


@pytest.mark.parametrize(
    ("candidates", "values"),
    [("[0.1, 1, 0.1]", [1, 0.1]), ("logspace(1e-2, 1, 3)", [1, 0.1, 0.01]), ("linspace(0, 1, 3)", [1, 0.5, 0])],
)
def test_candidates_are_values_in_descending_order(candidates, values):
    close(pensolve.path(f"penalty: lasso(λ); λ = {candidates}", TABLE).lambdas, values, 1e-15)


@pytest.mark.parametrize(
    "passed", [{"λ": 0.2}, {"lambda_": 0.2}, {"params": {"lambda": 0.2}}, {"params": {"λ": [0.2]}}]
)
def test_an_argument_overrides_the_spec(passed):
    model = pensolve.fit("penalty: lasso(λ); λ = [1, 2]", TABLE, **passed)
    assert (model.params, model.cv) == ({"lambda": 0.2}, None)
    same_fit(model, pensolve.fit("penalty: lasso(0.2)", TABLE))


def test_a_spec_may_be_text_a_file_or_parsed(tmp_path):
    (file := tmp_path / "model.pen").write_text(text := "penalty: lasso(λ)\nλ = 0.2", encoding="utf-8")
    for spec in file, str(file), pensolve.parse(text), pensolve.parse(file):
        same_fit(pensolve.fit(spec, TABLE), pensolve.fit(text, TABLE), 0)


@pytest.mark.parametrize("argument", ["factors", "toward"])
@pytest.mark.parametrize("kind", [dict, pd.Series, "array"])
def test_per_feature_numbers_may_come_from_python(argument, kind):
    other = float(argument == "factors")
    passed = np.array([0, other, 2, other, other, other]) if kind == "array" else kind({"s2": 2, "age": 0})
    written = pensolve.fit(f"penalty: lasso(0.2, {argument}={{age: 0, s2: 2}})", TABLE)
    same_fit(pensolve.fit(f"penalty: lasso(0.2, {argument}=f)", TABLE, f=passed), written, 0)


def test_a_per_feature_array_of_the_wrong_length_is_refused():
    with pytest.raises(pensolve.SpecError, match="6 numbers"):
        pensolve.fit("penalty: lasso(0.2, factors=f)", TABLE, f=[1, 2])
