import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from builders import STACK, close, homes, regression, row_weights, same_fit, stack
from sklearn.linear_model import RidgeCV

import pensolve

LASSO = "penalty: lasso(λ)"
VALUES = [3, 1, 0.5, 0.2, 0.1, 0.01]


def frame(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def with_gaps():
    table = homes()
    table.loc[::7, "age"] = table.loc[1::5, "region"] = None
    return table


def with_rare_level():
    table = homes()
    table.loc[5, "region"] = "abroad"
    return table


def with_outlier():
    table = frame(*regression())
    table.loc[0, "x4"] = 1e9
    return table


CASES = {
    "tall": (LASSO, frame(*regression())),
    "wide": (LASSO, frame(*regression(24, 70))),
    "ridge without an intercept": ("penalty: ridge(λ); intercept: no", frame(*regression())),
    "stack": (STACK, frame(*stack())),
    "offset": (f"{LASSO}; offset: x5", frame(*regression())),
    "prior": ("prior: normal(1/λ, noise=3)", frame(*regression())),
    "categorical": ("penalty: ridge(λ)", homes()),
    "filled": ("penalty: ridge(λ); missing: mean", with_gaps()),
    "level in one fold": ("penalty: ridge(λ)", with_rare_level()),
    "free level in one fold": (f"{LASSO} on size, age", with_rare_level()),
    "column in one fold": (LASSO, frame(*regression()).assign(rare=np.eye(60)[3])),
    "outlier": (LASSO, with_outlier()),
}


def refits(spec, table, weights, folds):
    """Return every row's prediction at every λ, from a plain fit on the rows outside its fold."""
    predictions = np.empty((len(table), len(VALUES)))
    for held in (folds == fold for fold in np.unique(folds)):
        for at, λ in enumerate(VALUES):
            predictions[held, at] = pensolve.fit(spec, table[~held], weights=weights[~held], λ=λ).predict(table[held])
    return predictions


@pytest.mark.filterwarnings("ignore:.*not seen in training")
@pytest.mark.parametrize("case", CASES)
def test_cross_validation_equals_plain_refits(case):
    spec, table = CASES[case]
    weights, folds = row_weights(len(table)), np.arange(len(table)) % 7 % 4
    predictions = refits(spec, table, weights, folds)
    errors, shares = table.y.to_numpy()[:, None] - predictions, np.bincount(folds, weights) / weights.sum()
    for rule, metric, losses in ("min", "mse", errors**2), ("1se", "mse", errors**2), ("min", "mae", np.abs(errors)):
        scores = np.array([np.average(losses[folds == fold], 0, weights[folds == fold]) for fold in range(4)])
        mean = shares @ scores
        se, best = np.sqrt(shares @ (scores - mean) ** 2 / 3), np.argmin(mean)
        simplest = np.argmax(mean <= mean[best] + se[best])
        chosen = simplest if rule == "1se" else best

        tuned = f"{spec}; tune: cv(rule={rule}, metric={metric})"
        model = pensolve.fit(tuned, table, weights=weights, folds=folds, λ=VALUES)
        close(model.cv.scores / scores, np.ones_like(scores))
        close(model.cv.mean, mean)
        close(model.cv.se, se)
        close(model.cv.predictions, predictions[:, chosen])
        assert (model.cv.lambda_min, model.cv.lambda_1se) == (VALUES[best], VALUES[simplest])
        assert model.params == {"lambda": VALUES[chosen]}
        same_fit(model, pensolve.fit(spec, table, weights=weights, λ=VALUES[chosen]))


def test_every_backend_gives_one_curve(backend):
    X, y = regression()
    close(pensolve.fit(LASSO, X, y, λ=VALUES, backend=backend).cv.scores, pensolve.fit(LASSO, X, y, λ=VALUES).cv.scores)


def test_loo_matches_the_hat_matrix_shortcut():
    X, y = regression(20)
    cv = pensolve.fit("penalty: ridge(λ); standardize: no; tune: loo", X, y, λ=VALUES).cv
    close(cv.scores, RidgeCV(19 * np.array(VALUES), store_cv_results=True).fit(X, y).cv_results_)


def test_a_fold_of_weight_0_is_no_fold():
    (X, y), folds = regression(), np.arange(60) % 4
    weighted = pensolve.fit(LASSO, X, y, weights=(kept := folds != 1), folds=folds, λ=VALUES).cv
    dropped = pensolve.fit(LASSO, X[kept], y[kept], folds=folds[kept], λ=VALUES).cv
    close([weighted.mean, weighted.se], [dropped.mean, dropped.se])
    assert np.array_equal(np.isnan(weighted.predictions), ~kept)


def test_tiny_held_out_errors_keep_their_digits():
    X, noise = regression()
    y, folds = X[:, :3] @ [2, -1, 1] + 1e-7 * noise, np.arange(60) % 3
    cv = pensolve.fit("penalty: ridge(λ)", X, y, folds=folds, λ=[1e-9, 0]).cv
    held = folds == 0
    errors = y[held] - pensolve.fit("", X[~held], y[~held]).predict(X[held])
    close(cv.scores[0, 1], np.mean(errors**2), 1e-6)


def test_several_names_are_tuned_together_and_1se_holds_the_others_at_their_best():
    spec, (X, y) = "penalty: elastic_net(λ, α); tune: cv(5, rule=1se)", regression()
    singles = {α: pensolve.fit(spec, X, y, α=α) for α in (0.05, 0.5, 1)}
    best = min(singles.values(), key=lambda model: model.cv.mean.min())
    model = pensolve.fit(spec, X, y, α=list(singles))
    assert model.params == best.params
    close(model.cv.mean, best.cv.mean)
    same_fit(model, best)
    for α, single in singles.items():
        close(model.cv.table.filter(alpha=α)["mean"], single.cv.mean)


def test_1se_takes_the_smallest_radius():
    cv = pensolve.fit("constraint: l1_ball(t); t = linspace(0.5, 6, 12); tune: cv(4, rule=1se)", *regression()).cv
    best = np.argmin(cv.mean)
    assert cv.lambda_1se == cv.lambdas[cv.mean <= cv.mean[best] + cv.se[best]].min() < cv.lambda_min


def test_1se_says_so_when_it_chooses_the_empty_model():
    model = pensolve.fit(f"{LASSO}; tune: cv(rule=1se)", regression()[0], regression(seed=5)[1])
    assert not model.coef.any()
    assert "empty model" in model.summary()


@pytest.mark.parametrize(
    ("shape", "stored", "backend"),
    [
        ((9000, 40), np.asarray, "native"),
        ((30, 40_000), np.asarray, "native"),
        ((40, 300), sp.csc_array, "native"),
        ((60, 6), np.asarray, "osqp"),
        ((60, 6), np.asarray, "cvxpy"),
    ],
)
def test_results_are_identical_for_any_n_jobs(shape, stored, backend):
    X, y = regression(*shape)
    first, *others = (
        pensolve.fit(f"{LASSO}; tune: cv(3)", stored(X), y, λ=VALUES[:4], backend=backend, n_jobs=n_jobs)
        for n_jobs in (1, 3, None)
    )
    for other in others:
        same_fit(other.path, first.path, 0)
        close(other.cv.scores, first.cv.scores, 0)
        close(other.cv.predictions, first.cv.predictions, 0)


def test_progress_stays_off_standard_output_and_changes_nothing(capsys):
    shown, hidden = (pensolve.fit(LASSO, *regression(), λ=VALUES, progress=wanted) for wanted in (True, False))
    close(shown.cv.scores, hidden.cv.scores, 0)
    assert capsys.readouterr().out == ""
