"""Paths large enough for the solvers that small data never reach, checked by conditions written apart from pensolve."""

import numpy as np
import pytest
import scipy.sparse as sp
from builders import close
from scipy.special import expit, softmax

import pensolve
from pensolve_backends import certificate
from pensolve_backends.finish import sweeps
from pensolve_backends.finish.row_newton import RowNewton
from pensolve_backends.finish.sweeps import Sweeps
from pensolve_backends.losses.summed import Summed

MEANS = {"squared": lambda eta: eta, "logistic": expit, "poisson": np.exp, "multinomial": lambda eta: softmax(eta, 1)}


def problem(loss, n, p, density=1, shared=1):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(n, p)) + shared * rng.normal(size=(n, 1))) * (rng.random((n, p)) < density)
    eta = X[:, :10] @ rng.normal(size=10) / 4
    responses = {
        "squared": eta + rng.normal(size=n),
        "logistic": rng.random(n) < expit(eta),
        "poisson": rng.poisson(np.exp(eta / 2)),
        "multinomial": (np.outer(eta, [-1, 0, 1]) + rng.gumbel(size=(n, 3))).argmax(axis=1),
    }
    return X, responses[loss].astype(float)


def gradients(loss, X, y, path):
    """Yield λ, the standardized coefficients and their gradient, at each point whose intercept is right."""
    target = np.eye(3)[y.astype(int)] if loss == "multinomial" else y[:, None]
    means, deviations = X.mean(axis=0), X.std(axis=0)[:, None]
    for strength, coef, intercept in zip(path.lambdas, np.atleast_3d(path.coef), path.intercept, strict=True):
        residuals = MEANS[loss]((X - means) @ coef + (intercept + means @ coef)) - target
        assert np.abs(residuals.mean(axis=0)).max() <= 1e-4 * strength
        yield strength, coef * deviations, (X - means).T @ residuals / len(y) / deviations


def assert_lasso_is_optimal(loss, X, y, path):
    for strength, coef, gradient in gradients(loss, X, y, path):
        errors = np.where(coef, np.abs(gradient + strength * np.sign(coef)), np.abs(gradient) - strength)
        assert errors.max() <= 1e-4 * strength


@pytest.mark.parametrize("loss", ["logistic", "poisson", "multinomial"])
@pytest.mark.parametrize("awkward", [False, True])
def test_single_precision_steps_end_in_a_path_that_is_optimal_in_double(loss, awkward, spy):
    (X, y), calls = problem(loss, 7000, 40), spy(Summed, "evaluate")
    size = 1e40 if awkward and loss == "poisson" else 1
    y *= size
    if awkward:
        X[:, 1], X[:, 2] = X[:, 0], X[:, 3] + 1e-6 * X[:, 2]
        X = (X + 1e5) * np.geomspace(1e-8, 1e8, 40)

    path = pensolve.path(f"loss: {loss}; penalty: lasso(λ)", X, y, λ=np.geomspace(0.2, 1e-3, 30) * size)
    assert any(summed.predictor.design.matrix.dtype == np.float32 for (summed, _), _ in calls)
    assert_lasso_is_optimal(loss, X, y, path)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_sweeps_solve_a_sparse_path(loss, spy):
    (X, y), calls = problem(loss, 500, 2500, density=0.03), spy(Sweeps, "solve")
    path = pensolve.path(f"loss: {loss}; penalty: lasso(λ)", sp.csc_array(X), y, λ=np.geomspace(0.1, 0.004, 20))
    assert calls
    assert_lasso_is_optimal(loss, X, y, path)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_sweeps_that_crawl_on_correlated_columns_hand_over_to_the_exact_solver(loss, spy):
    (X, y), rounds = problem(loss, 100, 1200, shared=4), spy(sweeps, "descend")
    path = pensolve.path(f"loss: {loss}; penalty: elastic_net(λ, 0.01)", X, y, λ=[0.3, 0.1, 0.05, 0.02])
    assert 0 < sum(not is_done for _, is_done in rounds) < 10
    for strength, coef, gradient in gradients(loss, X, y, path):
        gradient += 0.99 * strength * coef
        errors = np.where(coef, np.abs(gradient + strength / 100 * np.sign(coef)), np.abs(gradient) - strength / 100)
        assert errors.max() <= 1e-6 * strength


def test_points_too_unlike_to_share_a_hessian_go_on_alone(spy):
    (X, y), hessians = problem("logistic", 150, 100), spy(Summed, "hessian")
    path = pensolve.path("loss: logistic; penalty: lasso(λ)", X, y, λ=np.geomspace(0.1, 1e-6, 12))
    assert len(hessians) < 120
    assert_lasso_is_optimal("logistic", X, y, path)


def test_newtons_steps_on_correlated_groups_do_not_stall_at_the_inner_tolerance(spy):
    (X, y), hessians = problem("logistic", 1000, 200, shared=3), spy(Summed, "hessian")
    spec = "loss: logistic; penalty: group_lasso(λ, groups=g)"
    pensolve.path(spec, X, y, g=np.arange(200) // 4, λ=np.geomspace(0.05, 0.001, 8))
    assert len(hessians) < 100


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("repeated", [False, True])
def test_groups_wider_than_the_rows_are_solved_through_the_rows(loss, repeated, spy):
    (X, y), calls = problem(loss, 60, 800), spy(RowNewton, "solve")
    if repeated:
        X[:, 4:8] = X[:, :4]
    spec = f"loss: {loss}; penalty: group_lasso(λ, groups=g)"
    path = pensolve.path(spec, X, y, g=np.arange(800) // 4, λ=np.geomspace(0.3, 0.003, 25))
    assert calls
    for strength, coef, gradient in gradients(loss, X, y, path):
        coef, gradient = coef.reshape(-1, 4), gradient.reshape(-1, 4)
        norms = np.linalg.norm(coef, axis=1)
        assert np.linalg.norm(gradient, axis=1).max() <= 2 * strength * (1 + 1e-4)
        assert (
            np.abs(gradient[norms > 0] + 2 * strength * coef[norms > 0] / norms[norms > 0, None]).max(initial=0)
            <= 1e-4 * strength
        )


def test_a_verdict_given_ahead_does_not_pass_other_coefficients(spy):
    X, y = problem("squared", 50, 400)
    calls = spy(certificate, "_judge")
    path = pensolve.path("penalty: lasso(λ)", X, y, λ=[0.3, 0.1])
    assert sum(len(arguments[2]) for arguments, _ in calls) == 2
    solved = calls[0][0][0]
    coef, duals = solved.solver_coef(path.coef[..., None], path.intercept[:, None]), certificate.Duals.zeros(solved)
    coef[1] *= 1.01
    assert certificate.certify(solved, coef, duals).passed.tolist() == [True, False]


def test_folds_beside_an_outlier_are_not_found_by_subtraction():
    X, y = problem("squared", 200, 12)
    X[0, 0], folds, spec = 1e9, np.arange(200) % 4, "penalty: lasso(λ); λ = [0.1, 0.01]"
    tuned = pensolve.fit(spec, X, y, folds=folds)
    for fold in range(4):
        held, path = folds == fold, pensolve.path(spec, X[folds != fold], y[folds != fold])
        close(tuned.cv.scores[fold], np.mean((path.predict(X[held]) - y[held, None]) ** 2, axis=0))
