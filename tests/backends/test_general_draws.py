import pytest
from draws_general import LOSSES, draw_general

import pensolve


@pytest.mark.parametrize("seed", range(6 * len(LOSSES)))
def test_every_backend_that_accepts_a_random_problem_reaches_the_same_optimum(seed):
    problem, null_loss = draw_general(seed)
    objectives = []
    for backend in "native", "osqp", "cvxpy":
        try:
            model = pensolve.fit(
                problem.spec, problem.data, problem.y, weights=problem.weights, offset=problem.offset, backend=backend
            )
        except pensolve.BackendError:
            continue
        objectives.append(problem.value(model.coef, model.intercept))
        assert problem.worst_violation(model.coef) <= 1e-9
        assert model.objective == pytest.approx(objectives[-1], rel=1e-9, abs=1e-7 * null_loss)
    assert max(objectives) - min(objectives) <= 1e-7 * null_loss
