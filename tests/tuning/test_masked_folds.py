"""Wide folds keep their held-out rows with no weight, and score as if those were gone."""

import numpy as np
import pytest

import pensolve
from pensolve.fitting import samples


@pytest.mark.parametrize("loss", ["logistic", "poisson", "gamma", "multinomial"])
@pytest.mark.parametrize("terms", ["lasso(λ)", "ridge(10 * λ)", "lasso(λ); relax: 0.5", "lasso(λ); intercept: no"])
def test_masked_folds_score_as_copied_ones(loss, terms, monkeypatch, spy):
    rng = np.random.default_rng(0)
    X, offset = rng.normal(size=(60, 200)), None if loss == "multinomial" else rng.normal(size=60) / 4
    eta = X[:, 0] - X[:, 1] / 2
    classes = np.digitize(eta + rng.normal(size=60), [0] if loss == "logistic" else [-0.5, 0.5])
    y = {"poisson": rng.poisson(np.exp(eta / 2)), "gamma": rng.exponential(np.exp(eta / 2))}.get(loss, classes)
    X[7, 0] = 1e4  # far enough out for e^η to overflow in the fold that has not seen it

    def scores():
        spec = f"loss: {loss}; tune: cv(6); penalty: {terms}"
        return pensolve.fit(spec, X, y, offset=offset, weights=1 + np.arange(60) % 3, λ=[0.4, 0.3, 0.2]).cv.scores

    copied = scores()
    monkeypatch.setattr(samples, "MASKED_CELLS", 0)
    made = spy(samples.Samples, "reweighted")
    np.testing.assert_allclose(scores(), copied, rtol=1e-5)
    assert all(len(sample.rows.weights) == 60 > sample.count for _, sample in made)
