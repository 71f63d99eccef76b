import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.dummy import DummyRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import pensolve
from pensolve.sklearn import StackingRegressor

X, Y = make_friedman1(120, n_features=5, noise=1, random_state=0)
ESTIMATORS = [("ridge", Ridge()), ("tree", DecisionTreeRegressor(max_depth=3, random_state=0))]


def out_of_fold(estimators, data=X, **options):
    return np.column_stack([cross_val_predict(estimator, data, Y, **options) for _, estimator in estimators])


@pytest.mark.parametrize("cv", [None, 3, KFold(4, shuffle=True, random_state=0)])
def test_weights_are_those_of_a_fit_to_cross_val_predict(cv):
    stack, predictions = StackingRegressor(ESTIMATORS, cv=cv).fit(X, Y), out_of_fold(ESTIMATORS, cv=cv)
    direct = pensolve.fit("loss: squared; penalty: uniform_shrink(λ); constraint: simplex", predictions, Y)
    assert_array_equal(stack.oof_predictions_, predictions)
    assert_array_equal(stack.weights_, direct.coef)
    assert stack.model_.params == direct.params


def test_a_memorizing_estimator_gets_no_undue_weight():
    y = X[:, 0] * 10 + np.random.default_rng(0).normal(size=len(X))
    stack = StackingRegressor([("linear", LinearRegression()), ("1-NN", KNeighborsRegressor(1))]).fit(X, y)
    assert_array_equal(stack.named_estimators_["1-NN"].predict(X), y)
    assert stack.weights_[1] < 0.1


def test_predictions_combine_estimators_refitted_on_all_rows_with_any_intercept():
    stack = StackingRegressor([("ridge", Ridge()), ("nn", KNeighborsRegressor())], "constraint: nonnegative").fit(X, Y)
    refitted = np.column_stack([Ridge().fit(X, Y).predict(X), KNeighborsRegressor().fit(X, Y).predict(X)])
    assert stack.model_.intercept != 0
    assert_allclose(stack.predict(X), stack.model_.intercept + refitted @ stack.weights_, rtol=1e-12)


def test_the_spec_knows_estimators_by_name():
    capped = StackingRegressor(ESTIMATORS, "constraint: simplex and ridge <= 0.25").fit(X, Y)
    assert_allclose(capped.weights_, [0.25, 0.75], rtol=1e-9)
    selected = StackingRegressor(ESTIMATORS, "features: tree; constraint: simplex").fit(X, Y)
    assert_allclose(selected.weights_, [0, 1], rtol=1e-12)


def test_params_give_hyperparameters_their_values():
    stack = StackingRegressor(ESTIMATORS, params={"λ": 1e9}).fit(X, Y)
    assert stack.model_.cv is None
    assert_allclose(stack.weights_, 0.5, atol=1e-8)


def test_a_single_estimator_gets_all_the_weight():
    assert_allclose(StackingRegressor(ESTIMATORS[:1]).fit(X, Y).weights_, [1], rtol=1e-12)


def test_sample_weight_reaches_the_estimators_and_the_weights():
    weights = np.random.default_rng(0).integers(0, 4, len(Y))
    stack = StackingRegressor(ESTIMATORS).fit(X, Y, sample_weight=weights)
    predictions = out_of_fold(ESTIMATORS, params={"sample_weight": weights})
    assert_allclose(stack.weights_, pensolve.fit(stack.spec, predictions, Y, weights=weights).coef, rtol=1e-12)
    assert_array_equal(stack.estimators_[0].coef_, Ridge().fit(X, Y, weights).coef_)


def test_sample_weight_reaches_the_last_step_of_a_pipeline():
    estimators = [("mean", make_pipeline(StandardScaler(), DummyRegressor())), *ESTIMATORS]
    stack = StackingRegressor(estimators).fit(X, Y, sample_weight=X[:, 0])
    assert_allclose(stack.estimators_[0][-1].constant_, np.average(Y, weights=X[:, 0]), rtol=1e-12)


def test_a_precomputed_kernel_is_split_along_both_axes():
    estimators = [(f"alpha={alpha}", KernelRidge(alpha=alpha, kernel="precomputed")) for alpha in (0.1, 10)]
    stack = StackingRegressor(estimators).fit(X @ X.T, Y)
    assert_allclose(stack.oof_predictions_, out_of_fold(estimators, X @ X.T), rtol=1e-10)


def test_workers_change_nothing():
    serial, parallel = (StackingRegressor(ESTIMATORS, n_jobs=n_jobs).fit(X, Y) for n_jobs in (1, 2))
    assert_array_equal(serial.predict(X), parallel.predict(X))


def test_an_estimator_that_fails_is_named():
    with pytest.raises(TypeError, match=r"(?s)sample_weight.*estimator 'nn'"):
        StackingRegressor([("nn", KNeighborsRegressor())]).fit(X, Y, sample_weight=X[:, 0])


def test_an_estimator_that_predicts_nan_is_named():
    class Undefined(Ridge):
        def predict(self, X):
            return np.full(len(X), np.nan)

    with pytest.raises(ValueError, match="'undefined' predicted NaN"):
        StackingRegressor([*ESTIMATORS, ("undefined", Undefined())]).fit(X, Y)


def test_classifiers_and_their_losses_are_refused():
    with pytest.raises(ValueError, match="'logit' is a classifier"):
        StackingRegressor([("logit", LogisticRegression())]).fit(X, Y)
    with pytest.raises(pensolve.SpecError, match="Use StackingClassifier"):
        StackingRegressor(ESTIMATORS, "loss: logistic").fit(X, Y)
