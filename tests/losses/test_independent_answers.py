import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from builders import close, row_weights, same_fit, sd
from losses.outcomes import BRESLOW, EFRON, GLMS, KINKED, SMOOTH, draw, matrix, name_of, slopes_of, total_loss
from sklearn import linear_model, svm

import pensolve

WEIGHTS, OFFSET = row_weights(), np.random.default_rng(3).normal(size=60) / 3
NEWTON = {"solver": "newton-cholesky", "tol": 1e-13}
REFERENCES = {
    "logistic": linear_model.LogisticRegression(C=1 / (0.05 * WEIGHTS.sum()), **NEWTON),
    "multinomial": linear_model.LogisticRegression(C=1 / (0.05 * WEIGHTS.sum()), **NEWTON),
    "poisson": linear_model.PoissonRegressor(alpha=0.05, **NEWTON),
    "gamma": linear_model.GammaRegressor(alpha=0.05, **NEWTON),
    "tweedie(1.4)": linear_model.TweedieRegressor(power=1.4, alpha=0.05, **NEWTON),
}


def offset_for(loss):
    return None if loss == "multinomial" else OFFSET


def mean_loss(loss, table, coef, intercept):
    eta = matrix(table) @ coef + intercept + (0 if loss == "multinomial" else OFFSET)
    return total_loss(loss, table, eta, WEIGHTS) / WEIGHTS.sum()


@pytest.mark.parametrize("loss", GLMS)
def test_a_ridge_glm_matches_scikit_learn(loss):
    table = draw(loss)
    X, scale = matrix(table), sd(matrix(table), WEIGHTS)
    model = pensolve.fit(f"loss: {loss}; penalty: ridge(0.05)", table, weights=WEIGHTS)
    reference = REFERENCES[loss].fit(X / scale, table.y, WEIGHTS)
    close(model.coef_std, reference.coef_.T.squeeze(), 1e-7)
    close(model.intercept, np.squeeze(reference.intercept_), 1e-7)


@pytest.mark.parametrize("backend", ["cvxpy", "osqp"])
@pytest.mark.parametrize(("loss", "level", "alpha"), [("quantile(0.3)", 0.3, 0.04), ("absolute", 0.5, 0.02)])
def test_lasso_quantile_regression_matches_scikit_learn(loss, level, alpha, backend):
    table = draw(loss)
    model = pensolve.fit(f"loss: {loss}; penalty: lasso(0.04)", table, weights=WEIGHTS, backend=backend)
    reference = linear_model.QuantileRegressor(quantile=level, alpha=alpha)
    reference.fit(matrix(table) / sd(matrix(table), WEIGHTS), table.y, WEIGHTS)
    close(np.append(model.coef_std, model.intercept), np.append(reference.coef_, reference.intercept_))
    assert list(model.coef == 0) == list(reference.coef_ == 0)


@pytest.mark.parametrize("backend", ["cvxpy", "osqp"])
def test_hinge_with_ridge_is_the_linear_svm(backend):
    table = draw("hinge")
    model = pensolve.fit("loss: hinge; penalty: ridge(0.1); standardize: no", table, weights=WEIGHTS, backend=backend)
    reference = svm.SVC(kernel="linear", C=1 / (0.1 * WEIGHTS.sum()), tol=1e-10).fit(matrix(table), table.y, WEIGHTS)
    # libsvm holds its kernel in single precision.
    close(np.append(model.coef, model.intercept), np.append(reference.coef_, reference.intercept_), 1e-5)
    assert list(model.predict(table)) == list(reference.predict(matrix(table)))


@pytest.mark.parametrize("loss", SMOOTH + KINKED)
def test_the_objective_is_the_documented_formula(loss):
    table = draw(loss)
    spec = f"loss: {loss}; penalty: elastic_net(0.06, 0.5)"
    model = pensolve.fit(spec, table, weights=WEIGHTS, offset=offset_for(loss))
    b = model.coef.T * sd(matrix(table), WEIGHTS)
    close(model.objective, mean_loss(loss, table, model.coef, model.intercept) + 0.03 * np.sum(np.abs(b) + b**2 / 2))


@pytest.mark.parametrize("loss", SMOOTH)
def test_a_lasso_fit_meets_the_optimality_conditions_of_the_documented_formula(loss):
    table = draw(loss, p=9, seed=1)
    model = pensolve.fit(f"loss: {loss}; penalty: lasso(0.1)", table, weights=WEIGHTS, offset=offset_for(loss))
    gradient = slopes_of(lambda coef: mean_loss(loss, table, coef, model.intercept), model.coef, 1e-5)
    pull = -(gradient.T / sd(matrix(table), WEIGHTS)).T / 0.1
    assert 0 < np.count_nonzero(model.coef) < model.coef.size
    close(pull, np.where(model.coef == 0, np.clip(pull, -1, 1), np.sign(model.coef)), 1e-6)


@pytest.mark.parametrize("stored", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("loss", SMOOTH)
def test_native_and_cvxpy_agree_with_weights_offsets_factors_and_bounds(loss, stored):
    table = draw(loss).drop(columns="y").pipe(lambda part: part.where(part > -0.5, 0))
    spec = (
        f"loss: {loss.replace('died', 'x4')}; penalty: elastic_net(λ, 0.7, factors={{x1: 0.2, x2: 3}})\n"
        "constraint: between(-0.1, 0.08) on x0, x1 and x3 >= 0; λ = [0.1, 0.01]"
    )
    options = {"y": draw(loss).y.to_numpy(), "weights": WEIGHTS, "offset": offset_for(loss)}
    native = pensolve.path(spec, stored(table.to_numpy()), backend="native", **options)
    same_fit(native, pensolve.path(spec, stored(table.to_numpy()), backend="cvxpy", **options), 1e-6)
    same_fit(native, pensolve.path(spec, table.to_numpy(), **options), 1e-6)
    assert np.isin(native.coef, [-0.1, 0.08]).any() and native.coef[:, 3].min() >= 0


@pytest.mark.parametrize("loss", [*GLMS, BRESLOW, "huber(0.7)", "quantile(0.3)"])
def test_whole_weights_are_repeated_rows(loss):
    table, counts, spec = draw(loss), np.arange(60) % 4, f"loss: {loss}; penalty: elastic_net(0.05, 0.5)"
    same_fit(pensolve.fit(spec, table, weights=counts), pensolve.fit(spec, table.loc[table.index.repeat(counts)]), 1e-6)


def test_efron_and_breslow_differ_only_where_times_are_tied():
    tied = draw("cox")
    for table, same in (tied, False), (tied.assign(y=tied.y + np.arange(60) / 100), True):
        efron, breslow = (pensolve.fit(f"loss: {loss}", table).coef for loss in (EFRON, BRESLOW))
        assert np.allclose(efron, breslow, rtol=1e-9) == same


CONSTRAINTS = {
    "sum(x0..x3) == 0.5 and x2 >= x0": lambda coef, b: [cp.sum(coef) == 0.5, coef[2] >= coef[0]],
    "increasing on x2, x0, x3 and l1_ball(0.4)": lambda coef, b: [cp.diff(coef[[2, 0, 3]]) >= 0, cp.norm1(b) <= 0.4],
    "l2_ball(0.05)": lambda coef, b: [cp.sum_squares(b) <= 0.05],
}


def in_cvxpy(loss, table, eta):
    y = table.y.to_numpy()
    if loss == BRESLOW:
        return sum(cp.log_sum_exp(eta[y >= y[at]]) - eta[at] for at in np.flatnonzero(table.died))
    per_row = {
        "logistic": cp.logistic(eta) - cp.multiply(y, eta),
        "poisson": cp.exp(eta) - cp.multiply(y, eta),
        "gamma": cp.multiply(y, cp.exp(-eta)) + eta,
        "tweedie(1.4)": cp.multiply(y, cp.exp(-0.4 * eta)) / 0.4 + cp.exp(0.6 * eta) / 0.6,
        "huber(0.7)": cp.huber(y - eta, 0.7) / 2,
        "quantile(0.3)": cp.maximum(0.3 * (y - eta), -0.7 * (y - eta)),
        "absolute": cp.abs(y - eta),
        "hinge": cp.pos(1 - cp.multiply(2 * y - 1, eta)),
    }
    return cp.sum(per_row[loss])


@pytest.mark.parametrize("constraint", CONSTRAINTS)
@pytest.mark.parametrize("loss", [loss for loss in SMOOTH + KINKED if loss not in ("multinomial", EFRON)])
def test_any_constraint_combines_with_any_loss(loss, constraint):
    table, coef = draw(loss, 30), cp.Variable(4)
    model = pensolve.fit(f"loss: {loss}; penalty: ridge(0.02); constraint: {constraint}", table)
    b, intercept = cp.multiply(sd(matrix(table)), coef), 0 if loss == BRESLOW else cp.Variable()
    objective = in_cvxpy(loss, table, matrix(table) @ coef + intercept) / 30 + 0.01 * cp.sum_squares(b)
    problem = cp.Problem(cp.Minimize(objective), CONSTRAINTS[constraint](coef, b))
    close(model.objective, problem.solve(cp.CLARABEL), 1e-7)
    coef.value = model.coef
    assert max(np.max(condition.violation()) for condition in problem.constraints) < 1e-9


def test_a_multinomial_constraint_holds_in_every_class():
    spec = "loss: multinomial; penalty: ridge(0.05); constraint: x0 + x1 == 0 and increasing on x2, x3"
    coef = pensolve.fit(spec, draw("multinomial")).coef
    close(coef[0], -coef[1])
    assert np.all(coef[3] - coef[2] >= -1e-12) and coef[0].all()


@pytest.mark.parametrize("penalty", ["lasso(λ)", "elastic_net(λ, 0.5) on all except x0"])
@pytest.mark.parametrize("loss", SMOOTH)
def test_the_grid_starts_just_where_the_model_empties(loss, penalty):
    spec = f"loss: {loss}; penalty: {penalty}" + "; penalty: ridge(0.01) on x0" * ("except" in penalty)
    fits = pensolve.path(spec, draw(loss), weights=WEIGHTS, offset=offset_for(loss))
    penalized = slice(int("except" in penalty), None)
    close(fits.lambdas, fits.lambdas[0] * np.logspace(0, -4, 100))
    assert not fits.coef[0, penalized].any() and fits.at(fits.lambdas[0] * 0.999).coef[penalized].any()
    assert fits.backend == "native"


@pytest.mark.parametrize("loss", KINKED)
def test_the_grid_of_a_loss_with_a_kink_starts_within_a_factor_of_2_of_the_empty_model(loss):
    fits = pensolve.path(f"loss: {loss}; penalty: lasso(λ)", draw(loss, 30))
    assert not fits.coef[0].any() and fits.at(fits.lambdas[0] / 2.001).coef.any()


@pytest.mark.parametrize("loss", ["logistic", "multinomial", "gamma", EFRON, "huber(0.7)"], ids=name_of)
def test_a_ridge_grid_spans_from_all_but_empty_to_all_but_unpenalized(loss):
    sizes = np.abs(pensolve.path(f"loss: {loss}; penalty: ridge(λ)", draw(loss)).coef_std).reshape(100, -1).max(axis=1)
    limit = np.abs(pensolve.fit(f"loss: {loss}; penalty: ridge(1e-9)", draw(loss)).coef_std).max()
    assert 1e-4 < sizes[0] / limit < 3e-3 and 1e-4 < 1 - sizes[-1] / limit < 3e-3
