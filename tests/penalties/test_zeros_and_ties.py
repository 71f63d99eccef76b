import numpy as np
import pytest
from builders import close, homes, lambda_max, regression, row_weights, sd
from scipy.stats import norm

import pensolve

GROUPS = "group a = x0..x1; group b = x2..x4\n"


def nearly(values, target):
    return np.abs(values - target) < 1e-6


@pytest.mark.parametrize("term", ["penalty: fused(0.5)", "constraint: increasing", "constraint: decreasing"])
@pytest.mark.parametrize("backend", ["osqp", "cvxpy"])
def test_neighbours_that_tie_are_exactly_equal(term, backend):
    steps = np.diff(pensolve.fit(term, *regression(p=10), backend=backend).coef)
    assert 0 < np.sum(steps == 0) == nearly(steps, 0).sum() < len(steps)


def test_a_definition_puts_coefficients_exactly_on_its_corners(backend):
    spec = "define penalty own(b, λ) = λ * sum(pos(abs(b) - 0.25)); penalty: own(1); standardize: no"
    sizes = np.abs(pensolve.fit(spec, *regression(p=10), backend=backend).coef)
    assert 0 < np.sum(sizes == 0.25) == nearly(sizes, 0.25).sum()


@pytest.mark.parametrize("backend", ["native", "cvxpy"])
def test_slope_gives_exact_zeros_and_clusters(backend):
    X, y = regression(p=10)
    X[:, 3] = X[:, 0] + 0.01 * X[:, 3]
    sizes = np.sort(np.abs(pensolve.fit("penalty: slope(0.2); standardize: no", X, y, backend=backend).coef))
    assert 0 < np.sum(sizes == 0) == nearly(sizes, 0).sum()
    steps = np.diff(sizes[sizes > 0])
    assert 0 < np.sum(steps == 0) == nearly(steps, 0).sum()


@pytest.mark.parametrize("backend", ["native", "cvxpy"])
def test_groups_enter_whole(backend):
    used = (
        pensolve.path(f"{GROUPS}penalty: group_lasso(λ); λ = [5, 1, 0.5, 0.01]", *regression(), backend=backend).coef
        != 0
    )
    assert np.array_equal(used[:, [0, 2, 2]], used[:, [1, 3, 4]])
    assert not used[0].any()
    assert used[-1].all()


def test_the_grid_of_a_group_lasso_starts_where_its_first_group_enters():
    (X, y), weights = regression(), row_weights()
    pulls = np.array([lambda_max(X[:, [at]], y, weights) for at in range(6)])
    path = pensolve.path(f"{GROUPS}penalty: group_lasso(λ)", X, y, weights=weights)
    close(path.lambdas[0], max(np.sqrt(np.mean(group**2)) for group in np.split(pulls, [2, 5])), 1e-6)


@pytest.mark.parametrize("loss", ["squared", "logistic", "multinomial"])
@pytest.mark.parametrize("term", ["group_lasso(λ)", "group_lasso(λ) + lasso(λ/2)", "slope(λ)"])
def test_the_first_model_is_empty_and_only_just(loss, term):
    X, y = regression()
    y = {"squared": y, "logistic": y > 4, "multinomial": np.digitize(y, [3, 5])}[loss]
    spec = f"{GROUPS}loss: {loss}; penalty: {term.replace(')', ') on x0..x4')}"
    path = pensolve.path(spec, X, y)
    assert not path.coef[0, :5].any()
    assert path.at(path.lambdas[0] * 0.999).coef[:5].any()


def test_slope_on_many_features_meets_its_conditions():
    X, y = regression(n=50, p=400)
    model = pensolve.fit("penalty: slope(0.05)", X, y)
    pulls, weights = X.T @ (y - model.predict(X)) / 50 / sd(X), 0.05 * norm.isf(0.05 * np.arange(1, 401) / 400)
    assert np.all(np.cumsum(np.sort(np.abs(pulls))[::-1]) <= np.cumsum(weights) * (1 + 1e-8))
    close(pulls @ model.coef_std, np.sort(np.abs(model.coef_std))[::-1] @ weights, 1e-8)
    with pytest.raises(pensolve.BackendError, match="at most 100 features"):
        pensolve.fit("penalty: slope(0.05) + ridge(1)", X, y)


def test_slope_beside_a_free_categorical_stays_native():
    native, other = (
        pensolve.fit("penalty: slope(0.3) on size, age", homes(), backend=it) for it in ("native", "cvxpy")
    )
    close(native.coef, other.coef, 1e-6)
    assert native.coef[2] == 0
