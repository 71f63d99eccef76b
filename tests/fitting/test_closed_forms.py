import numpy as np
import pytest
from builders import STACK, centred, close, elastic_net, regression, ridge, row_weights, same_fit, sd, stack
from scipy.optimize import isotonic_regression, lsq_linear

import pensolve

STRENGTHS = np.geomspace(10, 1e-3, 9)


@pytest.mark.parametrize("shape", [(60, 6), (20, 90)], ids=["tall", "wide"])
@pytest.mark.parametrize("twist", ["plain", "weights", "free", "toward", "factors", "no intercept", "unstandardized"])
def test_ridge_matches_its_closed_form(shape, twist, backend):
    X, y = regression(*shape)
    weights = row_weights(len(y)) if twist != "plain" else None
    factors, target, scale = np.ones(shape[1]), np.zeros(shape[1]), sd(X, weights)
    spec = "penalty: ridge(λ)"
    match twist:
        case "free":
            spec, factors[[0, 2]] = "penalty: ridge(λ) on all except x0, x2", 0
        case "toward":
            spec, target[[1, 4]] = "penalty: ridge(λ, toward={x1: 0.5, x4: -2})", (0.5, -2)
        case "factors":
            spec, factors[[0, 3]] = "penalty: ridge(λ, factors={x0: 0, x3: 5})", (0, 5)
        case "no intercept":
            spec += "; intercept: no"
        case "unstandardized":
            spec, scale = f"{spec}; standardize: no", 1
    expected = [ridge(X, y, λ * factors * scale**2, weights, target, twist != "no intercept") for λ in STRENGTHS]
    coef, intercept, objective = map(np.array, zip(*expected, strict=True))

    path = pensolve.path(spec, X, y, weights=weights, λ=STRENGTHS, backend=backend)
    close(path.coef, coef)
    close(path.coef_std, coef * scale)
    close(path.intercept, intercept)
    close(path.objective, objective)
    model = pensolve.fit(spec, X, y, weights=weights, λ=STRENGTHS[4], backend=backend)
    close(model.coef, coef[4])
    assert (path.backend, model.backend, model.certificate.kind) == (backend, backend, "optimal")


@pytest.mark.parametrize("λ", [0, 0.1, 10])
@pytest.mark.parametrize("inside", [True, False])
def test_two_stacked_predictors_match_their_closed_form(λ, inside, backend):
    A, y = stack(m=2)
    if not inside:  # the second makes the first's errors twice over, so it would best get a negative weight
        A[:, 1] = 2 * A[:, 0] - y
    gap, miss = A[:, 0] - A[:, 1], y - A[:, 1]
    first = np.clip((np.mean(gap * miss) + λ) / (np.mean(gap**2) + 2 * λ), 0, 1)
    model = pensolve.fit(STACK, A, y, λ=λ, backend=backend)
    close(model.coef, [first, 1 - first])
    close(model.objective, np.mean((miss - first * gap) ** 2) / 2 + λ * (first - 0.5) ** 2)
    assert (model.intercept, model.coef[1] == 0) == (0, first == 1)


def test_ridge_and_uniform_shrink_agree_on_the_simplex(backend):
    A, y = stack(m=8)
    shrunk = pensolve.path(STACK, A, y, λ=STRENGTHS, backend=backend)
    ridged = pensolve.path("penalty: ridge(λ); constraint: simplex", A, y, λ=STRENGTHS, backend=backend)
    close(ridged.coef, shrunk.coef)
    close(ridged.objective, shrunk.objective + STRENGTHS / (2 * 8))
    assert shrunk.coef[0].min() > 0 == shrunk.coef[-1].min()


def test_uniform_shrink_alone_is_ridge_toward_equal_weights(backend):
    A, y = stack()
    close(pensolve.fit("penalty: uniform_shrink(2)", A, y, backend=backend).coef, ridge(A, y, 2, None, 1 / 5, False)[0])


@pytest.mark.parametrize("scope", ["all", "x1..x4"])
@pytest.mark.parametrize(
    ("penalty", "power", "backend"), [("lasso", 1, "osqp"), ("lasso", 1, "cvxpy"), ("ridge", 2, "cvxpy")]
)
def test_a_ball_matches_its_penalty(penalty, power, backend, scope):
    X, y = regression()
    penalized = pensolve.path(f"penalty: {penalty}(λ) on {scope}", X, y, λ=[0.01, 0.1, 0.5])
    radii = np.sum(np.abs(penalized.coef_std[:, slice(None) if scope == "all" else slice(1, 5)]) ** power, axis=1)
    ball = pensolve.path(f"constraint: l{power}_ball(t) on {scope}", X, y, t=radii, backend=backend)
    close(ball.coef[::-1], penalized.coef)
    assert np.array_equal(ball.coef[::-1] == 0, penalized.coef == 0)


@pytest.mark.parametrize("ball", ["l1_ball", "l2_ball"])
def test_a_ball_of_no_size_pins_and_a_huge_one_does_nothing(ball):
    X, y = regression()
    huge, point = pensolve.path(f"constraint: {ball}(t)", X, y, t=[1e12, 0]).coef
    close(huge, ridge(X, y, 0)[0])
    assert not point.any()


@pytest.mark.parametrize("shape", [(60, 6), (30, 200)], ids=["tall", "wide"])
@pytest.mark.parametrize(("mix", "positive"), [(1, False), (0.5, False), (1, True)])
def test_elastic_net_matches_scikit_learn_with_exact_zeros(shape, mix, positive, backend):
    X, y = regression(*shape)
    weights, spec = row_weights(len(y)), "penalty: elastic_net(λ, α)" + "; constraint: nonnegative" * positive
    path = pensolve.path(spec, X, y, weights=weights, λ=[1, 0.3, 0.05], α=mix, backend=backend)
    for at, λ in enumerate(path.lambdas):
        coef, intercept = elastic_net(X, y, λ, mix, weights, positive=positive)
        close(path.coef[at], coef)
        close(path.intercept[at], intercept)
        assert np.array_equal(path.coef[at] == 0, coef == 0)


def test_a_lasso_toward_targets_is_a_shifted_lasso_that_lands_on_them(backend):
    X, y = regression()
    target = np.array([0, 0, 0.1, 0.03, 0, -0.07])
    shift = elastic_net(X, y - X @ target, 0.3)[0]
    model = pensolve.fit("penalty: lasso(0.3, toward=t)", X, y, t=target, backend=backend)
    close(model.coef, target + shift)
    assert model.coef[3:].tolist() == target[3:].tolist()


def test_bounds_are_in_the_data_s_units_and_met_exactly(backend):
    X, y = regression()
    coef = pensolve.fit("constraint: between(-0.1, 0.3)", X, y, backend=backend).coef
    close(coef, lsq_linear(*centred(X, y)[:2], (-0.1, 0.3), "bvls", tol=1e-14).x)
    assert (coef.min(), coef.max()) == (-0.1, 0.3)


@pytest.mark.parametrize("relation", ["x0 + 2*x1 == 3", "3 <= x0 + 2*x1 <= 5"])
def test_a_binding_relation_matches_lagrange(relation):
    X, y = regression()
    A, b, *_ = centred(X, y)
    row = np.array([1.0, 2, 0, 0, 0, 0])
    expected = np.linalg.solve(np.block([[A.T @ A, row[:, None]], [row, 0]]), np.append(A.T @ b, 3))
    close(pensolve.fit(f"constraint: {relation}", X, y).coef, expected[:-1])


@pytest.mark.parametrize("order", ["increasing", "decreasing"])
@pytest.mark.parametrize("backend", ["osqp", "cvxpy"])
def test_an_order_on_the_identity_is_isotonic_regression(order, backend):
    y = np.random.default_rng(0).normal(size=12) + np.arange(12) * (0.3 if order == "increasing" else -0.3)
    model = pensolve.fit(f"constraint: {order}; intercept: no", np.eye(12), y, backend=backend)
    close(model.coef, isotonic_regression(y, increasing=order == "increasing").x)


@pytest.mark.parametrize(
    ("prior", "penalty"),
    [("normal(0.5, noise=2)", "ridge(4/(N*0.25))"), ("laplace(0.5, noise=2)", "lasso(4/(N*0.5))")],
)
def test_a_prior_is_a_penalty_scaled_by_the_total_weight(prior, penalty):
    X, y = regression()
    weights = row_weights()
    penalized = pensolve.fit(f"penalty: {penalty}", X, y, weights=weights, N=weights.sum())
    same_fit(pensolve.fit(f"prior: {prior}", X, y, weights=weights), penalized)


@pytest.mark.parametrize(
    "spec",
    [
        "constraint: a*x0 + x1 <= 0",
        "constraint: x0 <= a",
        "penalty: lasso(0.3, factors={x0: a})",
        "penalty: ridge(1/a)",
    ],
)
def test_a_path_may_follow_any_name(spec):
    X, y = regression()
    path = pensolve.path(spec, X, y, a=[0.2, 0.5, 3])
    close(path.coef, [pensolve.fit(spec, X, y, a=a).coef for a in (3, 0.5, 0.2)])
