import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from builders import close, regression, row_weights
from losses.outcomes import deviance, draw
from sklearn.model_selection import TimeSeriesSplit

import pensolve
from pensolve.tuning.holdout import Holdout

VALUES = [1, 0.1, 0.001]
PERIODS = np.random.default_rng(0).permutation(np.arange(60) % 23)
DATES = pd.Timestamp("2019-11-20") + pd.to_timedelta(PERIODS * 9, unit="D")
TIMES = {
    "rows": None,
    "numbers": PERIODS * 1.5 - 12,
    "dates": DATES,
    "text": DATES.strftime("%Y-%m-%d"),
    "hours": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(PERIODS, unit="h"),
}


@pytest.mark.parametrize("time", TIMES)
@pytest.mark.parametrize(("loss", "gap", "window"), [("squared", 0, None), ("squared", 2, 5), ("poisson", 1, 9)])
def test_rolling_scores_the_splits_of_time_series_split(loss, gap, window, time):
    table, weights, spec = draw(loss), row_weights(), f"loss: {loss}; penalty: ridge(λ)"
    periods = np.arange(60) if time == "rows" else PERIODS
    scores, folds = [], np.full(60, -1)
    for fold, split in enumerate(TimeSeriesSplit(3, gap=gap, max_train_size=window).split(np.unique(periods))):
        train, test = (np.isin(periods, part) for part in split)
        etas = pensolve.path(spec, table[train], weights=weights[train], λ=VALUES).predict(table[test], type="link")
        scores.append([deviance(loss, table[test], eta, weights[test]) / weights[test].sum() for eta in etas.T])
        folds[test] = fold
    options = f"gap={gap}" + f", window={window}" * bool(window) + ", time=when" * (time != "rows")
    data = table if time == "rows" else table.assign(when=TIMES[time])
    cv = pensolve.fit(f"{spec}; tune: rolling(3, {options})", data, weights=weights, λ=VALUES).cv
    close(cv.scores, scores, 1e-7)
    assert list(cv.folds) == list(folds) and list(np.isnan(cv.predictions)) == list(folds < 0)


@pytest.mark.parametrize(
    ("tune", "says"),
    [("rolling(60)", "cannot make"), ("rolling(5, gap=10)", "cannot make"), ("rolling(time=day)", "order in time")],
)
def test_rolling_refuses_too_few_periods_and_ambiguous_dates(tune, says):
    table = draw("squared").assign(day=DATES.strftime("%d/%m/%Y"))
    with pytest.raises(pensolve.DataError, match=says):
        pensolve.fit(f"features: x0..x3; penalty: ridge(λ); tune: {tune}", table)


def test_rolling_leaves_out_a_split_that_has_seen_one_class_and_says_so():
    table = draw("logistic")
    table.loc[:15, "y"] = 0
    model = pensolve.fit("loss: logistic; penalty: ridge(λ); tune: rolling(3)", table, λ=VALUES)
    assert len(model.cv.scores) == 2 and "Left out 1 split" in model.summary()


@pytest.mark.parametrize(
    ("spec", "p", "options", "closed"),
    [
        ("penalty: ridge(λ); standardize: no", 4, {}, True),
        ("penalty: ridge(λ); standardize: no", 30, {}, True),
        ("penalty: ridge(λ); standardize: no; intercept: no; offset: x3", 4, {}, True),
        ("penalty: ridge(λ, factors={x0: 5}, toward={x1: 2}); standardize: no", 4, {}, True),
        ("penalty: ridge(λ) on x1..x3; standardize: no", 4, {}, None),
        ("penalty: ridge(λ); standardize: no", 4, {"stored": sp.csr_array}, None),
        ("penalty: ridge(λ); standardize: no", 4, {"weights": row_weights(14)}, None),
        ("penalty: ridge(λ); standardize: no; constraint: nonnegative", 4, {}, False),
        ("penalty: uniform_shrink(λ); constraint: sum(all) == 1", 4, {}, None),
        ("penalty: ridge(λ)", 4, {}, False),
    ],
)
def test_loo_equals_refits_and_needs_none_for_a_plain_ridge(spec, p, options, closed, spy):
    (X, y), weights = regression(14, p), options.get("weights", np.ones(14))
    rows = np.eye(14, dtype=bool)
    predictions = np.vstack(
        [pensolve.path(spec, X[~r], y[~r], weights=weights[~r], λ=VALUES).predict(X[r]) for r in rows]
    )
    refits, data = spy(Holdout, "score"), options.get("stored", np.asarray)(X)
    for metric, power in ("mse", 2), ("mae", 1):
        cv = pensolve.fit(f"{spec}; tune: loo(metric={metric})", data, y, weights=weights, λ=VALUES).cv
        close(cv.scores, np.abs(y[:, None] - predictions) ** power, 1e-7)
        close(cv.predictions, predictions[:, VALUES.index(cv.lambda_min)], 1e-7)
    assert closed is None or closed == (not refits)


def test_loo_of_a_likelihood_equals_refits():
    table, spec = draw("logistic", 14), "loss: logistic; penalty: ridge(λ)"
    etas = [pensolve.fit(spec, table.drop(row), λ=1).predict(table, type="link")[row] for row in range(14)]
    cv = pensolve.fit(f"{spec}; tune: loo", table, λ=[1, 0.1]).cv
    close(cv.mean[0], deviance("logistic", table, np.array(etas), np.ones(14)) / 14, 1e-7)
