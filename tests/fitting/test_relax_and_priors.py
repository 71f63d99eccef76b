import re

import numpy as np
import pytest
import scipy.sparse as sp
from builders import STACK, close, homes, regression, row_weights, same_fit, stack
from losses.outcomes import EFRON, LIKELIHOODS, draw, matrix, mean_of, total_loss

import pensolve

WEIGHTS = row_weights()


@pytest.mark.parametrize("γ", [0, 0.3, 1])
@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson", EFRON, "huber(0.7)", "absolute"])
def test_relax_blends_the_fit_with_a_refit_on_its_features(loss, γ):
    table, spec = draw(loss, p=6), f"loss: {loss}; penalty: lasso(0.1)"
    penalized = pensolve.fit(spec, table, weights=WEIGHTS)
    kept = penalized.coef != 0
    refit = pensolve.fit(f"loss: {loss}", table.drop(columns=table.columns[:6][~kept]), weights=WEIGHTS)
    model = pensolve.fit(f"{spec}; relax: {γ}", table, weights=WEIGHTS)
    close(model.coef[kept], γ * penalized.coef[kept] + (1 - γ) * refit.coef, 1e-7)
    close(model.intercept, γ * penalized.intercept + (1 - γ) * refit.intercept, 1e-7)
    assert not kept.all() and not model.coef[~kept].any()


def test_a_multinomial_refit_has_the_probabilities_of_the_unpenalized_fit():
    table, spec = draw("multinomial", p=6), "loss: multinomial; penalty: lasso(0.12)"
    kept = pensolve.fit(spec, table).coef.any(axis=1)
    refit = pensolve.fit("loss: multinomial", table.drop(columns=table.columns[:6][~kept]))
    close(pensolve.fit(f"{spec}; relax: 0", table).predict_proba(table), refit.predict_proba(table), 1e-7)
    assert not kept.all()


@pytest.mark.parametrize("stored", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "constraint", ["between(-1, 0.5)", "sum(all) == 1", "x0 + x5 <= 0.3", "l1_ball(3)", "l2_ball(4)", "x4 <= x2"]
)
def test_the_refit_keeps_the_constraints(constraint, stored):
    X, y = regression()
    model = pensolve.fit(f"penalty: lasso(0.4); constraint: {constraint}; relax: 0", stored(X), y)
    dropped = np.flatnonzero(pensolve.fit(f"penalty: lasso(0.4); constraint: {constraint}", X, y).coef == 0)
    refit = pensolve.fit(f"constraint: {constraint}" + "".join(f" and x{at} == 0" for at in dropped), X, y)
    close(np.append(model.coef, model.intercept), np.append(refit.coef, refit.intercept), 1e-7)
    assert dropped.size


def test_a_relaxed_stack_is_the_unshrunk_stack():
    A, y = stack()
    close(pensolve.fit(f"{STACK}; relax: 0", A, y, λ=50).coef, pensolve.fit("constraint: simplex", A, y).coef)


@pytest.mark.parametrize("penalty", ["ridge(0.1)", "lasso(0.001)", "lasso(0.001) on size, age"])
def test_a_refit_on_every_level_of_a_categorical_predicts_as_least_squares(penalty):
    model = pensolve.fit(f"penalty: {penalty}; relax: 0", homes())
    close(model.predict(homes()), pensolve.fit("", homes()).predict(homes()))


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_gamma_is_tuned_with_lambda_as_plain_refits_would(loss):
    table, folds, spec = draw(loss), np.arange(60) % 3, f"loss: {loss}; penalty: lasso(λ); relax: γ"
    model = pensolve.fit(f"{spec}; tune: cv(metric=mse)", table, folds=folds, λ=[2, 0.15, 0.03], γ=[0, 0.5, 1])
    for λ, γ, mean in model.cv.table["lambda", "gamma", "mean"].rows():
        etas = [pensolve.fit(spec, table[folds != at], λ=λ, γ=γ).predict(table, type="link") for at in range(3)]
        close(mean, np.mean((table.y - mean_of(loss, np.choose(folds, etas))) ** 2), 1e-7)
    assert len(model.cv.table) == 9
    assert model.params == model.cv.table.sort("mean")["lambda", "gamma"].row(0, named=True)
    same_fit(model, pensolve.fit(spec, table, params=model.params), 1e-7)


def test_gamma_alone_may_vary():
    fits = pensolve.path("penalty: lasso(0.4); relax: γ; γ = [0, 0.25, 1]", *regression())
    close(fits.coef[0], pensolve.fit("penalty: lasso(0.4)", *regression()).coef)
    close(fits.coef[1], 0.25 * fits.coef[0] + 0.75 * fits.coef[2])


def test_a_relaxed_model_s_objective_is_that_of_its_coefficients():
    table = draw("squared")
    model = pensolve.fit("penalty: lasso(0.2); relax: 0", table)
    loss = total_loss("squared", table, model.predict(table), np.ones(60)) / 60
    assert np.isclose(model.objective, [loss, loss + 0.2 * np.abs(model.coef_std).sum()], rtol=1e-9).any()


SEPARATED = draw("logistic").assign(y=lambda table: table.x0 + table.x1 > 0)


@pytest.mark.parametrize(
    ("spec", "table"),
    [("penalty: ridge(1)", draw("squared", 10, 20)), ("loss: logistic; penalty: lasso(0.01)", SEPARATED)],
)
def test_a_refit_that_does_not_exist_is_an_error_unless_it_has_no_share(spec, table):
    with pytest.raises(pensolve.SolveError, match="relax refit does not exist"):
        pensolve.fit(f"{spec}; relax: 0.5", table)
    same_fit(pensolve.fit(f"{spec}; relax: 1", table), pensolve.fit(spec, table))


def test_tuning_passes_over_candidates_whose_refit_does_not_exist():
    model = pensolve.fit("loss: logistic; penalty: lasso(λ); relax: 0; tune: cv(3)", SEPARATED, λ=[1, 0.6, 0.01])
    assert list(model.cv.lambdas) == [1, 0.6]


@pytest.mark.parametrize("loss", ["squared", *LIKELIHOODS])
@pytest.mark.parametrize(("prior", "penalty"), [("normal", "ridge({}/0.04)"), ("laplace", "lasso({}/0.2)")])
def test_a_prior_is_the_documented_penalty(prior, penalty, loss):
    table, noise = draw(loss), 1.5 if loss == "squared" else 1
    model = pensolve.fit(f"loss: {loss}; prior: {prior}(0.2{', noise=1.5' * (noise > 1)})", table, weights=WEIGHTS)
    spec = f"loss: {loss}; penalty: {penalty.format(noise**2 / WEIGHTS.sum())}"
    same_fit(model, pensolve.fit(spec, table, weights=WEIGHTS))


@pytest.mark.parametrize("loss", ["squared", "logistic", "multinomial", "poisson", EFRON])
@pytest.mark.parametrize(("penalty", "named"), [("ridge", "normal prior with sd"), ("lasso", "Laplace prior of scale")])
def test_the_summary_names_the_prior_that_lambda_amounts_to(penalty, named, loss):
    table = draw(loss)
    model = pensolve.fit(f"loss: {loss}; penalty: {penalty}(0.05)", table, weights=WEIGHTS)
    residuals = table.y - matrix(table) @ model.coef - model.intercept if loss == "squared" else np.ones(60)
    spread = np.average(residuals**2, weights=WEIGHTS) / (0.05 * WEIGHTS.sum())
    assert re.search(f"{named} ([\\d.]+)", model.summary())[1] == f"{spread ** (0.5 if penalty == 'ridge' else 1):.4g}"


@pytest.mark.parametrize(
    "spec", ["loss: huber(1); penalty: ridge(1)", "penalty: lasso(0)", "penalty: lasso(1); relax: 0"]
)
def test_the_summary_names_no_prior_where_there_is_none(spec):
    assert "prior" not in pensolve.fit(spec, draw("squared")).summary()
