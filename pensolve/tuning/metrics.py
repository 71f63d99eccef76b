"""Scores of fits on held-out rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pensolve.binding.terms import Binding
from pensolve.data.response import Response
from pensolve.language.arithmetic import Values
from pensolve.language.losses import Loss
from pensolve.results.outcome import Outcome
from pensolve_backends.arrays import Floats, Mask
from pensolve_backends.data.moments import Moments

# A score that overflows is capped, so that the mean and its error stay numbers.
WORST = 1e100
# An outcome that a mixture rules out scores as if it had the smallest share of the best candidate's density.
RULED_OUT = np.log(np.finfo(float).tiny)
# Held-out error from moments is good to about 10⁻¹⁶ of the response's variance, so below this it is recomputed.
SMALLEST_SAFE_ERROR = 1e-9
PER_SQUARED_ERROR = {"mse": 1.0, "deviance": 1.0, "loss": 0.5}
OF_LOSS = ("loss", "deviance")


@dataclass(frozen=True)
class Metric:
    """A metric by its name, with the loss and the outcome that it is taken for."""

    name: str
    family: Loss
    arguments: list[Any]
    outcome: Outcome

    @staticmethod
    def of(binding: Binding, outcome: Outcome, values: Values) -> "Metric":
        """A loss's own parameter has one value wherever it matters, since such a metric cannot compare several."""
        return Metric(binding.metric, binding.spec.family, binding.loss_arguments(values), outcome)

    def of_rows(self, response: Response, weights: Floats, eta: Floats) -> Floats:
        """Return the score at each point, for η of points × outputs × rows."""
        if self.name not in OF_LOSS:
            return _prediction_score(self.name, self.outcome, response, weights, eta.mT)
        likelihood = self.family.build(response, weights, *self.arguments)
        with np.errstate(all="ignore"):
            lack = likelihood.evaluate(eta)[0]
        return np.asarray(np.fmin(lack + likelihood.perfect if self.name == "loss" else 2 * lack, WORST))

    def of_moments(self, moments: Moments, coef: Floats, intercept: Floats) -> Floats | None:
        """Return the scores of squared loss's fits, or None if the rows must be read for them."""
        if self.name not in PER_SQUARED_ERROR:
            return None
        errors = moments.mean_squared_error(coef[..., 0], intercept[:, 0])
        safe = errors.min() >= SMALLEST_SAFE_ERROR * moments.marginals.variances[-1]
        return errors * PER_SQUARED_ERROR[self.name] if safe else None


def mixture_score(metric: str, response: Response, weights: Floats, logs: Floats) -> Floats:
    """Return a mixture's mean `loss` or `deviance`, from its logs of points × rows × classes."""
    observed = logs[..., 0] if response.codes is None else logs[:, np.arange(len(weights)), response.codes]
    scores = -np.where(np.isneginf(observed), response.values + RULED_OUT, observed) @ weights / weights.sum()
    return np.asarray(scores * (2 if metric == "deviance" else 1))


def _prediction_score(metric: str, outcome: Outcome, response: Response, weights: Floats, eta: Floats) -> Floats:
    """Return one of the other metrics, for η of points × rows × outputs. It is NaN where it is undefined."""
    shares = weights / weights.sum()
    if metric == "error_rate":
        return np.asarray((outcome.class_numbers(eta) != response.codes) @ shares)
    if metric == "auc":
        assert response.codes is not None
        if eta.shape[-1] == 1:
            return _auc(eta[..., 0], response.codes == outcome.positive, shares)
        present, chances = np.unique(response.codes), outcome.mean(eta)
        return np.asarray(np.mean([_auc(chances[..., at], response.codes == at, shares) for at in present], axis=0))
    with np.errstate(over="ignore"):
        if eta.shape[-1] == 1:
            errors = np.abs(outcome.mean(eta) - response.values)[..., None]
        else:
            errors = np.abs(outcome.mean(eta) - np.eye(eta.shape[-1])[response.codes])
        return np.asarray(np.fmin((errors if metric == "mae" else errors**2).sum(axis=-1) @ shares, WORST))


def _auc(scores: Floats, positive: Mask, shares: Floats) -> Floats:
    """Return the chance that a positive row outscores a negative one, with ties counted as half."""
    if positive.all() or not positive.any():
        return np.full(len(scores), np.nan)
    areas = []
    for line in scores:
        ranks = np.unique(line, return_inverse=True)[1]
        above, below = np.bincount(ranks, shares * positive), np.bincount(ranks, shares * ~positive)
        areas.append(above @ (np.cumsum(below) - below / 2) / (above.sum() * below.sum()))
    return np.array(areas)
