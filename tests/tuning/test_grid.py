import numpy as np
import pytest
from builders import STACK, centred, close, lambda_max, regression, ridge, row_weights, sd, stack

import pensolve
from pensolve.fitting.fitter import Fitter

X, y = regression()


@pytest.mark.parametrize(("shape", "span"), [((60, 6), 1e-4), ((20, 70), 1e-2)], ids=["tall", "wide"])
@pytest.mark.parametrize(("term", "factor"), [("lasso(λ)", 1), ("lasso(4*λ)", 1 / 4), ("elastic_net(λ, 0.2)", 5)])
def test_the_grid_runs_down_from_lambda_max_evenly_in_its_logarithm(shape, span, term, factor):
    X, y = regression(*shape)
    path = pensolve.path(f"penalty: {term}", X, y, weights=(weights := row_weights(len(y))))
    close(path.lambdas / np.geomspace(1, span, 100), np.full(100, factor * lambda_max(X, y, weights)))
    assert not path.coef[0].any() and path.coef[1].any()


def test_every_backend_follows_one_grid_from_exactly_0(backend):
    path, native = pensolve.path("penalty: lasso(λ)", X, y, backend=backend), pensolve.path("penalty: lasso(λ)", X, y)
    assert np.array_equal(path.lambdas, native.lambdas)
    assert np.array_equal(path.coef == 0, native.coef == 0)
    close(path.coef, native.coef)


def test_lambda_max_is_found_given_the_free_features_and_the_factors():
    A, b, *_ = centred(X, y - X[:, :1] @ ridge(X[:, :1], y, 0)[0])
    expected = np.max(np.abs(A.T @ b)[1:] / sd(X)[1:] / [4, 0.5, 1, 1, 1])
    close(pensolve.path("penalty: lasso(λ, factors={x0: 0, x1: 4, x2: 0.5})", X, y).lambdas[0], expected)


def test_lambda_max_ignores_a_feature_that_a_bound_keeps_out():
    A, b, *_ = centred(X, response := y - 9 * X[:, 1] + 4 * X[:, 0])
    pulls = A.T @ b / sd(X)
    assert 0 < pulls.max() < -pulls.min()
    close(pensolve.path("penalty: lasso(λ); constraint: nonnegative", X, response).lambdas[0], pulls.max())


def test_under_an_equation_the_top_is_found_to_a_factor_of_2():
    A, b, *_ = centred(X, y)
    exact = np.ptp(A.T @ b) / 2
    path = pensolve.path("penalty: lasso(λ); constraint: sum(all) == 0; standardize: no", X, y)
    assert exact <= path.lambdas[0] <= 2 * exact


@pytest.mark.parametrize("case", ["ridge", "ridge in other units", "stack"])
def test_a_grid_with_no_top_spans_the_way_from_a_thousandth_to_all_but_a_thousandth(case):
    if case == "stack":
        A, response = stack()
        spec, limits = STACK, (np.full(5, 0.2), pensolve.fit("constraint: simplex", A, response).coef)
    else:
        A, response = X * (1 if case == "ridge" else 1e5), y
        spec, limits = "penalty: ridge(λ); standardize: no", (np.zeros(6), ridge(A, y, 0)[0])
    path, design = pensolve.path(spec, A, response), centred(A, response, intercept=case != "stack")[0]
    way = np.linalg.norm(design @ (limits[1] - limits[0]))
    left = [
        np.linalg.norm(design @ (coef - limit)) / way for coef, limit in zip(path.coef[[0, -1]], limits, strict=True)
    ]
    close(left, [1e-3, 1e-3], 0.02)  # the ends are read off a coarse path
    close(np.log(path.lambdas), np.linspace(*np.log(path.lambdas[[0, -1]]), 100))


@pytest.mark.parametrize(("penalty", "power"), [("lasso", 1), ("ridge", 2)])
def test_a_ball_s_radii_span_its_penalty_s_path(penalty, power):
    penalized, ball = (
        pensolve.path(f"penalty: {penalty}(λ)", X, y),
        pensolve.path(f"constraint: l{power}_ball(t)", X, y),
    )
    close(ball.lambdas[::-1], np.sum(np.abs(penalized.coef_std) ** power, axis=1), 1e-4)
    close(ball.coef[::-1], penalized.coef, 1e-4)


@pytest.mark.parametrize(("noise", "decades", "at_end"), [(1, 4, False), (1e-4, 6, False), (0, 8, True)])
def test_the_grid_grows_by_two_decades_at_most_twice(noise, decades, at_end):
    signal = X[:, :3] @ [2, -1, 1]
    model = pensolve.fit("penalty: lasso(λ)", X, response := signal + noise * np.random.default_rng(3).normal(size=60))
    steps = np.diff(np.log10(model.cv.lambdas))
    close(model.cv.lambdas[0], lambda_max(X, response))
    close(steps, np.full(len(steps), -4 / 99))
    assert abs(steps.sum() + decades) < 0.05
    assert ("at an end" in model.summary()) == at_end
    assert np.array_equal(model.path.lambdas, model.cv.lambdas)


def test_only_an_open_top_grows():
    A, b, *_ = centred(X, y)
    unrelated = b - A @ np.linalg.lstsq(A, b)[0] + 1e-3 * A[:, 0]
    lasso, ridged = (pensolve.fit(f"penalty: {name}(λ)", X, unrelated) for name in ("lasso", "ridge"))
    assert (len(lasso.cv.lambdas), lasso.cv.lambda_min) == (100, lasso.cv.lambdas[0])
    assert ridged.cv.lambdas[0] > 50 * pensolve.path("penalty: ridge(λ)", X, unrelated).lambdas[0]


def test_a_user_s_candidates_never_grow():
    model = pensolve.fit("penalty: lasso(λ); λ = [1, 1.5]", X, y)
    assert (model.cv.lambdas.tolist(), model.params) == ([1.5, 1], {"lambda": 1})
    assert "at an end" in model.summary()


def test_a_grid_that_cannot_grow_keeps_the_best_fit_that_it_has(monkeypatch):
    exact, solve = X @ np.arange(X.shape[1]), Fitter.solve
    lambdas = pensolve.path("penalty: lasso(λ)", X, exact).lambdas

    def failing_past_the_grid(self, problem, values, *, trial):
        if np.min(values["lambda"]) < 0.99 * lambdas[-1]:
            raise pensolve.SolveError("no solution could be certified")
        return solve(self, problem, values, trial=trial)

    monkeypatch.setattr(Fitter, "solve", failing_past_the_grid)
    model = pensolve.fit("penalty: lasso(λ)", X, exact)
    close(model.cv.lambdas, lambdas)
    assert model.params["lambda"] == model.cv.lambdas[-1]
    assert "those beyond it could not be solved" in model.training.notes[0]


@pytest.mark.parametrize("loss", ["logistic", "multinomial", "huber(0.3)"])
def test_weighted_rows_get_the_grid_of_the_same_rows_repeated(loss):
    spec, counts, classes = f"loss: {loss}; penalty: ridge(λ)", 1 + np.arange(len(y)) % 4, 1 * (y > np.median(y))
    repeated = pensolve.path(spec, X.repeat(counts, axis=0), classes.repeat(counts))
    np.testing.assert_allclose(pensolve.path(spec, X, classes, weights=counts).lambdas, repeated.lambdas, rtol=1e-3)
