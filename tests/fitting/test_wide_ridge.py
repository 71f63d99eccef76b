import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression

import pensolve
from pensolve_backends import pipeline


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", [np.asarray, sp.csc_matrix])
def test_a_ridge_classifier_with_far_more_features_than_rows_matches_scikit_learn(classes, form):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(24, 150)) * (rng.random((24, 150)) < 0.5), np.arange(24) % classes
    loss = "logistic" if classes == 2 else "multinomial"
    model = pensolve.fit(f"loss: {loss}; penalty: ridge(0.1); standardize: no", form(X), y)
    reference = LogisticRegression(C=1 / (0.1 * 24), solver="newton-cg", tol=1e-12).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=1e-7)


def test_free_features_and_targets_survive_the_reduction_to_the_rows(spy):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(20, 80)), rng.poisson(3, 20)
    spec = "loss: poisson; penalty: ridge(0.5, toward={x5: 0.2}, factors={x6: 4}) on all except x0"
    judged = spy(pipeline, "certify")
    native = pensolve.fit(spec, X, y, backend="native")
    assert len(judged) == 1  # it needed no refinement
    np.testing.assert_allclose(native.coef, pensolve.fit(spec, X, y, backend="cvxpy").coef, atol=1e-8)
