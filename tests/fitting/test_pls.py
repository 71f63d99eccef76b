import numpy as np
import pytest
import scipy.sparse as sp
from builders import close, regression, same_fit, sd
from sklearn.cross_decomposition import PLSRegression

import pensolve

SHAPES = pytest.mark.parametrize("shape", [(60, 8), (20, 70)], ids=["tall", "wide"])


def sparse_pls(X, y, k, η):
    """Chun and Keleş's algorithm for one response, as R's spls runs it by default."""
    Z, y = (X - X.mean(axis=0)) / sd(X), y - y.mean()
    b = np.zeros(X.shape[1])
    for count in range(1, k + 1):
        sizes = np.abs(Z.T @ (y - Z @ b))
        active = (sizes >= η * sizes.max()) | (b != 0)
        b[active] = PLSRegression(min(count, active.sum()), scale=False).fit(Z[:, active], y).coef_.ravel()
    return b / sd(X)


@SHAPES
@pytest.mark.parametrize("k", [1, 3, 7])
@pytest.mark.parametrize("standardize", ["yes", "no"])
def test_pls_and_its_scores_match_scikit_learn(standardize, k, shape):
    X, y = regression(*shape)
    model = pensolve.fit(f"method: pls({k}); standardize: {standardize}", X, y)
    reference = PLSRegression(k, scale=standardize == "yes").fit(X, y)
    close(model.coef, reference.coef_.ravel())
    close(model.predict(X), reference.predict(X))
    scores = (X - X.mean(axis=0)) @ model.components
    close(np.abs(scores.T @ (reference.x_scores_ / sd(reference.x_scores_))) / len(y), np.eye(k))
    assert model.certificate.kind == "none"


@SHAPES
@pytest.mark.parametrize("stored", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("k", "η"), [(1, 0.5), (3, 0), (3, 0.7), (5, 0.9)])
def test_sparse_pls_matches_a_plain_implementation(k, η, stored, shape):
    X, y = regression(*shape)
    model, expected = pensolve.fit(f"method: sparse_pls({k}, {η})", stored(X), y), sparse_pls(X, y, k, η)
    close(model.coef, expected)
    assert list(model.coef != 0) == list(model.components.any(axis=1)) == list(expected != 0)


def test_more_components_than_the_rank_give_least_squares():
    X, y = regression()
    X = np.column_stack([X, X[:, 0], np.full(60, 0.1)])
    model = pensolve.fit("method: pls(20)", X, y)
    close(model.predict(X), pensolve.fit("", X[:, :6], y).predict(X[:, :6]))
    assert model.components.shape == (8, 6) and model.coef[-1] == 0


def test_whole_weights_are_repeated_rows_and_an_offset_is_taken_off_the_response():
    (X, y), counts, spec = regression(), np.arange(60) % 4, "method: sparse_pls(2, 0.5)"
    model = pensolve.fit(spec, X, y + X[:, 4], weights=counts, offset=X[:, 4])
    same_fit(model, pensolve.fit(spec, X.repeat(counts, axis=0), y.repeat(counts)))


@pytest.mark.parametrize("method", ["pls(k)", "sparse_pls(k, η)"])
def test_a_constant_response_has_no_components(method):
    model = pensolve.fit(f"method: {method}", regression()[0], np.full(60, 0.3))
    assert not model.coef.any() and model.components.shape == (6, 0)
    close(model.intercept, 0.3)


def test_k_and_eta_default_to_the_documented_grids_and_score_as_refits_do():
    (X, y), folds = regression(40, 15), np.arange(40) % 3
    model = pensolve.fit("method: sparse_pls(k, η); tune: cv(rule=1se)", X, y, folds=folds)
    table = model.cv.table.sort("k", "eta")
    close(table["k"], np.repeat(np.arange(1, 11), 9))
    close(table["eta"], np.tile(np.arange(1, 10) / 10, 10))
    for k, η, mean in table["k", "eta", "mean"][::22].rows():
        errors = []
        for held in (folds == fold for fold in range(3)):
            coef = sparse_pls(X[~held], y[~held], int(k), η)
            errors.extend(y[held] - y[~held].mean() - (X[held] - X[~held].mean(axis=0)) @ coef)
        close(mean, np.mean(np.square(errors)))
    best = table.sort("mean").row(0, named=True)
    within = table.filter((table["eta"] == best["eta"]) & (table["mean"] <= best["mean"] + best["se"]))
    assert model.params == {"k": within["k"].min(), "eta": best["eta"]}
    close(model.coef, sparse_pls(X, y, int(model.params["k"]), best["eta"]))


@pytest.mark.parametrize("method", ["pls(0)", "pls(1.5)", "sparse_pls(2, 1.2)", "sparse_pls(2, -0.1)"])
def test_impossible_arguments_are_refused(method):
    with pytest.raises(pensolve.SpecError, match=r"[kη] of \w+ must"):
        pensolve.fit(f"method: {method}", *regression())
