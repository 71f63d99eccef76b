import numpy as np
import pytest
from builders import homes, regression

import pensolve
from pensolve.tuning.folds import fold_of

SPEC = "penalty: lasso(λ); λ = [1, 0.1]"


def folds(tune, n=53, seed=0, spec=SPEC, **options):
    return pensolve.fit(f"{spec}; tune: {tune}", *regression(n, seed=seed), **options).cv.folds


@pytest.mark.parametrize(
    ("tune", "pinned"),
    [("cv(5)", [0, 4, 2, 1, 3, 0, 3, 4, 2, 1, 0, 3]), ("cv(5, seed=7)", [1, 0, 4, 2, 3, 3, 0, 2, 4, 1, 0, 1])],
)
def test_folds_are_the_same_in_every_release(tune, pinned):
    assert folds(tune, 12).tolist() == pinned


@pytest.mark.parametrize(("tune", "k"), [("cv", 10), ("cv(2)", 2), ("cv(k=7, seed=3)", 7)])
def test_each_run_of_k_rows_holds_every_fold_once(tune, k):
    runs = folds(tune, 70).reshape(-1, k)
    assert (np.sort(runs) == np.arange(k)).all()
    assert (runs != runs[0]).any()


def test_a_row_s_fold_depends_on_neither_the_spec_the_values_nor_later_rows():
    assert np.array_equal(folds("cv(5)", 23, seed=1, spec="penalty: ridge(λ)"), folds("cv(5)")[:23])


def test_folds_do_not_depend_on_how_the_ranks_are_split():
    ranks = np.random.default_rng(0).permutation(1000) + 2**40
    parts = [fold_of(part, 7, 3) for part in np.split(ranks, [1, 10, 333])]
    assert np.array_equal(np.concatenate(parts), fold_of(ranks, 7, 3))


def test_rows_of_weight_0_have_no_fold_and_no_rank():
    kept = np.arange(53) % 5 > 0
    found = folds("cv(4)", weights=kept)
    assert (found[~kept] == -1).all()
    assert np.array_equal(found[kept], folds("cv(4)", kept.sum()))


def test_by_keeps_each_group_in_one_fold():
    table = homes().assign(street=[f"s{number % 12}" for number in range(60)])
    model = pensolve.fit(f"{SPEC}; tune: cv(4, by=street)", table)
    assert (model.cv.folds.reshape(5, 12) == model.cv.folds[:12]).all()
    assert np.bincount(model.cv.folds).tolist() == [15] * 4
    assert len(model.feature_names) == 5


def test_given_folds_may_be_a_column_or_any_labels():
    labels = np.array(["b", "c", "a"])[np.arange(60) % 3]
    named = pensolve.fit(f"{SPEC}; tune: cv(folds=part)", homes().assign(part=labels)).cv
    passed = pensolve.fit(SPEC, homes(), folds=labels).cv
    assert named.folds.tolist() == [1, 2, 0] * 20
    assert np.array_equal(named.scores, passed.scores)


def test_loo_has_one_row_a_fold():
    assert folds("loo", 12).tolist() == list(range(12))


@pytest.mark.parametrize(
    ("tune", "options", "says"),
    [
        ("cv(5)", {"n": 4}, "at least 5 rows"),
        ("cv", {"n": 1}, "at least 2 rows"),
        ("cv", {"folds": [1] * 53}, "same fold"),
    ],
)
def test_too_few_rows_or_folds_are_refused(tune, options, says):
    with pytest.raises(pensolve.DataError, match=says):
        folds(tune, **options)
