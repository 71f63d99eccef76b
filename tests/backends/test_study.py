"""A slice of the study: every backend on every draw that it takes, judged by an objective written apart."""

import pytest
from study import outcomes, problem_of

# Structured draws, which are every fifth, are slower and have tests of their own.
SLICE = [seed for seed in range(150) if seed % 5 < 4 or seed < 40]
HARD = {
    "a faint price on a slack ball": 1294,
    "a steep definition": 2769,
    "a steep definition under a ball": 344,
    "a steep definition on a likelihood": 2719,
    "steep smoothing beside a definition": 1214,
    "steep slope on a kinked loss": 4609,
    "exponential cones that stall": 206868,
    "great forces that cancel": 8389,
    "multipliers that lose digits in a zoom": 305214,
    "a steep penalty on several classes": 307434,
    "a huge likelihood under slope": 929,
    "a huge likelihood under a definition": 303389,
    "a likelihood that a constraint forces far out": 305999,
    "a defined loss that a constraint forces far out": 3254,
    "a flat loss, from a start that breaks an equation": 2757,
    "a likelihood, from a start that breaks an equation": 3877,
    "a start at which no row is curved": 4197,
}


@pytest.mark.parametrize("seed", SLICE)
def test_every_backend_that_accepts_a_draw_is_right(seed):
    assert set(outcomes(seed).values()) == {"right"}


@pytest.mark.parametrize("seed", HARD.values(), ids=HARD)
def test_a_badly_scaled_draw_is_solved(seed):
    assert set(outcomes(seed).values()) == {"right"}


@pytest.mark.parametrize("seed", [3832, 4035], ids=["a runaway intercept", "repeated equations"])
def test_huge_numbers_do_not_earn_a_wrong_answer_its_rounding(seed):
    assert outcomes(seed)["auto"] == "right"


@pytest.mark.parametrize("seed", [303, 642])
def test_a_constant_column_leaves_the_intercept_a_tolerance(seed):
    problem = problem_of(seed)
    model = problem.fit(backend="native")
    assert problem.objective(model.coef, model.intercept) <= problem.reference() + 1e-7 * problem.depth
