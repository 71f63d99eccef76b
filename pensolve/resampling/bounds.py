"""What shrinkage guarantees of a stack's weights, and what it costs.

With w minimizing ‖y − Aw‖²/(2n) + (λ/2)‖w − t‖² over any convex part of the simplex, the optimality conditions at
y and y′ give ‖AΔw‖² + nλ‖Δw‖² ≤ ‖Δy‖‖AΔw‖. Every sensitivity follows from that, so further constraints and an
offset change nothing, and an intercept only centres A.
"""

from dataclasses import dataclass, replace

import numpy as np

from pensolve.errors import SolveError
from pensolve.fitting.fitter import Fitter
from pensolve.fitting.sample import Sample
from pensolve.job import Job
from pensolve.language.spec import NOWHERE, BackendName
from pensolve.results.model import Model
from pensolve_backends.arrays import Floats, Matrix
from pensolve_backends.problem import Problem
from pensolve_backends.ridge_form import as_ridge
from pensolve_backends.table import Table
from pensolve_backends.terms import Separable
from pensolve_backends.threads import blocks

# Strengths this close, relatively, differ only by the order in which terms were added.
SAME_STRENGTH = 1e-12
# A singular value under this share of the largest is rounding, as between a candidate and the mean of two others.
NULL_DIRECTION = 1e-9
# A ridge of this share of the loss's least curvature breaks ties, and moves the weights by about as little.
VANISHING = 1e-6
BLOCK_CELLS = 2**21


@dataclass(frozen=True)
class Bounds:
    """Sensitivities are per unit ‖Δy‖₂; variances are E‖ŵ − Eŵ‖²; biases are rises in the loss, half the MSE.

    `strength` is the λ of the formulas, which all the penalty's terms add up to, and `noise` is σ.
    """

    strength: float
    noise: float
    weight_sensitivity: float
    sharp_sensitivity: float
    prediction_sensitivity: float
    sharp_prediction_sensitivity: float
    variance_bound: float
    sharp_variance_bound: float
    bias_bound: float
    bias_estimate: float | None


def find_bounds(job: Job, sample: Sample, model: Model, noise: float | None) -> Bounds | str:
    """Return the bounds at the model's hyperparameters, or the condition that they need and it does not meet."""
    shrinkage = _unmet_condition(job, model) or _shrinkage(job.fitter, sample, model)
    if isinstance(shrinkage, str):
        return shrinkage
    (strength, target), rows, intercept = shrinkage, sample.count, job.binding.intercept
    norm, singular = _spectrum(job.dataset.matrix.astype(float, copy=False), sample.marginals.means[:-1] * intercept)
    ridge, noise = rows * strength, float(np.sqrt(2 * model.training.loss)) if noise is None else noise
    # ‖AΔw‖/‖Δw‖ can lie anywhere between the extreme singular values, and s/(s² + nλ) peaks at √(nλ).
    worst = float(np.clip(np.sqrt(ridge), singular[-1], singular[0]))
    classical, sharp, largest = norm / ridge, worst / (worst**2 + ridge), float(singular[0])
    least = np.min(singular[singular > NULL_DIRECTION * largest] ** 2 / rows, initial=strength)
    unshrunk = _weights_under(job.fitter, sample, model, VANISHING * least, target)
    passed_on = float(intercept)  # an intercept follows a shift of every response in full
    return Bounds(
        strength=strength,
        noise=noise,
        weight_sensitivity=classical,
        sharp_sensitivity=sharp,
        prediction_sensitivity=max(norm * classical, passed_on),
        sharp_prediction_sensitivity=max(largest**2 / (largest**2 + ridge), passed_on),
        variance_bound=rows * (classical * noise) * (classical * noise),
        sharp_variance_bound=rows * (sharp * noise) * (sharp * noise),
        bias_bound=strength / 2 * float(1 - 2 * target.min() + target @ target),  # at the corner farthest from t
        bias_estimate=None if unshrunk is None else strength / 2 * float(np.sum((unshrunk - target) ** 2)),
    )


def _unmet_condition(job: Job, model: Model) -> str | None:
    binding, spec = job.binding, job.binding.spec
    conditions = {
        "squared loss": spec.family.is_squared,
        "simplex over every feature": binding.weights_sum_to_one,
        "rows of equal weight": not np.ptp(job.dataset.weights),
        "a fit without relax": not spec.relax or binding.arguments(spec.relax, model.params, 1)[0][0] == 1,
    }
    return next((condition for condition, holds in conditions.items() if not holds), None)


def _shrinkage(fitter: Fitter, sample: Sample, model: Model) -> tuple[float, Floats] | str:
    """Return λ and t, summing to 1, such that on the simplex the penalty is (λ/2)‖w − t‖² plus a constant."""
    terms = fitter.penalty_terms(sample, model.params)
    if not all(isinstance(term, Separable) and term.table.is_quadratic for term in terms):
        return "a penalty of only uniform_shrink or ridge"
    ridge = as_ridge(
        [term for term in terms if isinstance(term, Separable) and term.table.curvature.any()], len(model.coef)
    )
    if ridge is None:
        return "uniform_shrink or ridge with λ > 0"
    strengths, target = ridge[0] * ridge[1], ridge[2]
    if np.ptp(strengths) > SAME_STRENGTH * strengths.max():
        return "the same strength on every weight, which 'on', factors and standardizing each undo"
    return float(strengths.min()), target - target.mean() + 1 / len(target)


def _spectrum(matrix: Matrix, centre: Floats) -> tuple[float, Floats]:
    """Return ‖A‖ for A = matrix − centre, and A's singular values, descending, on the vectors that sum to 0.

    The candidates' common level is split off first, and nothing is squared, so small differences keep their digits.
    """
    height, width = matrix.shape
    triangle = np.empty((0, width + 1))
    for part in blocks(height, max(BLOCK_CELLS // width, width)):
        block = matrix[part]
        block = (block if isinstance(block, np.ndarray) else block.toarray()) - centre
        first = block[:, :1]
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, np.hstack([block - first, first])]), mode="r"))
    differences, level = triangle[:, :-1], triangle[:, -1:]
    singular = np.linalg.svd(differences - differences.mean(axis=1, keepdims=True), compute_uv=False)
    return float(np.linalg.norm(differences + level, 2)), np.append(singular, np.zeros(width))[: max(width - 1, 1)]


def _weights_under(fitter: Fitter, sample: Sample, model: Model, strength: float, target: Floats) -> Floats | None:
    """Return the weights under the same constraints and this shrinkage alone, if they can be certified."""
    ones, table = np.ones(len(target)), Table.elastic(np.zeros(1), np.array([strength]))
    shrink = Separable(np.arange(len(target)), ones, target, ones, table, NOWHERE)
    terms = [shrink, *fitter.terms(sample, model.params, penalized=False)]
    problem = Problem.from_user_units(fitter.loss(sample, model.params), terms, 1)
    try:
        # Whatever backend was asked for: an iterative one would stop before so small a ridge had broken any tie.
        return replace(fitter, request=BackendName()).solve(problem, model.params, trial=False).coef[0, :, 0]
    except SolveError:
        return None
