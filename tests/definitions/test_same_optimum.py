"""Definitions and structured penalties, against objectives written apart from pensolve's code."""

import numpy as np
import pytest
from builders import close, regression, row_weights
from draws_structured import draw_structured

import pensolve

SMALL = [(40, 4), (80, 12)]
LOSSES = ("squared", "logistic", "defined", "huber", "multinomial", "poisson", "cox")


def assert_same_optimum(problem):
    objectives = []
    for backend in "native", "osqp", "cvxpy":
        try:
            model = problem.fit(backend=backend)
        except pensolve.BackendError:
            continue
        objectives.append(problem.objective(model.coef, model.intercept))
        assert problem.base.worst_violation(model.coef) <= 1e-9
        assert model.objective == pytest.approx(objectives[-1], rel=1e-9, abs=1e-7 * problem.depth)
    assert max(objectives) - min(objectives) <= 1e-7 * problem.depth
    assert max(objectives) - 1e-7 * problem.depth <= problem.reference() < np.inf


@pytest.mark.parametrize("seed", range(42))
def test_a_random_definition_has_one_optimum_on_every_backend_and_by_hand(seed):
    assert_same_optimum(draw_structured(seed, LOSSES, SMALL, kinds=("table", "definition")))


@pytest.mark.parametrize("kind", ["groups", "slope", "fused", "smooth"])
@pytest.mark.parametrize("seed", range(len(LOSSES)))
def test_so_has_each_structured_penalty(seed, kind):
    assert_same_optimum(draw_structured(seed, LOSSES, SMALL, kinds=(kind,)))


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize(
    ("built_in", "body"),
    [
        ("lasso(λ)", "λ * norm1(b)"),
        ("lasso(λ)", "sum(max(λ*b, -λ*b))"),
        ("elastic_net(λ, 0.3)", "λ * (α * sum(abs(b)) + (1 - α) / 2 * norm2(b)^2)"),
    ],
)
def test_built_ins_written_as_definitions_give_the_same_path_on_native(loss, built_in, body):
    X, y = regression()
    y, options = (y > 4) * 1 if loss == "logistic" else y, {"weights": row_weights(), "backend": "native"}
    own = pensolve.path(f"loss: {loss}; define penalty own(b, λ, α=0.3) = {body}; penalty: own(λ)", X, y, **options)
    theirs = pensolve.path(f"loss: {loss}; penalty: {built_in}", X, y, **options)
    close(own.lambdas, theirs.lambdas)
    close(own.coef, theirs.coef)
    assert np.array_equal(own.coef == 0, theirs.coef == 0)


@pytest.mark.parametrize(
    ("built_in", "body", "backend"),
    [
        ("huber(1)", "huber(y - f, 1)", "native"),
        ("quantile(0.3)", "max(0.3 * (y - f), 0.7 * (f - y))", "cvxpy"),
        ("poisson", "exp(f) - y*f", "cvxpy"),
    ],
)
def test_losses_written_as_definitions_give_the_same_fit(built_in, body, backend):
    X, y = regression()
    own = pensolve.fit(f"define loss own(y, f) = {body}; loss: own; penalty: lasso(0.05)", X, np.abs(y))
    theirs = pensolve.fit(f"loss: {built_in}; penalty: lasso(0.05)", X, np.abs(y))
    close(own.objective, theirs.objective, 1e-7)
    assert own.backend == backend
    assert np.array_equal(own.coef == 0, theirs.coef == 0)


def test_an_exponential_loss_follows_a_response_at_any_level():
    X, y = regression()
    low, high = (pensolve.fit("define loss own(y, f) = exp(y - f) - (y - f); loss: own", X, y + at) for at in (0, 1e4))
    close(high.objective, low.objective, 1e-7)
