import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from builders import close, homes, regression, row_weights, same_fit
from losses.outcomes import class_stack
from numpy.testing import assert_array_equal
from scipy.special import expit, softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import Lasso, LassoCV, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_sample_weight_equivalence_on_dense_data,
    parametrize_with_checks,
)

import pensolve
from pensolve.sklearn import Classifier, Regressor

X, Y = regression()
RAW_LASSO = "penalty: lasso(λ); standardize: no"
TREES = np.array(["elm", "fir", "oak"])[np.digitize(Y, [3, 5])]


@parametrize_with_checks(
    [
        Regressor("penalty: lasso(λ)"),
        Regressor("loss: poisson; penalty: elastic_net(λ, α); missing: mean", λ=0.01, alpha=0.5),
        Classifier("penalty: ridge(λ)", λ=0.1),
        Classifier("loss: hinge; penalty: ridge(0.1)"),
    ]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_a_tuned_classifier_takes_weights_for_repeated_rows():
    check_sample_weight_equivalence_on_dense_data("Classifier", Classifier("penalty: ridge(λ)"))


@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_scikit_learns_check_of_column_names(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind("penalty: ridge(0.1)"))


@pytest.mark.parametrize("name", ["λ", "lambda", "lambda_"])
def test_a_search_over_lambda_in_a_pipeline_agrees_with_scikit_learns_lasso(name):
    def search(estimator, key):
        return GridSearchCV(make_pipeline(StandardScaler(), estimator), {key: [0.01, 0.1, 1]}, cv=3).fit(X, Y)

    ours, theirs = search(Regressor(RAW_LASSO, λ=9), f"regressor__{name}"), search(Lasso(tol=1e-12), "lasso__alpha")
    close(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], 1e-6)
    close(ours.best_estimator_[-1].coef_, theirs.best_estimator_[-1].coef_, 1e-6)
    close(pickle.loads(pickle.dumps(ours)).predict(X), ours.predict(X), 0)


def test_keywords_win_over_params_which_win_over_the_spec():
    regressor = Regressor("penalty: elastic_net(λ, α); λ = 1; α = 1", params={"lambda": 2, "α": 0.5}, λ=3)
    assert clone(regressor).fit(X, Y).model_.params == {"lambda": 3, "alpha": 0.5}
    assert "λ=3" in repr(regressor) and "λ" in estimator_html_repr(regressor)


def test_a_misspelt_hyperparameter_is_refused_by_fit():
    with pytest.raises(pensolve.SpecError, match="Did you mean 'lambda'"):
        Regressor(RAW_LASSO).set_params(lamda=1).fit(X, Y)


def test_cv_gives_the_folds_that_scikit_learn_would_use():
    grid, splitter = [1, 0.1, 0.01], KFold(4, shuffle=True, random_state=0)
    ours, theirs = Regressor(RAW_LASSO, cv=splitter, λ=grid), LassoCV(alphas=grid, cv=splitter, tol=1e-12)
    close(ours.fit(X, Y).model_.cv.scores, theirs.fit(X, Y).mse_path_.T, 1e-6)
    with pytest.raises(ValueError, match="tune: rolling"):
        ours.set_params(cv=TimeSeriesSplit()).fit(X, Y)


def test_routing_brings_weights_and_groups_through_a_search():
    groups, weights = np.arange(len(Y)) % 6, row_weights()
    with config_context(enable_metadata_routing=True):
        regressor = Regressor("penalty: elastic_net(λ, α)", cv=2, λ=[0.1, 1])
        regressor.set_fit_request(groups=True, sample_weight=True).set_score_request(sample_weight=True)
        search = GridSearchCV(regressor, {"α": [0.5]}, cv=GroupKFold(2)).fit(X, Y, groups=groups, sample_weight=weights)
    model = search.best_estimator_.model_
    assert pd.Series(model.cv.folds).groupby(groups).nunique().max() == 1
    same_fit(model, pensolve.fit(regressor.spec, X, Y, weights=weights, params=model.params), 1e-6)


@pytest.mark.parametrize("convert", [lambda table: table.astype({"region": "category"}), pl.from_pandas, pa.table])
def test_a_spec_names_a_frame_s_columns_of_any_type(convert):
    table = homes().assign(base=row_weights())
    spec = 'penalty: ridge(0.1) on all except age; constraint: "region=west" >= 0; offset: log(base)'
    features, expected = convert(table.drop(columns="y")), pensolve.fit(spec, table)
    regressor = Regressor(spec).fit(features, table.y)
    same_fit(regressor.model_, expected)
    close(regressor.predict(features), expected.predict(table))
    assert regressor.feature_names_in_.tolist() == ["size", "age", "region", "base"]


def test_columns_go_by_position_where_only_one_side_has_names():
    frame, spec = pd.DataFrame(X).add_prefix("c"), "penalty: ridge(1); features: all except {}"
    named, bare = Regressor(spec.format("c0")).fit(frame, Y), Regressor(spec.format("x0")).fit(pd.DataFrame(X), Y)
    with pytest.warns(UserWarning, match="feature names"):
        close(named.predict(X), bare.predict(frame))


def test_sparse_input_stays_sparse_and_gives_the_dense_fit(monkeypatch):
    dense = np.where(X > 0, X, 0)
    expected = pensolve.fit(RAW_LASSO, dense, Y, weights=row_weights(), λ=0.1)
    monkeypatch.setattr(sp.csr_array, "toarray", pytest.fail)
    same_fit(Regressor(RAW_LASSO, λ=0.1).fit(sp.csr_array(dense), Y, row_weights()).model_, expected, 1e-6)


def test_bad_data_is_both_kinds_of_error_and_says_where():
    gaps = X.copy()
    gaps[4, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 5, column 'x2'") as caught:
        Regressor("").fit(gaps, Y)
    assert isinstance(caught.value, pensolve.DataError) and caught.value.row == 5
    assert Classifier("penalty: ridge(1); missing: drop").fit(gaps, TREES).predict(gaps)[4] is None


@pytest.mark.parametrize(
    ("loss", "y"),
    [
        ("", TREES),
        ("", TREES == "oak"),
        ("", np.where(TREES == "oak", "10", "9")),
        ("; loss: logistic(positive=elm)", np.where(TREES == "oak", "oak", "elm")),
    ],
)
def test_a_classifier_is_laid_out_as_logistic_regression_is(loss, y):
    ours = Classifier(f"penalty: ridge(0.1); standardize: no{loss}").fit(X, y)
    theirs = LogisticRegression(C=1 / (0.1 * len(y)), tol=1e-12, solver="newton-cg").fit(X, y)
    for name in "coef_", "intercept_":
        close(getattr(ours, name), getattr(theirs, name), 1e-5)
    for name in "decision_function", "predict_proba":
        close(getattr(ours, name)(X), getattr(theirs, name)(X), 1e-5)
    assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)


def test_a_class_of_no_weight_keeps_its_column():
    classifier = Classifier("penalty: ridge(0.1)").fit(X, TREES, sample_weight=TREES != "fir")
    chances = classifier.predict_proba(X)
    assert not chances[:, 1].any()
    close(chances, softmax(X @ classifier.coef_.T + classifier.intercept_, axis=1))


def test_a_spec_s_file_without_a_loss_may_ask_for_a_metric_of_classes(tmp_path):
    (file := tmp_path / "spec.pen").write_text("penalty: ridge(λ)\ntune: cv(3, metric=auc) # loss:", encoding="utf-8")
    classifier = Classifier(file, λ=[0.1, 1]).fit(X, TREES == "oak")
    assert (classifier.model_.outcome.loss, classifier.model_.cv.metric) == ("logistic", "auc")
    close(classifier.predict_proba(X)[:, 1], expit(classifier.decision_function(X)))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifier_mixes_probabilities_under_the_log_score(classes):
    spec, table, chances = class_stack(classes)
    classifier = Classifier(spec).fit(features := table.drop(columns="y"), table.y)
    close(classifier.predict_proba(features), classifier.model_.coef @ chances)
    assert_array_equal(classifier.predict(features), classifier.model_.predict(table))


@pytest.mark.parametrize(
    ("estimator", "says"),
    [(Regressor("loss: hinge"), "Use Classifier"), (Classifier("loss: squared"), "Use Regressor")],
)
def test_a_loss_of_the_other_kind_is_refused(estimator, says):
    with pytest.raises(pensolve.SpecError, match=says):
        estimator.fit(X, Y > 4)


def test_a_parsed_spec_keeps_the_definitions_that_it_used(tmp_path):
    (tmp_path / "own.pen").write_text("define penalty own(b, λ) = λ * sum(b^2) / 2")
    (tmp_path / "spec.pen").write_text('use "own.pen"; penalty: own(0.1)')
    classifier = Classifier(pensolve.parse(tmp_path / "spec.pen")).fit(X, Y > 4)
    close(classifier.coef_, Classifier("penalty: ridge(0.1)").fit(X, Y > 4).coef_, 1e-6)


def test_groups_follow_the_specs_count_of_folds_and_never_replace_a_rolling_origin():
    groups = np.arange(len(Y)) % 6
    assert len(Regressor(f"{RAW_LASSO}; tune: cv(3)").fit(X, Y, groups=groups).model_.cv.scores) == 3
    with pytest.raises(ValueError, match="train on the future"):
        Regressor(f"{RAW_LASSO}; tune: rolling").fit(X, Y, groups=groups)


@pytest.mark.parametrize("tune", ["aic", "bic"])
def test_groups_leave_a_criterion_alone_and_cv_takes_its_place(tune):
    regressor, groups = Regressor(f"{RAW_LASSO}; tune: {tune}"), np.arange(len(Y)) % 6
    assert regressor.fit(X, Y, groups=groups).model_.cv.scheme == tune
    with pytest.warns(pensolve.PensolveWarning, match="in place of"):
        assert len(regressor.set_params(cv=3).fit(X, Y).model_.cv.scores) == 3


@pytest.mark.parametrize(("body", "built_in"), [("pos(1 - y*f)", "hinge"), ("softplus(-y*f)", "logistic")])
def test_a_defined_loss_reads_two_classes_as_signs(body, built_in, tmp_path):
    y, rest = np.where(TREES == "oak", "oak", "elm"), "penalty: ridge(λ); λ = [0.1, 1]; tune: cv(3, metric=auc)"
    own = Classifier(f"define loss own(y, f) = {body}; loss: own; {rest}").fit(X, y)
    expected = Classifier(f"loss: {built_in}; {rest}").fit(X, y)
    close(own.coef_, expected.coef_, 1e-4)
    close(own.model_.cv.scores, expected.model_.cv.scores)
    own.model_.save(tmp_path / "model.json")
    for model in own, pickle.loads(pickle.dumps(own)), pensolve.load(tmp_path / "model.json"):
        assert_array_equal(model.predict(X), expected.predict(X))
    assert not hasattr(own, "predict_proba")
    with pytest.raises(ValueError, match="Only binary"):
        own.fit(X, TREES)


@pytest.mark.parametrize("body", ["softplus(f) - y*f", "pos(1 - (2*y - 1)*f)"])
def test_a_defined_loss_that_was_written_for_0_and_1_is_refused(body):
    with pytest.raises(pensolve.SpecError, match="y = −1 and y = 1"):
        Classifier(f"define loss own(y, f) = {body}; loss: own; penalty: ridge(1)").fit(X, Y > 4)
