"""Scores of fits on held-out rows."""

from typing import Any

import numpy as np

from pensolve.data.response import Response
from pensolve.language.losses import Loss
from pensolve.results.outcome import Outcome
from pensolve_backends.arrays import Floats, Mask

# A score that overflows is capped, so that the mean and its error stay numbers.
WORST = 1e100
# An outcome that a mixture rules out scores as if it had the smallest share of the best candidate's density.
RULED_OUT = np.log(np.finfo(float).tiny)


def loss_score(
    metric: str, family: Loss, arguments: list[Any], response: Response, weights: Floats, eta: Floats
) -> Floats:
    """Return the mean `loss` or `deviance` at each point, for η of points × outputs × rows."""
    likelihood = family.build(response, weights, *arguments)
    with np.errstate(all="ignore"):
        lack = likelihood.evaluate(eta)[0]
    return np.asarray(np.fmin(lack + likelihood.perfect if metric == "loss" else 2 * lack, WORST))


def mixture_score(metric: str, response: Response, weights: Floats, logs: Floats) -> Floats:
    """Return a mixture's mean `loss` or `deviance`, from its logs of points × rows × classes."""
    observed = logs[..., 0] if response.codes is None else logs[:, np.arange(len(weights)), response.codes]
    scores = -np.where(np.isneginf(observed), response.values + RULED_OUT, observed) @ weights / weights.sum()
    return np.asarray(scores * (2 if metric == "deviance" else 1))


def prediction_score(metric: str, outcome: Outcome, response: Response, weights: Floats, eta: Floats) -> Floats:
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
