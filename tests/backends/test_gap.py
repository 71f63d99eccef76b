"""The judge by duality gap accepts the optimum, and nothing else, in any units."""

import numpy as np
import pytest
import scipy.sparse as sp
from builders import close, regression

import pensolve
from pensolve.data.roles import Inputs
from pensolve.job import Job, read_spec
from pensolve_backends.finish import conic
from pensolve_backends.finish.clusters import Clusters
from pensolve_backends.gap import ConeProgram, certify_by_gap, objective_of
from pensolve_backends.native import Native
from pensolve_backends.pipeline import solve_certified
from pensolve_backends.steepness import zooms

NORM = "define penalty own(b, λ) = λ * norm2(b); penalty: own(0.05)"
TIE = "define penalty tie(b, λ) = λ * norm2(diff(b))"


def problem_of(spec):
    X, y = regression()
    job = Job.bind(*read_spec(spec, None, {}), Inputs(X, (y > 4) * 1.0), None)
    return job.fitter.problem(job.all_rows(), {})


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_wrong_answer_or_a_wrong_bound_fails(loss):
    problem = problem_of(f"loss: {loss}; {NORM}; constraint: x1 >= 0")
    coef, verdict = conic.finish_by_gap(problem, np.full((1, problem.size), np.nan))
    assert verdict.passed.all()
    assert coef[0, 1] == 0
    outside = coef - 1e-9 * np.eye(problem.size)[1]
    for wrong in coef * 1.01, 0 * coef, outside, np.nan * coef, 1e300 * coef:
        assert not certify_by_gap(problem, wrong, verdict.objective).passed.any()
    for error in 1e-6, -1e-6, np.nan, np.inf:
        assert not certify_by_gap(problem, coef, verdict.objective + error).passed.any()


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_solver_that_stops_early_is_not_believed(loss, monkeypatch):
    monkeypatch.setattr(conic, "ATTEMPTS", [{"max_iter": 2}])
    problem = problem_of(f"loss: {loss}; {NORM}")
    assert not conic.finish_by_gap(problem, np.full((1, problem.size), np.nan))[1].passed.any()


@pytest.mark.parametrize("share", [0, 0.3, 0.9, 1.1, 3])
def test_an_answer_short_of_the_optimum_or_past_it_cannot_vouch_for_itself(share):
    problem = problem_of("loss: logistic; penalty: slope(0.001) on x0; features: x0; intercept: no")
    best = solve_certified(problem, [Native()]).coef
    bound = Clusters.of(problem).lower_bound(share * best[0])
    assert not certify_by_gap(problem, share * best, np.array([bound])).passed.any()
    assert Clusters.of(problem).lower_bound(best[0]) == pytest.approx(objective_of(problem, best)[0], rel=1e-10)


def test_a_variable_at_0_cannot_hide_its_residual():
    """Minimize −t, where t ≤ b ≤ 1. At 0, with no multipliers, all of the residual is on t."""
    rows, first = sp.csc_array([[-1.0, 1], [1, 0]]), np.array([0])
    program = ConeProgram(sp.csc_array((2, 2)), np.array([0, -1.0]), 0.0, rows, np.array([0, 1.0]), np.array([1, 2]))
    assert program.lower_bound(np.zeros(2), np.zeros(2), first, 1.0) < -0.1


def test_a_variable_that_follows_a_zoomed_coefficient_has_its_reach():
    """Minimize −t/10⁹, where t = b ≤ 10⁹. The optimum is one unzoomed unit away."""
    rows, first = sp.csc_array([[-1.0, 1], [1, 0]]), np.array([0])
    program = ConeProgram(sp.csc_array((2, 2)), np.array([0, -1e-9]), 0.0, rows, np.array([0, 1e9]), np.array([0, 1]))
    assert program.lower_bound(np.zeros(2), np.zeros(2), first, 1e-9) < -0.1


def near_twins(share):
    """Return columns with a combination that is only this share of their size, and a response that follows it."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 5))
    return X * [1, share, 1, 1, 1], (X @ [1, 1, 0.5, 0, -0.5] + rng.normal(size=80) > 0) * 1.0


def assert_no_worse_or_refused(spec, X, y, best):
    try:
        found = pensolve.fit(spec, X, y).objective
    except pensolve.SolveError:
        return
    assert found <= best + 1e-4


@pytest.mark.parametrize("loss", ["squared", "logistic", "quantile(0.5)"])
@pytest.mark.parametrize("penalty", [NORM, "penalty: slope(0.05)"], ids=["definition", "slope"])
def test_nearly_equal_columns_do_not_hide_a_far_optimum(loss, penalty):
    spec, (X, y) = f"loss: {loss}; {penalty} on x2..x4", near_twins(1e-10)
    best = pensolve.fit(spec, X, y).objective
    X[:, 1] += X[:, 0]
    assert_no_worse_or_refused(spec, X, y, best)


@pytest.mark.parametrize("penalty", [NORM, "penalty: slope(0.05)"], ids=["definition", "slope"])
def test_huge_means_without_an_intercept_do_not_hide_a_far_optimum(penalty):
    spec, (X, y), first_two = f"intercept: no; {penalty}", near_twins(1), np.arange(5) < 2
    X[:, 1] *= -1
    assert_no_worse_or_refused(spec, X + 1e10 * first_two, y, pensolve.fit(spec, X + 1e3 * first_two, y).objective)


@pytest.mark.parametrize("loss", ["squared", "logistic", "quantile(0.5)"])
@pytest.mark.parametrize("penalty", [NORM, "penalty: slope(0.05)"], ids=["definition", "slope"])
def test_a_direction_that_is_exactly_flat_is_no_fault(loss, penalty):
    spec, (X, y) = f"loss: {loss}; {penalty} on x2..x4", near_twins(0)
    best = pensolve.fit(spec, X, y).objective
    X[:, 1] = X[:, 0]
    assert pensolve.fit(spec, X, y).objective == pytest.approx(best, abs=1e-8)


@pytest.mark.parametrize("loss", ["squared", "logistic", "multinomial", "hinge", "huber(0.3)"])
def test_a_zoom_changes_no_objective(loss):
    problem = problem_of(f"loss: {loss}; penalty: fused(1e4) + slope(1e6) on x2..x4; constraint: l2_ball(1e9)")
    factors, coef = next(zooms(problem)), np.random.default_rng(0).normal(size=(1, problem.size))
    zoomed = problem.zoomed(factors)
    assert len(set(factors)) > 1
    assert objective_of(zoomed, coef) == pytest.approx(objective_of(problem, coef * factors), rel=1e-14)
    close(zoomed.user_intercept(coef), problem.user_intercept(coef * factors))


def test_a_gentle_penalty_needs_no_zoom():
    assert not list(zooms(problem_of("penalty: fused(1e-5); constraint: increasing")))


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("strength", [1e4, 1e10])
@pytest.mark.parametrize(
    "others", ["", "; constraint: nonnegative", "; penalty: ridge(0.1)", "; penalty: lasso(0.001)"]
)
def test_a_zoom_does_not_hide_a_direction_that_the_penalty_leaves_flat(loss, strength, others):
    """Each coefficient alone can barely move, but together they go far."""
    steep = problem_of(f"loss: {loss}; {TIE}; penalty: tie({strength}){others}")
    X, y = regression()
    tied = pensolve.fit(f"loss: {loss}; constraint: increasing and decreasing{others}", X, (y > 4) * 1.0)
    assert tied.coef[0] > 1e-3
    for factors in zooms(steep):
        verdict = conic.finish_by_gap(steep.zoomed(factors), np.full((1, steep.size), np.nan))[1]
        assert not verdict.passed[0] or steep.user_objective(verdict.objective)[0] <= tied.objective + 1e-8
