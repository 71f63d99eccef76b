import numpy as np
import pandas as pd
import pytest
from builders import close, same_fit
from losses.outcomes import BRESLOW, CLASSIFIERS, EFRON, KINKED, SMOOTH, draw, matrix
from scipy.special import expit

import pensolve

X = draw("squared").drop(columns="y")
RANK, FLAG = X.x0.rank().to_numpy(), (np.arange(60) < 6).astype(float)
SEPARATED = {
    "logistic": ("logistic", X.assign(y=RANK > 30), "x0"),
    "logistic, in part": ("logistic", draw("logistic").assign(flag=FLAG * draw("logistic").y), "flag"),
    "multinomial": ("multinomial", X.assign(y=RANK // 21), "x0"),
    "multinomial, in part": ("multinomial", draw("multinomial").eval("flag = (y == 0 and index < 20) * 1"), "flag"),
    "poisson": ("poisson", draw("poisson").assign(flag=FLAG, y=draw("poisson").y * (1 - FLAG)), "flag"),
    "tweedie": ("tweedie(1.4)", draw("poisson").assign(flag=FLAG, y=draw("poisson").y * (1 - FLAG)), "flag"),
    "cox": (EFRON, X[["x0"]].assign(y=RANK**2, died=1), "x0"),
    "cox, in part": (BRESLOW, draw("cox").assign(flag=FLAG, died=draw("cox").died * (1 - FLAG)), "flag"),
}


@pytest.mark.parametrize("penalty", ["", "penalty: lasso(0)", "backend: cvxpy"])
@pytest.mark.parametrize("case", SEPARATED)
def test_separation_without_a_penalty_is_an_error_that_names_the_feature(case, penalty):
    loss, table, culprit = SEPARATED[case]
    with pytest.raises(pensolve.SolveError, match=f"no finite solution.*{culprit}"):
        pensolve.fit(f"loss: {loss}; {penalty}", table)


@pytest.mark.parametrize("penalty", ["lasso", "ridge"])
@pytest.mark.parametrize("case", SEPARATED)
def test_separation_has_a_fit_at_a_tiny_lambda_that_grows_as_lambda_falls(case, penalty):
    loss, table, culprit = SEPARATED[case]
    small, tiny = (pensolve.fit(f"loss: {loss}; penalty: {penalty}({λ})", table) for λ in (1e-4, 1e-6))
    at = tiny.feature_names.index(culprit)
    assert np.abs(small.coef[at]).max() < np.abs(tiny.coef[at]).max() < np.inf and tiny.objective < small.objective


def test_separation_by_an_unpenalized_feature_is_an_error_unless_a_bound_stops_it():
    table = SEPARATED["logistic, in part"][1]
    with pytest.raises(pensolve.SolveError, match=r"no finite solution.*flag"):
        pensolve.fit("loss: logistic; penalty: lasso(λ) on all except flag", table)
    assert pensolve.fit("loss: logistic; constraint: flag <= 3", table).coef[-1] == 3


def test_classes_that_only_just_overlap_have_a_finite_fit():
    x, y = np.append(np.linspace(-3, 3, 40), [1e-3, -1e-3]), np.append(np.arange(40) >= 20, [False, True])
    model = pensolve.fit("loss: logistic", x[:, None], y)
    assert abs(x @ (expit(model.coef[0] * x + model.intercept) - y)) < 1e-7


@pytest.mark.parametrize(
    ("loss", "y", "says"),
    [
        ("poisson", [1, -7, 2], "-7 is out of range"),
        ("tweedie(1.5)", [1, -7, 2], "-7 is out of range"),
        ("gamma", [1, 0, 2], "tweedie"),
        ("poisson", [0, 0, 0], "every value is 0"),
        ("poisson", ["few", "many", "few"], "few"),
        ("logistic", [0, 1, 2], "multinomial"),
        ("logistic", [0.2, 1.5, 0.7], "between 0 and 1"),
        ("hinge", [0.2, 0.5, 0.7], "two classes"),
        ("logistic", ["a", None, "b"], "missing"),
        *[(loss, y, "only one class") for loss in CLASSIFIERS for y in (["a"] * 3, [1.0] * 3)],
    ],
)
def test_a_response_outside_the_domain_is_refused_by_name(loss, y, says):
    with pytest.raises(pensolve.DataError, match=f"(?s)outcome.*{says}"):
        pensolve.fit(f"loss: {loss}; penalty: ridge(1)", X[:3].assign(outcome=y), "outcome")


@pytest.mark.parametrize(("change", "says"), [({"died": 0}, "no row has"), ({"died": 2}, "is 1"), ({"y": -1}, "range")])
def test_cox_refuses_bad_times_and_events(change, says):
    with pytest.raises(pensolve.DataError, match=says):
        pensolve.fit(f"loss: {EFRON}", draw("cox").assign(**change))


def test_a_class_whose_rows_all_have_weight_0_is_no_class():
    table, spec = draw("multinomial"), "loss: logistic; penalty: ridge(0.1)"
    same_fit(pensolve.fit(spec, table, weights=table.y != 1), pensolve.fit(spec, table[table.y != 1]))
    with pytest.raises(pensolve.DataError, match="only one class"):
        pensolve.fit(spec, table, weights=table.y == 1)


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        ("loss: multinomial; constraint: simplex", "log_score"),
        ("loss: multinomial; offset: x3", "no offset"),
        ("loss: log_score", "simplex"),
        ("loss: log_score; constraint: simplex; offset: x3", "no offset"),
        ("loss: cox(event=x3); intercept: yes", "no intercept"),
        ("loss: cox", "event"),
        ("loss: tweedie(2)", "between 1 and 2"),
        ("loss: quantile(1)", "between 0 and 1"),
        ("loss: huber(0)", "δ"),
        ("loss: logistic(positive=yes)", "no class 'yes'"),
        ("loss: logistic; method: pls(2)", "squared loss only"),
        ("method: pls(2); penalty: lasso(1)", "takes the place"),
        ("loss: huber(1); prior: normal(1)", "needs a likelihood"),
        ("loss: logistic; prior: normal(1, noise=2)", "squared loss only"),
        ("prior: normal(1)", "noise"),
        ("loss: poisson; penalty: lasso(λ); tune: cv(metric=auc)", "cannot be scored"),
        ("loss: logistic; penalty: lasso(λ); tune: loo(metric=auc)", "no AUC"),
        ("loss: absolute; penalty: lasso(λ); tune: aic", "needs a likelihood"),
        ("penalty: lasso(λ); relax: 0; tune: bic", "Use cv"),
        ("penalty: lasso(1); relax: 1.5", "between 0 and 1"),
    ],
)
def test_an_undefined_combination_is_a_spec_error(spec, says):
    with pytest.raises(pensolve.SpecError, match=says):
        pensolve.fit(spec, draw("logistic"))


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (-1, 1), (9, 10), ("10", "9"), (0.5, 2.5)], ids=str)
def test_the_later_of_any_two_labels_is_positive_and_predictions_keep_their_type(labels, loss):
    table, spec = draw(loss), f"loss: {loss}; penalty: ridge(0.1)"
    model, plain = pensolve.fit(spec, table.assign(y=np.array(labels)[table.y])), pensolve.fit(spec, table)
    same_fit(model, plain)
    np.testing.assert_array_equal(model.predict(table), np.array(labels)[plain.predict(table)], strict=True)
    assert f"the positive class is {labels[1]}" in model.summary()


@pytest.mark.parametrize(("labels", "positive"), [(("a b", "c"), '"a b"'), ((False, True), "false"), ((-1, 1), "-1")])
def test_naming_the_earlier_label_positive_flips_the_coefficients_and_nothing_else(labels, positive):
    table = draw("logistic").assign(y=lambda table: np.array(labels)[table.y])
    model, plain = pensolve.fit(f"loss: logistic(positive={positive})", table), pensolve.fit("loss: logistic", table)
    close(model.coef, -plain.coef)
    close(model.predict_proba(table), plain.predict_proba(table))
    assert tuple(model.classes) == labels and list(model.predict(table)) == list(plain.predict(table))


def test_classes_are_sorted_whatever_order_the_table_declares():
    table, spec = draw("multinomial"), "loss: multinomial; penalty: ridge(0.1)"
    model = pensolve.fit(spec, table.assign(y=pd.Categorical.from_codes(table.y, ["low", "mid", "high"], ordered=True)))
    assert list(model.classes) == ["high", "low", "mid"]
    close(model.coef, pensolve.fit(spec, table).coef[:, [2, 0, 1]])


def test_proportions_weighted_by_their_trials_are_the_trials_written_out():
    trials, spec = 2 + np.arange(60) % 5, "loss: logistic; penalty: lasso(0.02)"
    wins = np.random.default_rng(0).binomial(trials, expit(X.x0 / 2))
    model = pensolve.fit(spec, X, wins / trials, weights=trials)
    long = pensolve.fit(spec, pd.concat([X, X]), np.repeat([1, 0], 60), weights=np.append(wins, trials - wins))
    same_fit(model, long, 1e-7)
    close(model.predict(X), long.predict_proba(X)[:, 1], 1e-7)


@pytest.mark.parametrize("penalty", ["lasso(λ)", "ridge(λ)", "lasso(0)"])
@pytest.mark.parametrize(
    ("loss", "intercept"),
    [
        ("logistic", np.log(3 / 7)),
        *[(loss, np.log(0.3)) for loss in ("poisson", "gamma", "tweedie(1.4)")],
        *[(loss, 0.3) for loss in ("huber(0.7)", "quantile(0.3)")],
    ],
)
def test_a_constant_response_gives_the_constant(loss, intercept, penalty):
    model = pensolve.fit(f"loss: {loss}; penalty: {penalty}; tune: cv(2)", X[:20], np.full(20, 0.3))
    close(np.append(model.coef, model.intercept), [0, 0, 0, 0, intercept])
    assert "lasso(λ)" not in penalty or not model.coef.any()
    assert "nan" not in model.summary()


@pytest.mark.parametrize("loss", [EFRON, BRESLOW])
def test_cox_with_one_time_for_all_gives_the_empty_model(loss):
    model = pensolve.fit(f"loss: {loss}; penalty: lasso(λ); tune: cv(3)", X.assign(y=5, died=1))
    assert np.abs(model.coef).max() < 1e-9


@pytest.mark.parametrize("loss", SMOOTH + KINKED)
def test_constant_features_get_0(loss):
    model = pensolve.fit(f"loss: {loss}; penalty: elastic_net(0.05, 0.8)", draw(loss, p=2).assign(x0=0.1, x1=0))
    assert not model.coef.any()


@pytest.mark.parametrize("unit", [1e-9, 1e7, 1e15])
@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("gamma", 0), ("tweedie(1.4)", 0.6)])
def test_huge_or_tiny_amounts_move_only_the_intercept_and_the_grid(loss, power, unit):
    table, spec = draw(loss), f"loss: {loss}; penalty: lasso(λ)"
    plain, scaled = pensolve.path(spec, table), pensolve.path(spec, table.assign(y=table.y * unit))
    close(scaled.lambdas, plain.lambdas * unit**power)
    close(scaled.coef, plain.coef, 1e-6)
    close(scaled.intercept, plain.intercept + np.log(unit), 1e-6)


@pytest.mark.parametrize("loss", ["logistic", "multinomial", "poisson", EFRON, "huber(0.7)", "quantile(0.3)"])
def test_a_feature_s_level_and_unit_change_nothing_else(loss):
    table, spec = draw(loss), f"loss: {loss}; penalty: ridge(0.01)"
    moved = pensolve.fit(spec, table.assign(x0=table.x0 + 1e6, x1=table.x1 * 1e7, x2=table.x2 * 1e-7))
    close(moved.coef_std, pensolve.fit(spec, table).coef_std, 1e-7)


@pytest.mark.parametrize("penalty", ["lasso(1)", "lasso(0.01)", "ridge(0.1)"])
def test_a_hinge_fit_of_noise_is_the_majority_class_with_all_its_rows_on_the_kink(penalty):
    for seed in range(8):
        y = np.random.default_rng(seed).permutation(60) >= 12
        model = pensolve.fit(f"loss: hinge; penalty: {penalty}", X[["x0", "x1"]], y)
        close([*model.coef, model.intercept, model.objective], [0, 0, 1, 0.4])


@pytest.mark.parametrize("loss", [EFRON, BRESLOW])
def test_a_cox_row_with_an_overwhelming_risk_that_dies_first_changes_nothing(loss):
    table = draw(loss)
    outlier = pd.concat([table, table[:1].assign(x0=1e4, y=0.5, died=1)], ignore_index=True)
    close(pensolve.fit(f"loss: {loss}", outlier).coef, pensolve.fit(f"loss: {loss}", table).coef, 1e-6)


def test_a_poisson_fit_without_standardizing_copes_with_a_feature_in_the_thousands():
    table = draw("poisson").assign(x0=lambda table: 2000 + 900 * table.x0)
    model = pensolve.fit("loss: poisson; penalty: ridge(1); standardize: no", table)
    close(matrix(table).T @ (table.y - model.predict(table)) / 60, model.coef, 1e-5)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("loss", ["logistic", "multinomial", "poisson", EFRON])
def test_a_rare_outcome_can_be_cross_validated(loss, count):
    rare, table = (np.arange(60) < count).astype(int), draw(loss)
    change = {"died": rare} if loss == EFRON else {"y": np.where(rare, 3, table.y) if loss == "multinomial" else rare}
    model = pensolve.fit(f"loss: {loss}; penalty: lasso(λ); tune: cv(5)", table.assign(**change))
    assert np.isfinite(model.cv.mean).all() and len(model.cv.lambdas) >= 100
    assert list(np.flatnonzero(model.cv.folds < 0)) == [0] * (count == 1)
    assert ("stayed in training" in model.summary()) == (count == 1)
