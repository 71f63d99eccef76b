import numpy as np
import pytest
import scipy.sparse as sp
from builders import STACK, close, elastic_net, lambda_max, regression, ridge, row_weights, same_fit, sd, stack

import pensolve
from pensolve_backends.finish import working_set

storages = pytest.mark.parametrize("stored", [np.asarray, sp.csc_array], ids=["dense", "sparse"])
shapes = pytest.mark.parametrize("shape", [(60, 6), (20, 70)], ids=["tall", "wide"])


@storages
@shapes
def test_a_mean_of_1e9_moves_only_the_intercept(stored, shape, backend):
    X, y = regression(*shape)
    X[:, 0] = (X[:, 0] + 1e9) - 1e9  # so that the shift rounds nothing
    coef, intercept = elastic_net(X, y, 0.1)
    X[:, 0] += 1e9
    model = pensolve.fit("penalty: lasso(0.1)", stored(X), y, backend=backend)
    close(model.coef, coef)
    close(model.intercept, intercept - 1e9 * coef[0])


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_the_response_s_unit_scales_the_fit(unit, backend):
    X, y = regression()
    coef = pensolve.fit("penalty: lasso(λ)", X, y * unit, λ=0.2 * unit, backend=backend).coef
    close(coef / unit, expected := elastic_net(X, y, 0.2)[0])
    assert np.array_equal(coef == 0, expected == 0)


@pytest.mark.parametrize("standardize", [True, False])
def test_columns_1e12_apart_in_scale_all_count(standardize, backend):
    X, y = regression(p=3)
    X *= [1e-6, 1, 1e6]
    λ = 0.1 if standardize else 1e-13
    model = pensolve.fit(f"penalty: ridge({λ}); standardize: {'yes' if standardize else 'no'}", X, y, backend=backend)
    close(model.coef / ridge(X, y, λ * sd(X) ** (2 * standardize))[0], np.ones(3))


def assert_lasso_conditions(X, y, coef, intercept, λ, tolerance):
    """For a penalty on the coefficients themselves."""
    residuals = y - intercept - X @ coef
    pulls = residuals @ X / (len(y) * λ)
    close(pulls[coef != 0], np.sign(coef[coef != 0]), tolerance)
    assert np.abs(pulls).max() <= 1 + tolerance
    assert abs(residuals.mean()) <= tolerance * λ


def test_a_wide_lasso_is_sparse_at_one_tiny_lambda(backend):
    X, y = regression(30, 300)
    model = pensolve.fit("penalty: lasso(1e-4); standardize: no", X, y, backend=backend)
    assert_lasso_conditions(X, y, model.coef, model.intercept, 1e-4, 1e-8)
    assert np.count_nonzero(model.coef) == 29


def test_a_sparse_face_of_over_1000_coefficients_meets_the_promise(spy):
    rng = np.random.default_rng(0)
    X = sp.random_array((2500, 3000), density=0.005, rng=rng, data_sampler=rng.standard_normal, format="csc")
    y = X @ rng.normal(size=3000) + rng.normal(size=2500)
    sweeps = spy(working_set, "Sweeps")
    path = pensolve.path("penalty: lasso(λ); standardize: no", X, y, λ=np.geomspace(0.02, 0.001, 30))
    assert sweeps and np.count_nonzero(path.coef[-1]) > 1000
    assert set(path.backends) == {"native"}
    for coef, intercept, λ in zip(path.coef, path.intercept, path.lambdas, strict=True):
        assert_lasso_conditions(X, y, coef, intercept, λ, 1e-4)


def test_a_dense_face_of_over_1000_coefficients_meets_the_promise(spy):
    X, y = regression(40, 1500)
    sweeps = spy(working_set, "Sweeps")
    path = pensolve.path("penalty: lasso(λ) + ridge(5)", X, y, λ=np.geomspace(0.05, 0.002, 30), backend="native")
    assert sweeps and np.count_nonzero(path.coef[-1]) > 1000
    coef, intercept = elastic_net(X, y, 5.002, 0.002 / 5.002)
    b = coef * sd(X)
    best = np.mean((y - intercept - X @ coef) ** 2) / 2 + 0.002 * np.abs(b).sum() + 2.5 * b @ b
    assert abs(path.objective[-1] - best) <= 1e-7 * y.var() / 2


@shapes
@pytest.mark.parametrize("stored", [sp.csc_array, sp.csr_matrix, sp.coo_array])
@pytest.mark.parametrize("spec", ["penalty: elastic_net(λ, 0.5)", "penalty: ridge(λ); intercept: no", STACK])
def test_sparse_equals_dense(shape, stored, spec):
    X, y = regression(*shape)
    X *= np.random.default_rng(0).random(shape) < 0.3
    options = {"weights": row_weights(len(y)), "λ": [1, 0.1, 0.01]}
    sparse, dense = (pensolve.fit(spec, data, y, **options) for data in (stored(X), X))
    same_fit(sparse.path, dense.path)
    close(sparse.cv.scores, dense.cv.scores)
    close(sparse.predict(stored(X)), dense.predict(X))


def test_integer_weights_equal_repeated_rows(backend):
    X, y = regression()
    counts, spec = np.arange(60) % 4, "penalty: elastic_net(0.3, 0.5)"
    repeated = pensolve.fit(spec, X.repeat(counts, axis=0), y.repeat(counts))
    same_fit(pensolve.fit(spec, X, y, weights=counts, backend=backend), repeated)


@pytest.mark.parametrize("placeholder", [1e30, np.nan, np.inf])
def test_rows_of_weight_0_are_left_out_whatever_they_hold(placeholder):
    X, y = regression()
    X[:5] = y[:5] = placeholder
    weighted = pensolve.fit("penalty: ridge(0.4)", X, y, weights=np.arange(60) >= 5)
    same_fit(weighted, pensolve.fit("penalty: ridge(0.4)", X[5:], y[5:]))


@storages
@shapes
def test_a_constant_column_gets_exactly_0(stored, shape, backend):
    X, y = regression(*shape)
    weights = row_weights(len(y))
    data = stored(np.insert(X, 1, 0.1, axis=1))
    coef = pensolve.fit("penalty: ridge(0.05)", data, y, weights=weights, backend=backend).coef
    assert coef[1] == 0
    close(np.delete(coef, 1), ridge(X, y, 0.05 * sd(X, weights) ** 2, weights)[0])


def test_a_column_of_ones_is_fitted_where_there_is_no_intercept(backend):
    X, y = regression()
    scale, X = np.append(1, sd(X)), np.insert(X, 0, 1, axis=1)
    model = pensolve.fit("penalty: lasso(0.1); intercept: no", X, y, backend=backend)
    close(model.coef, elastic_net(X, y, 0.1, scale=scale, intercept=False)[0])


@pytest.mark.parametrize("spec", ["penalty: lasso(0.1)", "penalty: lasso(λ)", "penalty: ridge(λ)", ""])
def test_a_constant_response_is_its_own_intercept(spec):
    model = pensolve.fit(spec, regression()[0], np.full(60, 0.3), weights=row_weights())
    assert (model.coef.tolist(), model.intercept, model.objective) == ([0] * 6, 0.3, 0)


def test_one_row_is_all_intercept(backend):
    model = pensolve.fit("penalty: lasso(0.1)", [[1.5, -2]], [3.25], backend=backend)
    assert (model.coef.tolist(), model.intercept) == ([0, 0], 3.25)


def test_two_rows_and_one_feature_make_a_soft_threshold(backend):
    model = pensolve.fit("penalty: lasso(0.5)", [[0], [2]], [1, 5], backend=backend)
    close([*model.coef, model.intercept, model.objective], [1.5, 1.5, 0.875])


@pytest.mark.parametrize(("share", "nonzero"), [(1 + 1e-9, 0), (1 + 1e-3, 0), (1 - 1e-3, 1)])
def test_the_model_empties_at_lambda_max(share, nonzero, backend):
    X, y = regression()
    model = pensolve.fit("penalty: lasso(λ)", X, y, λ=share * lambda_max(X, y), backend=backend)
    assert np.count_nonzero(model.coef) == nonzero
    close(model.intercept + X.mean(axis=0) @ model.coef, y.mean())


@pytest.mark.parametrize("spec", ["penalty: lasso(0.1)", ""])
def test_duplicate_columns_share_one_coefficient_and_are_reported(spec, backend):
    X, y = regression()
    single, doubled = pensolve.fit(spec, X, y), pensolve.fit(spec, np.column_stack([X, X[:, 0]]), y, backend=backend)
    close([doubled.coef[0] + doubled.coef[6], *doubled.coef[1:6]], single.coef)
    assert "not unique" in doubled.summary()
    assert "not unique" not in single.summary()


@pytest.mark.parametrize(("level", "unit"), [(1e5, 1), (1e8, 1), (0, 2**-14), (0, 2**30)])
def test_stacking_ignores_the_level_and_unit_of_the_predictions(level, unit, backend):
    A, y = ((part + level) - level for part in stack())
    moved = pensolve.fit(STACK, (A + level) * unit, (y + level) * unit, λ=0.1 * unit**2, backend=backend)
    plain = pensolve.fit(STACK, A, y, λ=0.1)
    close(moved.coef, plain.coef)
    close(moved.objective, plain.objective * unit**2)


@pytest.mark.parametrize("case", ["more candidates than rows", "all point the wrong way"])
def test_simplex_weights_meet_the_optimality_conditions(case, backend):
    A, y = stack(12, 30) if case.startswith("more") else stack()
    A = A if case.startswith("more") else -A
    coef = pensolve.fit("constraint: simplex", A, y, backend=backend).coef
    gradient = A.T @ (A @ coef - y) / len(y)
    assert coef.min() >= 0
    close(coef.sum(), 1, 1e-12)
    assert np.ptp(np.append(gradient[coef > 0], gradient.min())) < 1e-10


def test_duplicate_candidates_share_their_weight_equally(backend):
    A, y = stack()
    coef = pensolve.fit(STACK, np.column_stack([A[:, 0], A]), y, λ=0.05, backend=backend).coef
    assert coef[0] > 0.1
    close(coef[0], coef[1])


def test_a_single_candidate_gets_weight_1(backend):
    close(pensolve.fit(STACK, *stack(m=1), λ=0.1, backend=backend).coef, [1], 1e-12)
