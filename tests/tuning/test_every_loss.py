import numpy as np
import pandas as pd
import pytest
from builders import close, row_weights, same_fit, sd
from losses.outcomes import BRESLOW, EFRON, LIKELIHOODS, class_stack, deviance, draw, matrix, mean_of, total_loss
from sklearn.metrics import roc_auc_score

import pensolve
from pensolve.language.losses import LOSSES

VALUES, WEIGHTS, FOLDS = [0.3, 0.08, 0.01], row_weights(), np.arange(60) % 7 % 3
TUNED = [
    "logistic",
    "multinomial",
    "poisson",
    "gamma",
    "tweedie(1.4)",
    EFRON,
    BRESLOW,
    "huber(0.7)",
    "absolute",
    "hinge",
]


def score(metric, loss, table, eta, held):
    """One fold's score, given every row's η under that fold's fit."""
    weights, y, mean = WEIGHTS[held], table.y.to_numpy()[held], mean_of(loss, eta[held])
    if loss in (EFRON, BRESLOW):  # Verweij and van Houwelingen
        added = deviance(loss, table, eta, WEIGHTS) - deviance(loss, table[~held], eta[~held], WEIGHTS[~held])
        return added / weights.sum()
    if metric in ("loss", "deviance"):
        return (total_loss if metric == "loss" else deviance)(loss, table[held], eta[held], weights) / weights.sum()
    if metric == "auc":
        return roc_auc_score(y, mean, sample_weight=weights, multi_class="ovr")
    if metric == "error_rate":
        return np.average((eta[held] > 0 if eta.ndim == 1 else eta[held].argmax(axis=1)) != y, weights=weights)
    errors = (mean - y)[:, None] if eta.ndim == 1 else mean - np.eye(3)[y]
    return np.average(np.sum(np.abs(errors) ** (1 if metric == "mae" else 2), axis=1), weights=weights)


@pytest.mark.parametrize("loss", TUNED)
def test_cross_validation_equals_plain_refits_on_every_metric(loss):
    table, spec = draw(loss), f"loss: {loss}; penalty: elastic_net(λ, 0.8)"
    if loss != "multinomial":
        table, spec = table.assign(exposure=np.linspace(0.7, 1.5, 60)), f"{spec}; offset: log(exposure)"
    folds, shares = [fold == FOLDS for fold in range(3)], np.bincount(FOLDS, WEIGHTS) / WEIGHTS.sum()
    etas = [
        [pensolve.fit(spec, table[~held], weights=WEIGHTS[~held], λ=λ).predict(table, type="link") for λ in VALUES]
        for held in folds
    ]
    for metric in LOSSES[loss.split("(")[0]].metrics:
        model = pensolve.fit(f"{spec}; tune: cv(metric={metric})", table, weights=WEIGHTS, folds=FOLDS, λ=VALUES)
        scores = np.array([[score(metric, loss, table, eta, folds[at]) for eta in etas[at]] for at in range(3)])
        mean, sign = shares @ scores, -1 if metric == "auc" else 1
        se, best = np.sqrt(shares @ (scores - mean) ** 2 / 2), np.argmin(sign * mean.round(12))
        close(model.cv.scores, scores, 1e-6)
        close(model.cv.se, se, 1e-5)
        assert model.params["lambda"] == VALUES[best]
        assert model.cv.lambda_1se == VALUES[np.argmax(sign * (mean - mean[best]) <= se[best])]
        close(model.cv.predictions, mean_of(loss, np.array(etas)[FOLDS, best, np.arange(60)]), 1e-6)
    same_fit(model, pensolve.fit(spec, table, weights=WEIGHTS, λ=VALUES[best]), 1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_stack_of_classes_is_scored_by_its_held_out_mixture(classes):
    spec, table, _ = class_stack(classes)
    spec, codes = f"{spec}; penalty: uniform_shrink(λ)", np.unique(table.y, return_inverse=True)[1]
    held, weights = FOLDS == 0, WEIGHTS[FOLDS == 0]
    chances, y = pensolve.fit(spec, table[~held], weights=WEIGHTS[~held], λ=1).predict_proba(table[held]), codes[held]
    loss = np.average(-np.log(chances[np.arange(len(y)), y]), weights=weights)
    expected = {
        "loss": loss,
        "deviance": 2 * loss,
        "error_rate": np.average(chances.argmax(axis=1) != y, weights=weights),
        "auc": roc_auc_score(y, chances[:, 1] if classes == 2 else chances, sample_weight=weights, multi_class="ovr"),
    }
    for metric, value in expected.items():
        model = pensolve.fit(f"{spec}; tune: cv(metric={metric})", table, weights=WEIGHTS, folds=FOLDS, λ=[1, 0.1])
        close(model.cv.scores[0, 0], value, 1e-7)


@pytest.mark.parametrize("metric", ["deviance", "auc", "error_rate", "mse"])
def test_no_score_depends_on_which_class_is_positive(metric):
    spec = f"penalty: ridge(λ); tune: cv(3, metric={metric}); loss: logistic"
    plain, flipped = (pensolve.fit(spec + end, draw("logistic"), λ=VALUES) for end in ("", "(positive=0)"))
    close(flipped.cv.scores, plain.cv.scores)


@pytest.mark.filterwarnings("ignore:.*not seen in training")
@pytest.mark.parametrize(
    ("loss", "rest"),
    [
        *[(loss, "penalty: ridge(λ)") for loss in ("squared", "logistic", "multinomial", "poisson", EFRON, "absolute")],
        ("squared", "penalty: lasso(λ); relax: 0.5"),
        ("squared", "method: sparse_pls(2, λ)"),
        ("poisson", "prior: normal(λ)"),
    ],
)
def test_nothing_in_held_out_rows_reaches_their_fold_s_fit(loss, rest):
    """One row of the fold is kept as a witness, with a gap to fill. The fold's other rows change in every way."""
    table, spec = draw(loss).assign(w=WEIGHTS), f"loss: {loss}; {rest}; weights: w; missing: mean"
    table = table.assign(kind=np.array(["a", "b"])[np.arange(60) % 2])
    table.loc[[0, 1], "x0"] = np.nan
    changed, others = table.copy(), (FOLDS == 0) & (table.index > 0)
    changed.loc[others, ["x0", "x1", "w"]] = changed.loc[others, ["x0", "x1", "w"]].abs() * 3 + 1
    changed.loc[others, "y"], changed.loc[others, "kind"] = table.y[others].to_numpy()[::-1], "new"
    for data in table, changed:
        model = pensolve.fit(spec, data, folds=FOLDS, λ=[0.1, 0.05])
        alone = pensolve.fit(spec, table[FOLDS > 0], params=model.params)
        close(model.cv.predictions[0], mean_of(loss, alone.predict(table[:1], type="link"))[0], 1e-7)


@pytest.mark.parametrize("loss", ["logistic", "multinomial", "poisson", EFRON])
def test_1se_chooses_the_empty_model_on_a_small_noisy_sample_and_says_so(loss):
    noise, signal = draw(loss, 30).assign(**draw(loss, 30, seed=5).filter(like="x")), draw(loss, 200)
    for table, empty in (noise, True), (signal, False):
        model = pensolve.fit(f"loss: {loss}; penalty: lasso(λ); tune: cv(3, rule=1se)", table)
        assert (not model.coef.any()) == ("chose the empty model" in model.summary()) == empty


@pytest.mark.parametrize("loss", ["logistic", "multinomial", "hinge", EFRON])
def test_folds_share_out_each_class_evenly(loss):
    table = draw(loss)
    folds = pensolve.fit(f"loss: {loss}; penalty: ridge(λ); tune: cv(4)", table, λ=[1, 0.1]).cv.folds
    counts = pd.crosstab(folds, table.get("died", table.y)).to_numpy()
    assert len(counts) == 4 and np.ptp(counts, axis=0).max() <= 1


def test_classes_smaller_than_k_still_fill_every_fold():
    table = draw("logistic", 12).assign(y=[0, 1] * 6)
    folds = pensolve.fit("loss: logistic; penalty: ridge(λ); tune: cv(10)", table, λ=[1, 0.1]).cv.folds
    assert set(folds) == set(range(10))


def test_grouped_folds_keep_groups_whole_and_share_out_the_classes():
    group = np.arange(60) // 3
    table = draw("logistic").assign(patient=group, y=(group % 5 == 0).astype(int))
    for seed in range(3):
        spec = f"loss: logistic; penalty: ridge(λ); tune: cv(4, by=patient, seed={seed})"
        folds = pensolve.fit(spec, table, λ=[1, 0.1]).cv.folds
        assert not np.ptp(folds.reshape(20, 3), axis=1).any()
        assert list(np.bincount(folds, table.y)) == [3, 3, 3, 3]


@pytest.mark.parametrize("loss", ["logistic", "multinomial", EFRON])
def test_a_fold_of_weight_0_is_left_out(loss):
    table, spec, kept = draw(loss), f"loss: {loss}; penalty: lasso(λ)", FOLDS > 0
    model = pensolve.fit(spec, table, weights=WEIGHTS * kept, folds=FOLDS, λ=VALUES)
    without = pensolve.fit(spec, table[kept], weights=WEIGHTS[kept], folds=FOLDS[kept], λ=VALUES)
    close([model.cv.mean, model.cv.se], [without.cv.mean, without.cv.se])


def test_a_fold_with_one_class_has_a_deviance_but_no_auc():
    table, spec = draw("logistic"), "loss: logistic; penalty: ridge(λ)"
    folds = np.where(table.y == 1, FOLDS % 2, FOLDS)
    assert np.isfinite(pensolve.fit(spec, table, folds=folds, λ=VALUES).cv.scores).sum() == 9
    assert np.isfinite(pensolve.fit(f"{spec}; tune: cv(metric=auc)", table, folds=folds, λ=VALUES).cv.scores).sum() == 6


@pytest.mark.parametrize(("loss", "values"), [("huber(a)", [0.2, 2]), ("tweedie(a)", [1.1, 1.9])])
def test_a_loss_s_own_parameter_is_tuned_only_by_a_metric_that_does_not_depend_on_it(loss, values):
    table, spec = draw(loss), f"loss: {loss}; penalty: ridge(λ)"
    with pytest.raises(pensolve.SpecError, match="metric"):
        pensolve.fit(spec, table, a=values, λ=VALUES)
    spec += "; tune: cv(3, metric=mae)"
    model = pensolve.fit(spec, table, a=values, λ=VALUES)
    means = np.array([pensolve.fit(spec, table, a=value, λ=VALUES).cv.mean for value in values])
    close(model.cv.table.sort("a", "lambda", descending=[False, True])["mean"], means.ravel(), 1e-7)
    row, column = np.unravel_index(means.argmin(), means.shape)
    assert model.params == {"a": values[row], "lambda": VALUES[column]}
    close(pensolve.fit(spec, table, a=values, λ=VALUES[0]).cv.mean, means[::-1, 0], 1e-7)


@pytest.mark.parametrize("prior", ["normal", "laplace"])
def test_1se_takes_the_tightest_prior(prior):
    spec = f"loss: logistic; prior: {prior}(s); s = logspace(0.01, 10, 10); tune: cv(3, rule=1se)"
    cv = pensolve.fit(spec, draw("logistic")).cv
    assert cv.lambda_1se == cv.lambdas[cv.mean <= cv.mean.min() + cv.se[cv.mean.argmin()]].min()


def test_each_mix_gets_its_own_grid():
    table, spec = draw("logistic"), "loss: logistic; penalty: elastic_net(λ, α); tune: cv(3)"
    model, apart = pensolve.fit(spec, table, α=[0.25, 1]), [pensolve.fit(spec, table, α=α) for α in (0.25, 1)]
    tops = model.cv.table.group_by("alpha").max().sort("alpha")["lambda"]
    close(tops[0], 4 * tops[1])
    assert model.params == min(apart, key=lambda one: one.cv.mean.min()).params


@pytest.mark.parametrize(("rule", "price"), [("aic", 2), ("bic", np.log(WEIGHTS.sum()))])
@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
def test_a_criterion_is_the_deviance_plus_a_price_on_the_trace_of_the_hat_matrix(loss, rule, price):
    table, spec, total = draw(loss), f"loss: {loss}; penalty: elastic_net(λ, 0.3)", WEIGHTS.sum()
    expected = []
    for λ in VALUES:
        fit = pensolve.fit(spec, table, weights=WEIGHTS, λ=λ)
        eta, Z = fit.predict(table, type="link"), (matrix(table) / sd(matrix(table), WEIGHTS))[:, fit.coef != 0]
        mean, lack = mean_of(loss, eta), deviance(loss, table, eta, WEIGHTS)
        working = WEIGHTS * {"squared": 1, "logistic": mean * (1 - mean), "poisson": mean}[loss]
        Z = Z - working @ Z / working.sum()
        gram = Z.T * working @ Z / total
        freedom = np.trace(np.linalg.solve(gram + 0.7 * λ * np.eye(len(gram)), gram))
        expected.append((total * np.log(lack / total) if loss == "squared" else lack) + price * freedom)
    model = pensolve.fit(f"{spec}; tune: {rule}", table, weights=WEIGHTS, λ=VALUES)
    close(model.cv.mean, expected, 1e-7)
    assert model.params["lambda"] == VALUES[np.argmin(expected)] and rule.upper() in model.summary()


@pytest.mark.parametrize("loss", LIKELIHOODS)
def test_the_lasso_s_degrees_of_freedom_are_its_nonzero_coefficients(loss):
    table, spec = draw(loss), f"loss: {loss}; penalty: lasso(λ)"
    fits = [pensolve.fit(spec, table, weights=WEIGHTS, λ=λ) for λ in VALUES]
    lacks = [deviance(loss, table, fit.predict(table, type="link"), WEIGHTS) for fit in fits]
    model = pensolve.fit(f"{spec}; tune: aic", table, weights=WEIGHTS, λ=VALUES)
    close(model.cv.mean - lacks, [2 * np.count_nonzero(fit.coef) for fit in fits], 1e-5)


def test_the_progress_bar_goes_to_standard_error_and_threads_change_nothing(capsys):
    spec, table = "loss: logistic; penalty: lasso(λ); tune: cv(3)", draw("logistic")
    quiet = pensolve.fit(spec, table, n_jobs=1)
    assert capsys.readouterr() == ("", "")
    shown, printed = pensolve.fit(spec, table, n_jobs=2, progress=True), capsys.readouterr()
    assert printed.out == "" and "100%" in printed.err
    np.testing.assert_array_equal(shown.cv.scores, quiet.cv.scores)
