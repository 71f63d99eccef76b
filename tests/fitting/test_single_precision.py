"""An array of single precision gives the fit of the same numbers as doubles."""

import tracemalloc

import numpy as np
import pytest

import pensolve


def singles(rows, columns, order="C"):
    rng = np.random.default_rng(0)
    X = np.array(rng.normal(size=(rows, columns)) + 1e3, np.float32, order=order)
    X[:, 2] = 7
    return X, (X[:, :2].astype(float) - 1e3) @ [0.6, 0.4] + 1e3 + rng.normal(size=rows) / 10


@pytest.mark.parametrize("shape", [(90, 6, "C"), (90, 6, "F"), (30, 200, "F")])
@pytest.mark.parametrize(
    "spec",
    [
        "penalty: lasso(λ)",
        "penalty: lasso(λ); relax: 0.5; tune: cv(5, metric=mae)",
        "penalty: ridge(λ); intercept: no; tune: loo",
        "penalty: uniform_shrink(λ); constraint: simplex",
        "loss: huber(1); penalty: lasso(λ); tune: cv(3)",
        "method: pls(k); k = [1, 2]",
    ],
)
def test_the_fit_is_that_of_the_doubles(spec, shape):
    (X, y), params = singles(*shape), {"λ": [0.3, 0.1, 0.03]} if "λ" in spec else {}
    found, expected = (pensolve.fit(spec, data, y, params=params) for data in (X, X.astype(float)))
    np.testing.assert_allclose(found.coef, expected.coef, rtol=0, atol=1e-10)
    np.testing.assert_allclose(found.cv.mean, expected.cv.mean, rtol=1e-9)
    np.testing.assert_allclose(found.cv.predictions, expected.cv.predictions, rtol=1e-12)


def test_tall_data_is_not_copied():
    X, y = singles(100_000, 50)
    pensolve.path("penalty: lasso(λ)", X[:100], y[:100])
    tracemalloc.start()
    pensolve.path("penalty: lasso(λ)", X, y, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
