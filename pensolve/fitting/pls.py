"""Partial least squares, and its sparse form (Chun and Keleş, 2010), from the loss's cross-products alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from pensolve.fitting.fitted import Fitted
from pensolve.fitting.fitter import Fitter
from pensolve.fitting.sample import Sample, SquaredSample
from pensolve.language.arithmetic import Values, points_of
from pensolve.results.model import Certificate
from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.losses.squared import SquaredLoss
from pensolve_backends.problem import Problem

# A covariance with the residual under this share of the first is rounding: no component is left to find.
EXHAUSTED = 1e-12


@dataclass(frozen=True)
class _Step:
    """The fit with some number of components, on standardized features. `directions` is components × active."""

    coef: Floats
    active: Indices
    directions: Floats


@dataclass(frozen=True)
class PartialLeastSquares:
    """Implements `Method`. One run for each η passes through every k."""

    fitter: Fitter

    def fit(self, sample: Sample, values: Values, *, trial: bool = False) -> Fitted:
        binding, points = self.fitter.binding, points_of(values)
        assert isinstance(sample, SquaredSample)
        assert binding.spec.method
        loss, scales = sample.squared, self.fitter.scales(sample)
        counts, *optional = binding.arguments(binding.spec.method, values, points)
        thresholds = optional[0] if optional else np.zeros(points)
        stretch = loss.units.predictor / (scales * loss.units.coef)
        chosen: dict[int, _Step] = {}
        for threshold in np.unique(thresholds):
            wanted = np.flatnonzero(thresholds == threshold)
            steps = list(islice(_steps(loss, stretch, threshold), int(min(counts[wanted].max(), len(scales) + 1))))
            chosen |= {point: steps[int(min(counts[point], len(steps))) - 1] for point in wanted.tolist()}
        steps = [chosen[point] for point in range(points)]
        coef = np.array([step.coef for step in steps]) * stretch
        problem = Problem(loss, (), points)
        fits = problem.user_coef(coef), problem.user_intercept(coef), problem.user_objective(loss.evaluate(coef)[0])
        return Fitted(values, *fits, ["native"] * points, _Components(steps, scales))


def _steps(loss: SquaredLoss, stretch: Floats, threshold: float) -> Iterator[_Step]:
    """Yield the fit with 1, 2, … components. `stretch` takes standardized coefficients to the solver's.

    Each step adds the features whose covariance with the residual is at least `threshold` × the largest, and fits
    ordinary PLS to all features so far. The components carry over whenever no feature is added.
    """
    coef = np.zeros(len(stretch))
    covariance = first = -loss.evaluate(coef[None])[1][0] * stretch
    active, directions, images = np.empty(0, np.int64), np.empty((0, 0)), np.empty((0, 0))
    for count in range(1, len(stretch) + 2):
        sizes = np.abs(covariance)
        if sizes.max() > EXHAUSTED * np.abs(first).max():
            grown = np.union1d(active, np.flatnonzero((sizes >= threshold * sizes.max()) & (loss.diagonal > 0)))
            if len(grown) > len(active):
                active, (directions, images) = grown, np.empty((2, 0, len(grown)))
                times = _gram_product(loss, active, stretch[active])
            directions, images = _extend(directions, images, times, first[active], count)
            coef = np.zeros(len(stretch))
            coef[active] = directions @ first[active] @ directions
            covariance = -loss.evaluate(coef[None] * stretch)[1][0] * stretch
        yield _Step(coef, active, directions)


def _gram_product(loss: SquaredLoss, active: Indices, stretch: Floats) -> Callable[[Floats], Floats]:
    if loss.holds_hessian:
        gram = loss.hessian(loss.start, active)
        return lambda vector: gram @ (vector * stretch) * stretch
    design = loss.design if len(active) == loss.shape[0] else loss.design.select(active)
    return lambda vector: design.transpose_times(design.times((vector * stretch)[None]))[0] * stretch


def _extend(
    directions: Floats, images: Floats, times: Callable[[Floats], Floats], first: Floats, count: int
) -> tuple[Floats, Floats]:
    """Add directions whose scores are uncorrelated and of variance 1, each along the residual's covariances."""
    while len(directions) < min(count, len(first)):
        direction = first - directions @ first @ images
        if np.linalg.norm(direction) <= EXHAUSTED * np.linalg.norm(first):
            break
        for _ in range(2):  # once more, to remove what rounding left
            direction -= images @ direction @ directions
        image = times(direction)
        if not (variance := direction @ image) > 0:
            break
        directions = np.vstack([directions, direction / np.sqrt(variance)])
        images = np.vstack([images, image / np.sqrt(variance)])
    return directions, images


@dataclass(frozen=True)
class _Components:
    steps: list[_Step]
    scales: Floats

    def certificate(self, point: int) -> Certificate:
        return Certificate("none", 0.0, 0.0, unique=True)

    def components(self, point: int) -> Floats:
        step = self.steps[point]
        components = np.zeros((len(self.scales), len(step.directions)))
        components[step.active] = (step.directions / self.scales[step.active]).T
        return components
