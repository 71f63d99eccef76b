import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from pensolve.sklearn import StackingClassifier, StackingRegressor

X, Y = make_friedman1(90, n_features=5, noise=1, random_state=0)
REGRESSORS = [("linear", Ridge()), ("tree", DecisionTreeRegressor(max_depth=3, random_state=0))]
CLASSIFIERS = [("linear", LogisticRegression()), ("tree", DecisionTreeClassifier(max_depth=3, random_state=0))]


# λ is fixed because repeating a row, unlike weighting it, changes the folds that would tune λ.
@parametrize_with_checks(
    [StackingRegressor(REGRESSORS, cv=3, params={"λ": 0.1}), StackingClassifier(CLASSIFIERS, cv=3, params={"λ": 0.1})]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_nested_parameters_are_read_and_set():
    original = StackingRegressor(REGRESSORS)
    changed = clone(original).set_params(tree__max_depth=1, linear=Ridge(), linear__alpha=7)
    assert [changed.get_params()[key] for key in ("tree__max_depth", "linear__alpha")] == [1, 7]
    assert [original.get_params()[key] for key in ("tree__max_depth", "linear__alpha")] == [3, 1]


def test_a_dropped_estimator_takes_no_part():
    stack = StackingRegressor([("first", Ridge(9)), *REGRESSORS]).set_params(first="drop").fit(X, Y)
    assert stack.named_estimators_.first == "drop"
    assert stack.model_.feature_names == ["linear", "tree"]
    assert_array_equal(stack.predict(X), StackingRegressor(REGRESSORS).fit(X, Y).predict(X))


def test_a_grid_search_tunes_a_stack_in_a_pipeline():
    grid = {"stackingregressor__linear": ["drop", Ridge()], "stackingregressor__tree__max_depth": [1]}
    search = GridSearchCV(make_pipeline(StandardScaler(), StackingRegressor(REGRESSORS)), grid, cv=2).fit(X, Y)
    assert [type(estimator) for estimator in search.best_estimator_[-1].estimators_] == [Ridge, DecisionTreeRegressor]
    assert search.best_estimator_[-1].named_estimators_.tree.get_depth() == 1


def test_metadata_routing_brings_groups_through_a_search():
    groups = np.arange(len(Y)) % 6
    with config_context(enable_metadata_routing=True):
        stack = StackingRegressor(REGRESSORS, cv=GroupKFold(2)).set_fit_request(groups=True)
        search = GridSearchCV(stack, {"tree__max_depth": [2]}, cv=GroupKFold(2)).fit(X, Y, groups=groups)
    assert len(search.best_estimator_.model_.cv.scores) == 6


@pytest.mark.parametrize(
    ("stack", "y"), [(StackingRegressor(REGRESSORS), Y), (StackingClassifier(CLASSIFIERS), Y > 14)]
)
def test_a_tuned_stack_survives_pickling(stack, y):
    loaded = pickle.loads(pickle.dumps(stack.fit(X, y)))
    assert_array_equal(loaded.predict(X), stack.predict(X))
    assert loaded.model_.summary() == stack.model_.summary()


def test_a_data_frame_reaches_the_estimators_untouched():
    frame = pd.DataFrame({"size": X[:, 3], "shop": np.where(X[:, 0] > 0.5, "a", "b")}, index=np.arange(len(Y))[::-1])
    encoded = make_pipeline(make_column_transformer((OneHotEncoder(), ["shop"]), ("passthrough", ["size"])), Ridge())
    stack = StackingRegressor([("encoded", encoded)]).fit(frame, pd.Series(Y, frame.index))
    assert stack.feature_names_in_.tolist() == ["size", "shop"]
    assert_array_equal(stack.predict(frame), encoded.fit(frame, Y).predict(frame))


@pytest.mark.parametrize(
    ("kind", "estimator", "y"), [(StackingRegressor, Ridge(), Y), (StackingClassifier, GaussianNB(), Y // 10)]
)
def test_names_may_hold_any_characters(kind, estimator, y):
    names = ["y", "Y", "all", "self", "λ", "*", "^a.*$", "k-NN (k=5); #1", '“it\'s”\n"so"', "2019"]
    stack = kind([(name, estimator) for name in names], cv=2, params={"λ": 1}).fit(X, y)
    assert stack.model_.feature_names == list(stack.named_estimators_) == names
    assert "k-NN (k=5); #1" in stack.model_.summary()


@pytest.mark.parametrize(
    ("estimators", "message"),
    [
        ([], "pairs"),
        ([Ridge()], "pairs"),
        ([("a", Ridge()), ("a", Ridge())], "two estimators are named 'a'"),
        ([("cv", Ridge())], "cannot be named 'cv'"),
        ([("", Ridge())], "cannot be named ''"),
        ([("a__b", Ridge())], "'__' separates"),
        ([("a", Ridge)], "must be an instance"),
        ([("a", "drop")], "every estimator is dropped"),
    ],
)
def test_a_bad_list_of_estimators_is_refused_by_fit_and_not_before(estimators, message):
    stack = clone(StackingRegressor(estimators)).set_params(cv=3)
    with pytest.raises(ValueError, match=message):
        stack.fit(X, Y)


def test_without_scikit_learn_the_import_says_what_to_install():
    code = "import sys; sys.modules['sklearn'] = None; import pensolve.sklearn"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install scikit-learn" in result.stderr.splitlines()[-1]
