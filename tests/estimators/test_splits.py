from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

import pensolve
from pensolve.sklearn import StackingRegressor

X, Y = make_friedman1(120, n_features=5, noise=1, random_state=0)
ROWS = np.arange(len(Y))
SPEC = "penalty: uniform_shrink(λ); constraint: simplex"


def fit(cv, spec=SPEC, **options):
    return StackingRegressor([("ridge", Ridge()), ("nn", KNeighborsRegressor(3))], spec, cv=cv).fit(X, Y, **options)


def keeps_together(stack, labels):
    own = labels[stack.oof_rows_]
    return len(set(zip(own, stack.model_.cv.folds, strict=True))) == len(set(own))


@pytest.mark.parametrize("gap", [0, 4])
def test_a_time_series_leaves_early_rows_out_and_tunes_on_a_rolling_origin(gap):
    stack = fit(TimeSeriesSplit(3, gap=gap))
    assert_array_equal(stack.oof_rows_, ROWS[30:])
    assert_allclose(stack.oof_predictions_[:30, 0], Ridge().fit(X[: 30 - gap], Y[: 30 - gap]).predict(X[30:60]), 1e-12)
    direct = pensolve.fit(f"{SPEC}; tune: rolling(5, gap={gap})", stack.oof_predictions_, Y[30:])
    assert_array_equal(stack.model_.cv.scores, direct.cv.scores)
    assert_array_equal(stack.weights_, direct.coef)


def test_a_short_time_series_gets_fewer_origins():
    assert len(fit(TimeSeriesSplit(4, test_size=1)).model_.cv.scores) == 3


def test_splits_that_go_forward_through_unsorted_rows_are_tuned_in_their_own_order():
    years = ROWS % 6
    stack = fit([(years < year, years == year) for year in range(1, 6)])
    assert stack.model_.cv.scheme == "rolling"
    assert_array_equal(stack.model_.cv.folds, years[stack.oof_rows_] - 2)


def test_groups_in_a_time_series_are_its_periods():
    days = ROWS // 7
    stack = fit([(days < day, days == day) for day in range(5, 18)], groups=days)
    assert stack.model_.cv.scheme == "rolling"
    assert keeps_together(stack, days)


def test_a_copy_of_a_parsed_spec_still_gets_a_rolling_origin():
    assert fit(TimeSeriesSplit(3), deepcopy(pensolve.parse(SPEC))).model_.cv.scheme == "rolling"


def test_the_spec_has_the_last_word_on_tuning():
    assert fit(TimeSeriesSplit(3), f"{SPEC}; tune: cv(4)").model_.cv.scheme == "cv"


@pytest.mark.parametrize("cv", [4, GroupKFold(4)])
@pytest.mark.parametrize("tune", ["", "tune: cv(3, rule=1se)", "tune: loo"])
def test_groups_stay_together_in_the_splits_and_in_tuning(cv, tune):
    groups = np.array([f"site {row % 17}" for row in ROWS])
    stack = fit(cv, f"{SPEC}; {tune}", groups=groups)
    assert_array_equal(stack.oof_predictions_[:, 0], cross_val_predict(Ridge(), X, Y, groups=groups, cv=GroupKFold(4)))
    assert keeps_together(stack, groups)


@pytest.mark.parametrize(
    "cv", [RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), ShuffleSplit(6, random_state=0)]
)
def test_a_row_held_out_several_times_counts_once_and_stays_in_one_fold(cv):
    stack = fit(cv)
    rows = np.sort(np.concatenate([test for _, test in cv.split(X)]))
    assert_array_equal(stack.oof_rows_, rows)
    assert stack.model_.cv.scheme == "cv"
    assert keeps_together(stack, ROWS)
    shares = 1 / np.bincount(rows)[rows]
    direct = pensolve.fit(SPEC, stack.oof_predictions_, Y[rows], weights=shares, params=stack.model_.params)
    assert_allclose(stack.weights_, direct.coef, rtol=1e-9)


def test_a_generator_of_splits_serves_every_estimator():
    assert_array_equal(fit(KFold(3).split(X)).weights_, fit(3).weights_)


@pytest.mark.parametrize(
    ("cv", "message"),
    [([(ROWS, ROWS[:10])], "tests rows that it trains on"), ([(ROWS, [])], "no rows to test"), ([], "no splits")],
)
def test_unusable_splits_are_refused(cv, message):
    with pytest.raises(ValueError, match=message):
        fit(cv)
