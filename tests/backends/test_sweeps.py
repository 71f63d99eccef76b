"""Sweeps on the columns, forced on problems small enough for the exact solver to give the answer."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit

import pensolve
from pensolve_backends.finish import sweeps, working_set
from pensolve_backends.finish.sweeps import Sweeps

BERHU = "define penalty berhu(b, λ) = λ * sum(abs(b) + pos(abs(b) - 0.05)^2 / 0.1)\n"
SPECS = [
    "penalty: elastic_net(λ, 0.3)",
    "penalty: lasso(λ); constraint: between(-0.02, 0.3)",
    "penalty: lasso(0.02); constraint: between(-λ, λ)",
    "penalty: lasso(0.03); constraint: between(0.2 - λ, 1) on x0..x9",
    "penalty: lasso(λ, toward={x3: 0.5, x400: -1}) on all except x7",
    "penalty: lasso(λ) on x0..x299 + lasso(0.04) on x300..x599",
    BERHU + "penalty: berhu(λ)",
    "loss: logistic; penalty: lasso(λ / 3); constraint: nonnegative",
]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(250, 600)) * (rng.random((250, 600)) < 0.06)
    X[:, 20], X[:, 21] = 0, 1
    return X, 1.0 * (rng.random(250) < expit(X[:, :10] @ rng.normal(0, 2, 10))), rng.random(250)


@pytest.fixture
def only_sweeps(monkeypatch):
    monkeypatch.setattr(sweeps, "ROUND_COST", 1e-9)
    return lambda: monkeypatch.setattr(working_set, "_solver", lambda problem, _, *others: Sweeps(problem, *others))


@pytest.mark.parametrize("form", [np.asarray, sp.csc_array])
@pytest.mark.parametrize("spec", SPECS)
def test_sweeps_reach_the_exact_solvers_path(spec, form, data, only_sweeps):
    (X, y, weights), options = data, {"λ": np.geomspace(0.2, 0.02, 11), "backend": "native"}
    exact = pensolve.path(spec, X, y, weights=weights, **options)
    only_sweeps()
    swept = pensolve.path(spec, form(X), y, weights=weights, **options)
    np.testing.assert_allclose(swept.objective, exact.objective, rtol=0, atol=1e-8)
    np.testing.assert_allclose(swept.predict(X, type="link"), exact.predict(X, type="link"), rtol=0, atol=1e-4)


def test_sweeps_reach_a_stationary_point_of_mcp(data, only_sweeps):
    X, y, _ = data
    only_sweeps()
    path = pensolve.path("penalty: mcp(λ, 3)", sp.csc_array(X), y, λ=np.geomspace(0.15, 0.04, 8))
    deviations = np.where(X.std(axis=0), X.std(axis=0), 1)
    gradients = (path.predict(X) - y[:, None]).T @ X / len(y) / deviations
    slopes, b = np.maximum(path.lambdas[:, None] - np.abs(path.coef_std) / 3, 0), path.coef_std
    errors = np.where(b, np.abs(gradients + np.sign(b) * slopes), np.abs(gradients) - slopes)
    assert np.count_nonzero(b[-1]) > 10
    assert np.all(errors <= 1e-4 * path.lambdas[:, None])
