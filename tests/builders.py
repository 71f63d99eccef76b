"""Seeded data, and reference answers worked out without pensolve."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import ElasticNet

EXAMPLES = Path(__file__).parents[1] / "examples"
STACK = "loss: squared; penalty: uniform_shrink(λ); constraint: simplex"


def close(actual, expected, tolerance=1e-9):
    """Assert equal shapes, and agreement to a share of the largest expected value."""
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.nanmax(np.abs(expected)), strict=True)


def same_fit(model, other, tolerance=1e-9):
    close(model.coef, other.coef, tolerance)
    close(model.intercept, other.intercept, tolerance)
    close(model.objective, other.objective, tolerance)


def regression(n=60, p=6, seed=0):
    """Correlated columns with their own means and scales, of which the first three matter."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    return Z * rng.uniform(0.5, 3, p) + rng.normal(size=p), 4 + Z[:, :3] @ [2, -1.5, 1] + rng.normal(size=n)


def stack(n=80, m=5, seed=0):
    """Predictions of a response, each noisier than the one before."""
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n)
    return y[:, None] + rng.normal(size=(n, m)) * np.linspace(0.5, 2, m) + rng.normal(size=(n, 1)), y


def row_weights(n=60):
    return np.random.default_rng(1).uniform(0.2, 3, n)


def homes(n=60):
    """A table with two numbers, a categorical and a response."""
    rng = np.random.default_rng(2)
    size, age, region = rng.normal(80, 20, n), rng.normal(30, 9, n), rng.choice(3, n, p=[0.5, 0.3, 0.2])
    y = 0.1 * size - 0.2 * age + np.array([0, 3, -2])[region] + rng.normal(size=n)
    return pd.DataFrame({"size": size, "age": age, "region": np.array(["east", "north", "west"])[region], "y": y})


def features_of(table):
    return pd.get_dummies(table[["size", "age", "region"]], dtype=float).to_numpy()


def sd(X, weights=None):
    return np.sqrt(np.average((X - np.average(X, 0, weights)) ** 2, 0, weights))


def centred(X, y, weights=None, intercept=True):
    """Return rows whose plain sum of squares is the weighted mean square, and the means taken out of them."""
    share = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    x_mean, y_mean = intercept * share @ X, intercept * share @ y
    return (X - x_mean) * np.sqrt(share)[:, None], (y - y_mean) * np.sqrt(share), x_mean, y_mean


def ridge(X, y, curvature, weights=None, target=0, intercept=True):
    """Minimize the loss + Σ curvature·(β − target)²/2. Returns the coefficients, intercept and objective."""
    A, b, x_mean, y_mean = centred(X, y, weights, intercept)
    root = np.sqrt(curvature) * np.ones(X.shape[1])
    A, b = np.vstack([A, np.diag(root)]), np.append(b, root * target)
    size = np.linalg.norm(A, axis=0)
    coef = np.linalg.lstsq(A / size, b)[0] / size
    return coef, y_mean - x_mean @ coef, np.sum((b - A @ coef) ** 2) / 2


def elastic_net(X, y, strength, mix=1.0, weights=None, scale=None, intercept=True, positive=False):
    """scikit-learn's coefficients and intercept, with the penalty on scale·β (by default, standardized)."""
    scale = sd(X, weights) if scale is None else scale
    solver = ElasticNet(strength, l1_ratio=mix, fit_intercept=intercept, positive=positive, tol=1e-14, max_iter=10**6)
    solver.fit(X / scale, y, weights)
    return solver.coef_ / scale, solver.intercept_


def lambda_max(X, y, weights=None):
    A, b, *_ = centred(X, y, weights)
    return np.max(np.abs(A.T @ b) / sd(X, weights))


def marked(error):
    """Return the text above the carets."""
    line, carets = str(error).splitlines()[1:3]
    return line[carets.index("^") : len(carets)]
