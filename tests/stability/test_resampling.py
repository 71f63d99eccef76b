import numpy as np
import pandas as pd
import pytest
from builders import STACK, close, homes, regression, row_weights, stack

import pensolve
from pensolve.fitting.samples import Samples

X, Y = regression()
TABLE = pd.DataFrame(X[:, :3], columns=["a", "b", "c"]).assign(y=Y)


@pytest.fixture
def drawn(spy):
    """`drawn(spec, …)` returns the result, and the rows' weights in each resample."""
    calls = spy(Samples, "reweighted")

    def run(*arguments, resamples=30, **options):
        result = pensolve.stability(*arguments, resamples=resamples, n_jobs=1, **options)
        return result, np.array([given[1] for given, _ in calls[-resamples:]])

    return run


def test_each_draw_is_the_fit_to_its_rows_at_the_tuned_value(drawn):
    result, counts = drawn("penalty: lasso(λ)", X, Y, resamples=21)
    assert result.model.params == pensolve.fit("penalty: lasso(λ)", X, Y).params
    assert set(counts.sum(axis=1)) == {60}
    assert len(np.unique(counts, axis=0)) == 21
    rows = [np.repeat(np.arange(60), count.astype(int)) for count in counts]
    fits = np.array([pensolve.fit("penalty: lasso(λ)", X[at], Y[at], params=result.model.params).coef for at in rows])
    close(result.draws, fits, 1e-6)
    close([result.lower, result.upper], np.sort(fits, axis=0)[[1, -2]], 1e-6)
    close(result.selection_rate, np.mean(fits != 0, axis=0))


def test_counts_multiply_the_given_weights_and_keep_their_total(drawn):
    counts = drawn("penalty: ridge(1)", X, Y)[1]
    expected = counts * row_weights() * (row_weights().sum() / (counts @ row_weights()))[:, None]
    close(drawn("penalty: ridge(1)", X, Y, weights=row_weights())[1], expected)


def test_draws_depend_on_the_seed_but_not_on_threads_or_their_number():
    def draws(seed, resamples, n_jobs):
        spec = f"penalty: lasso(0.1); tune: cv(seed={seed})"
        return pensolve.stability(spec, X, Y, resamples=resamples, n_jobs=n_jobs).draws

    assert np.array_equal(draws(0, 12, 3)[:8], draws(0, 8, 1))
    assert not np.array_equal(draws(1, 8, 1), draws(0, 8, 1))


def test_groups_are_drawn_whole(drawn):
    result, counts = drawn("penalty: ridge(1); tune: cv(by=g)", TABLE.assign(g=np.arange(60) % 12))
    assert not np.ptp(counts.reshape(30, 5, 12), axis=1).any()
    assert np.ptp(counts, axis=1).all()
    assert result.scheme == "whole groups of g"


@pytest.mark.parametrize(("gap", "length"), [(0, 4), (5, 6)])
def test_periods_are_drawn_in_runs(drawn, gap, length):
    X, y = regression(120)
    times = np.random.default_rng(0).permutation(120) // 2
    table = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(y=y, t=times)
    _, counts = drawn(f"penalty: ridge(1); tune: rolling(time=t, gap={gap})", table)
    by_period = counts[:, np.argsort(times)].reshape(30, 60, 2)
    assert not np.ptp(by_period, axis=2).any()
    for present in by_period[..., 0] > 0:
        runs = np.diff(np.flatnonzero(np.tile(~present, 2))) - 1
        assert runs[runs > 0].min() >= length


def test_every_class_keeps_its_size(drawn):
    labels = np.repeat(["rare", "some", "most"], [1, 9, 50])
    result, counts = drawn("loss: multinomial; penalty: ridge(0.1)", X, labels)
    assert {(row[0], row[1:10].sum(), row[10:].sum()) for row in counts} == {(1, 9, 50)}
    row = result.to_frame().row(5, named=True)
    assert (row["feature"], row["class"], row["upper"]) == ("x1", "some", result.upper[1, 2])


@pytest.mark.parametrize("tune", ["cv", "cv(by=g)", "rolling(time=g)"])
@pytest.mark.parametrize("loss", ["logistic", "poisson", "cox(event=e)"])
def test_a_lone_outcome_never_vanishes(drawn, loss, tune):
    table = TABLE.assign(g=np.arange(60) // 3, e=(np.arange(60) == 7) * 1)
    table["y"] = np.exp(Y / 5) if "cox" in loss else table["e"]
    result, counts = drawn(f"features: a, b; loss: {loss}; penalty: ridge(1); tune: {tune}", table, resamples=15)
    assert counts[:, 7].all()
    assert len(result.draws) == 15


@pytest.mark.parametrize(
    ("spec", "data"),
    [
        ("method: sparse_pls(2, 0.5)", (X, Y)),
        ("penalty: lasso(0.3); relax: 0", (X, Y)),
        ("loss: quantile(0.3); penalty: lasso(0.05)", (X, Y)),
        ("loss: hinge; penalty: ridge(0.1)", (X, np.greater(Y, 4))),
        ("loss: log_score; constraint: simplex", (np.exp(-(stack()[0] ** 2) / 8),)),
    ],
)
def test_any_model_is_resampled(drawn, spec, data):
    result, counts = drawn(spec, *data, resamples=3)
    close(result.draws[-1], pensolve.fit(spec, *data, weights=counts[-1]).coef, 1e-6)


def test_resamples_without_a_fit_are_counted_and_reported(drawn):
    x = np.linspace(-1, 1, 20)
    with pytest.warns(pensolve.PensolveWarning, match="resamples could not be fitted"):
        result, counts = drawn("loss: logistic", x[:, None], (x > 0) | (x == x[0]))
    separated = int(np.sum(counts[:, 0] == 0))
    assert result.failures == {"there was no finite solution": separated}
    assert len(result.draws) == 30 - separated
    assert f"{separated} of 30 resamples could not be fitted" in result.summary()


def test_it_is_an_error_if_no_resample_can_be_fitted():
    with pytest.raises(pensolve.SolveError, match="no resample could be fitted: the relax refit did not exist"):
        pensolve.stability("penalty: ridge(1); relax: 0", *regression(12, 11), resamples=5)


@pytest.mark.parametrize(("level", "affected"), [("zone", [5]), ("bay", [2, 3, 4, 5])])
def test_a_resample_has_no_say_on_a_level_that_it_lacks(drawn, level, affected):
    table = homes()
    table.loc[0, "region"] = level  # "bay" sorts first, so the other levels are measured from it
    result, counts = drawn("loss: squared", table)
    assert np.array_equal(np.isnan(result.draws), np.outer(counts[:, 0] == 0, np.isin(range(6), affected)))
    close(result.upper[5], np.percentile(result.draws[counts[:, 0] > 0, 5], 95))
    assert result.selection_rate[5] == 1


@pytest.mark.parametrize("options", [{"resamples": 1}, {"resamples": 2.5}, {"noise": -1}, {"noise": np.nan}])
def test_bad_options_are_refused(options):
    with pytest.raises(pensolve.SpecError, match=next(iter(options))):
        pensolve.stability(STACK, *stack(), **options)


def test_one_group_cannot_be_resampled():
    with pytest.raises(pensolve.DataError, match="at least 2 groups"):
        pensolve.stability("penalty: ridge(1); tune: cv(by=g)", TABLE.assign(g="only"))
