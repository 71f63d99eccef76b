"""Where a finite solution is barely there, or one candidate is far worse than the others."""

import pickle

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, Ridge

import pensolve
from pensolve.sklearn import StackingRegressor

STACK = "penalty: uniform_shrink(λ); constraint: simplex"


@pytest.fixture
def rare():
    """A feature, and a dummy on the first three rows."""
    return np.column_stack([np.random.default_rng(0).normal(size=200), np.arange(200) < 3])


@pytest.mark.parametrize(("loss", "shift"), [("tweedie(1.9)", 0), ("poisson", -14), ("logistic", -20)])
def test_a_level_with_only_zeros_has_no_finite_fit_however_little_it_pulls(rare, loss, shift):
    y = np.where(rare[:, 1], 0, np.arange(200) % 2)
    with pytest.raises(pensolve.SolveError, match=r"no finite solution.*x1"):
        pensolve.fit(f"loss: {loss}", rare, y, offset=shift * rare[:, 1])


def test_a_level_with_tiny_counts_among_huge_ones_has_a_finite_fit(rare):
    y = np.append([1, 0, 2], np.full(197, 1e8))
    assert pensolve.fit("loss: poisson; features: x1", rare, y).coef == pytest.approx([np.log(1e-8)], rel=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_a_polynomial_basis_gives_the_fit_of_its_orthogonal_form(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 200)
    X, y = np.vander(x, 7)[:, :-1], rng.random(200) < expit(2 * np.sin(x))
    orthogonal = np.linalg.qr(X - X.mean(axis=0))[0]
    fits = [pensolve.fit("loss: logistic", basis, y).objective for basis in (X, orthogonal)]
    assert fits[0] == pytest.approx(fits[1], abs=1e-8)


@pytest.mark.parametrize("deficit", [60, 5000])
def test_a_hopeless_density_gets_no_weight_and_changes_nothing(deficit):
    y = np.random.default_rng(0).normal(size=100)
    logs, spec = -((y[:, None] - [-0.5, 0.5]) ** 2) / 2, "loss: log_score(log=yes); constraint: simplex"
    model = pensolve.fit(spec, np.column_stack([logs, logs[:, 0] - deficit]))
    assert model.coef[2] == 0
    np.testing.assert_allclose(model.coef[:2], pensolve.fit(spec, logs).coef, atol=1e-9)


@pytest.mark.parametrize("factor", [100, 1e4, 1e8])
def test_a_stack_s_grid_reaches_both_limits_beside_an_awful_candidate(factor):
    rng = np.random.default_rng(0)
    y = rng.normal(size=200)
    A = y[:, None] + rng.normal(size=(200, 4)) * [0.3, 0.5, 1, factor]
    fits = pensolve.path(STACK, A, y)
    np.testing.assert_allclose(fits.coef[-1], fits.at(0).coef, atol=0.01)
    np.testing.assert_allclose(fits.coef[0], 0.25, atol=0.01)


def test_a_stacker_predicts_when_its_spec_keeps_only_some_estimators(rare):
    estimators, y = [("plain", LinearRegression()), ("ridge", Ridge())], rare[:, 0] ** 3
    stack = StackingRegressor(estimators, "features: ridge; constraint: simplex").fit(rare, y)
    np.testing.assert_allclose(stack.predict(rare), Ridge().fit(rare, y).predict(rare))


def test_a_pickled_model_predicts_but_holds_no_rows(rare):
    model = pensolve.fit(pickle.loads(pickle.dumps(pensolve.parse("penalty: lasso(λ)"))), rare, rare[:, 0] ** 3)
    copy = pickle.loads(pickled := pickle.dumps(model))
    assert np.array_equal(copy.predict(rare), model.predict(rare))
    assert rare[5, 0].tobytes() not in pickled


def test_an_ordered_categorical_with_no_penalty_is_measured_from_its_first_level():
    data = {"band": np.arange(30) % 3, "y": [1.0, 3.0, 2.0] * 10}
    model = pensolve.fit("categorical: band; constraint: increasing", data)
    np.testing.assert_allclose([model.intercept, *model.coef], [1, 0, 1.5, 1.5], atol=1e-12)


def test_huber_with_a_delta_tiny_beside_the_residuals_stays_on_native():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 5))
    y, spec = 1e5 * (X.sum(axis=1) + rng.normal(size=300)), "loss: huber(1.345); penalty: lasso(λ)"
    fits = pensolve.path(spec, X, y)
    assert set(fits.backends) == {"native"}
    assert fits.objective[50] == pytest.approx(
        pensolve.fit(spec, X, y, λ=fits.lambdas[50], backend="cvxpy").objective, rel=1e-9
    )
