import numpy as np
import pytest
import scipy.sparse as sp
from builders import STACK, close, row_weights, stack
from scipy.linalg import null_space

import pensolve
from pensolve.resampling import bounds

NAMES = ["weight_sensitivity", "prediction_sensitivity", "sharp_sensitivity"]
NAMES += ["variance_bound", "bias_bound", "bias_estimate"]
VARIANTS = ["", " and between(0, 0.4)", "; intercept: yes"]


def study(spec, A, y, **options):
    return pensolve.stability(spec, A, y, resamples=2, **options)


def reported(result):
    return np.array([getattr(result, name) for name in NAMES])


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("seed", range(8))
def test_no_change_in_the_response_moves_a_fit_past_its_bounds(seed, variant):
    rng = np.random.default_rng(seed)
    A, y = stack(rng.choice([4, 12, 40]), rng.choice([3, 6, 15]), seed)
    A, strength = A + rng.normal(size=A.shape[1]), 10 ** rng.uniform(-2, 1.5)
    result = study(STACK + variant, A, y, λ=strength)
    assert result.sharp_sensitivity <= result.weight_sensitivity
    assert result.bounds.sharp_prediction_sensitivity <= result.prediction_sensitivity
    contrasts = np.linalg.svd(A - A.mean(axis=1, keepdims=True), full_matrices=False)[0].T
    for change in [*(0.01 * contrasts), np.ones(len(y)), *rng.normal(size=(3, len(y)))]:
        moved, size = pensolve.fit(STACK + variant, A, y + change, λ=strength), np.linalg.norm(change) * (1 + 1e-8)
        assert np.linalg.norm(moved.coef - result.model.coef) <= result.sharp_sensitivity * size
        shift = np.linalg.norm(moved.predict(A) - result.model.predict(A))
        assert shift <= result.bounds.sharp_prediction_sensitivity * size


@pytest.mark.parametrize(("strength", "direction"), [(1e-3, -1), (100, 0)])
def test_the_sharp_bound_is_attained_outside_the_singular_values(strength, direction):
    A, _ = stack()
    y, change = A.mean(axis=1), 1e-2 * np.linalg.svd(A @ null_space(np.ones((1, 5))), False)[0][:, direction]
    result, moved = study(STACK, A, y, λ=strength), pensolve.fit(STACK, A, y + change, λ=strength)
    close(np.linalg.norm(moved.coef - result.model.coef) / 1e-2, result.sharp_sensitivity)


@pytest.mark.parametrize("strength", [0.03, 1, 30])
def test_simulated_variance_and_excess_risk_stay_under_their_bounds(strength):
    A, _ = stack(30, 4)
    truth, noises = A[:, 0], 0.05 * np.random.default_rng(3).normal(size=(60, 30))
    result = study(STACK, A, truth, λ=strength, noise=0.05)
    weights = np.array([pensolve.fit(STACK, A, truth + noise, λ=strength).coef for noise in noises])
    assert 0 < weights.var(axis=0).sum() <= result.bounds.sharp_variance_bound <= result.variance_bound
    assert 0 < np.mean((truth - A @ result.model.coef) ** 2) / 2 <= result.bias_bound
    close(result.bias_estimate, result.bias_bound, 1e-5)  # the unshrunk fit is a corner


def test_weights_and_their_ranges_tend_to_equal():
    results = [pensolve.stability(STACK, *stack(), λ=strength, resamples=10) for strength in (1, 1e2, 1e4, 1e6)]
    distances = np.array([np.abs(np.array([r.model.coef, r.lower, r.upper]) - 0.2).max() for r in results])
    assert np.all(distances[1:] < distances[:-1] / 10)
    assert distances[-1] < 1e-6


def test_the_formulas(backend):
    A, y = stack()
    result, norm = study(STACK, A, y, λ=1.5, backend=backend), np.linalg.norm(A, 2)
    variance, unshrunk = np.mean((y - A @ result.model.coef) ** 2), pensolve.fit(STACK, A, y, λ=0).coef
    expected = [norm / 120, norm**2 / 120, 0.5 / np.sqrt(120), norm**2 * 80 * variance / 120**2, 0.75 * 0.8]
    close(reported(result)[:5] / expected, np.ones(5))
    close(result.bias_estimate, 0.75 * np.sum((unshrunk - 0.2) ** 2), 1e-5)


@pytest.mark.parametrize(
    "penalty", ["ridge(2*0.25)", "uniform_shrink(0.2) + ridge(0.3)", "ridge(0.5) on x0, x1 + ridge(0.5) on x2..x4"]
)
def test_the_strength_is_what_the_terms_add_up_to(penalty):
    result = study(f"penalty: {penalty}; constraint: simplex", *stack())
    close(reported(result) / reported(study(STACK, *stack(), λ=0.5)), np.ones(6))


def test_an_offset_and_equal_row_weights_change_nothing():
    (A, y), offset = stack(), row_weights(80)
    result = study(STACK, A, y + offset, λ=0.5, offset=offset, weights=np.full(80, 3.0))
    close(reported(result) / reported(study(STACK, A, y, λ=0.5)), np.ones(6))


def test_a_target_moves_the_bias_bound_to_the_farthest_corner():
    A, _ = stack()
    result = study("penalty: ridge(0.5, toward={x0: 1}); constraint: simplex", A, A[:, 1])
    close(result.bias_bound, 0.5)
    close(result.bias_estimate, 0.5, 1e-5)


@pytest.mark.parametrize("shape", [(80, 5), (6, 20)])
def test_a_common_level_costs_no_digits(shape):
    A, y = (np.round(part * 2**10) / 2**20 for part in stack(*shape))  # so that adding the level is exact
    low, high = (study(STACK, A + level, y + level, λ=1e-8) for level in (0, 1e5))
    close(high.sharp_sensitivity, low.sharp_sensitivity, 1e-12)
    close(high.bounds.noise, low.bounds.noise)
    close(high.bias_estimate, low.bias_estimate, 1e-7)


def test_duplicates_share_the_unshrunk_weight_and_leave_a_flat_direction(backend):
    A, y = stack()
    unshrunk = pensolve.fit(STACK, A, y, λ=0).coef
    shared = np.append(unshrunk / [2, 1, 1, 1, 1], unshrunk[0] / 2)
    result = study(STACK, np.column_stack([A, A[:, 0]]), y, λ=0.01, backend=backend)
    close(result.sharp_sensitivity, 0.5 / np.sqrt(0.8))
    close(result.bias_estimate, 0.005 * np.sum((shared - 1 / 6) ** 2), 1e-5)


def test_with_more_candidates_than_rows_the_unshrunk_fit_is_the_nearest_exact_one():
    A, _ = stack(5, 20)
    y, system = A @ np.linspace(0.8, 1.2, 20) / 20, np.vstack([A, np.ones(20)])
    nearest = np.linalg.lstsq(system, np.append(y, 1) - system.mean(axis=1))[0]
    result = study(STACK, A, y, λ=1e-3)
    close(result.bias_estimate, 5e-4 * nearest @ nearest, 1e-5)
    close(result.sharp_sensitivity, 0.5 / np.sqrt(5e-3))


def test_sparse_rows_read_in_blocks_give_the_same_bounds(monkeypatch):
    A, y = stack()
    A[np.abs(A) < 1.5] = 0
    dense = study(STACK, A, y, λ=1e-3)
    monkeypatch.setattr(bounds, "BLOCK_CELLS", 50)
    close(reported(study(STACK, sp.csr_array(A), y, λ=1e-3)) / reported(dense), np.ones(6), 1e-8)


def test_a_lone_candidate_cannot_move():
    result = study(STACK, *stack(m=1), λ=1)
    assert (result.sharp_sensitivity, result.bias_bound) == (0, 0)


@pytest.mark.parametrize(
    ("spec", "weights", "need"),
    [
        ("penalty: ridge(1)", None, "simplex over every feature"),
        ("loss: huber(1); penalty: ridge(1); constraint: simplex", None, "squared loss"),
        ("penalty: ridge(1); constraint: simplex", row_weights(80), "rows of equal weight"),
        ("penalty: ridge(1); constraint: simplex; relax: 0.5", None, "without relax"),
        ("penalty: ridge(0); constraint: simplex", None, "λ > 0"),
        ("constraint: simplex", None, "λ > 0"),
        ("penalty: ridge(1) + lasso(1) on x0; constraint: simplex", None, "only uniform_shrink or ridge"),
        ("penalty: ridge(1) on x0, x1; constraint: simplex", None, "same strength"),
        ("penalty: ridge(1, factors={x0: 2}); constraint: simplex", None, "same strength"),
        ("penalty: ridge(1); constraint: simplex; standardize: yes", None, "same strength"),
    ],
)
def test_no_bound_is_given_outside_its_conditions(spec, weights, need):
    result = study(spec, *stack(), weights=weights)
    assert set(reported(result)) == {None}
    assert need in " ".join(result.summary().split()).split("since they need")[1]


def test_only_the_summary_caps_the_variance():
    result = study(STACK, *stack(), λ=1e-3, noise=50)
    line = next(line for line in repr(result).splitlines() if "total variance" in line)
    assert result.variance_bound > 1
    assert line.split("σ = 50")[1].split()[:3] == ["0.8", "0.8", "capped"]
