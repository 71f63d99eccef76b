import numpy as np
import pytest
from builders import close, elastic_net, regression
from problems import ball, bounds, penalty, problem_of, total

from pensolve_backends.certificate import certify
from pensolve_backends.external.osqp import Osqp
from pensolve_backends.native import Native
from pensolve_backends.pipeline import Infeasible, NotCertified, attempt, solve_certified
from pensolve_backends.problem import Solution

X, y = regression()
STRENGTHS = [1, 0.3, 0.1]
EXPECTED = np.array([elastic_net(X, y, strength, scale=1)[0] for strength in STRENGTHS])


@pytest.fixture
def lasso():
    return problem_of(X, y, penalty(STRENGTHS), points=3)


class Spoiled(Native):
    """Adds an error to the right answer, and may claim that it is finished."""

    def __init__(self, error, finished=False):
        self.error, self.finished = error, finished

    def solve(self, problem):
        solution = super().solve(problem)
        return Solution(solution.coef + self.error, solution.duals if self.finished else None)


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("error", [1e-4, 1e-2, 10])
def test_a_sloppy_answer_is_refined_to_exact_zeros(lasso, error, finished):
    backend = Spoiled(error, finished)
    assert not certify(lasso, backend.solve(lasso).coef, Native().solve(lasso).duals).passed.any()
    result = attempt(lasso, backend)
    assert result.verdict.passed.all()
    close(lasso.user_coef(result.coef)[..., 0], EXPECTED)
    assert np.array_equal(result.coef == 0, EXPECTED == 0)


@pytest.mark.parametrize("finished", [False, True])
def test_only_the_points_that_failed_go_to_the_next_backend(lasso, finished, spy):
    calls = spy(Osqp, "solve")
    result = solve_certified(lasso, [Spoiled(np.array([[0], [np.nan], [0]]), finished), Osqp(), Osqp()])
    assert result.solver.tolist() == [0, 1, 0]
    assert [problem.points for (_, problem), _ in calls] == [1]
    close(lasso.user_coef(result.coef)[..., 0], EXPECTED)


def test_a_point_that_no_backend_solves_is_named(lasso):
    with pytest.raises(NotCertified) as caught:
        solve_certified(lasso, [Spoiled(np.array([[0], [0], [np.nan]])), Spoiled(np.inf)])
    assert caught.value.point == 2


def test_infeasibility_carries_the_sources_of_the_terms_in_conflict():
    with pytest.raises(Infeasible) as caught:
        solve_certified(problem_of(X, y, penalty(1), bounds(0, 1), ball(1, 100), total(7, 7)), [Osqp()])
    assert sorted(caught.value.sources) == ["bounds", "total"]
