import numpy as np
import pytest
from builders import close, regression, row_weights, sd, stack
from scipy.special import expit, softmax

import pensolve

SLOPES = {
    "mcp": lambda size, strength: np.maximum(strength - size / 3, 0),
    "scad": lambda size, strength: np.clip((3.7 * strength - size) / 2.7, 0, strength),
}
# Each makes a response from a real one, and residuals from that and η.
LOSSES = {
    "squared": (lambda y: y, lambda y, eta: y[:, None] - eta),
    "huber(1)": (lambda y: y, lambda y, eta: np.clip(y[:, None] - eta, -1, 1)),
    "logistic": (lambda y: (y > 4) * 1, lambda y, eta: y[:, None] - expit(eta)),
    "poisson": (lambda y: np.abs(y).round(), lambda y, eta: y[:, None] - np.exp(eta)),
    "multinomial": (lambda y: np.digitize(y, [3, 5]), lambda y, eta: np.eye(3)[y] - softmax(eta, axis=1)),
}


@pytest.mark.parametrize("name", SLOPES)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("features", [6, 100])
def test_every_point_of_a_path_is_stationary(name, loss, features):
    (X, y), weights, (response, residuals) = regression(p=features), row_weights(), LOSSES[loss]
    path = pensolve.path(f"loss: {loss}; penalty: {name}(λ)", X, response(y), weights=weights)
    scales = sd(X, weights)[:, None]
    assert not path.coef[0].any()
    assert path.coef[-1].any()
    for strength, coef, intercept in zip(path.lambdas, path.coef, path.intercept, strict=True):
        coef = coef.reshape(features, -1)
        shares = residuals(response(y), X @ coef + intercept) * weights[:, None] / weights.sum()
        pulls, slopes = X.T @ shares / scales, SLOPES[name](np.abs(coef) * scales, strength)
        errors = np.where(coef, np.abs(pulls - np.sign(coef) * slopes), np.abs(pulls) - strength)
        assert max(errors.max(), np.abs(shares.sum(axis=0)).max()) <= 1e-4 * strength


def test_large_coefficients_are_left_unshrunk_and_the_summary_owns_up():
    X, y = regression()
    model = pensolve.fit("penalty: mcp(0.25)", X, y)
    close(model.coef, np.append(pensolve.fit("loss: squared", X[:, :3], y).coef, np.zeros(3)))
    assert model.certificate.kind == "stationary"
    assert "a stationary point of a problem that is not convex" in model.summary()


def test_the_grid_stops_before_the_features_separate_the_classes():
    X, y = regression(p=100)
    spec = "loss: logistic; penalty: mcp(λ); tune: cv(3)"
    lambdas = pensolve.path(spec, X, y > 4).lambdas
    assert 1 < len(lambdas) < 100
    with pytest.raises(pensolve.SolveError, match=r"(?s)no finite solution.*levels off"):
        pensolve.path(spec, X, y > 4, λ=np.append(lambdas, lambdas[-1] ** 2 / lambdas[-2]))
    model = pensolve.fit(spec, X, y > 4)
    assert np.isin(model.cv.lambdas, lambdas).all()
    assert "The grid stops at" in model.summary()


def test_it_selects_on_the_simplex_where_the_lasso_cannot():
    path = pensolve.path("penalty: mcp(λ); constraint: simplex", *stack())
    close(path.coef.sum(axis=1), np.ones(100))
    assert np.count_nonzero(path.coef, axis=1).min() < np.count_nonzero(path.coef[-1])
