"""How far a fit is from optimal, judged from its coefficients alone."""

import numpy as np
from scipy import special

MEANS = {"gaussian": np.asarray, "stack": np.asarray, "binomial": special.expit, "poisson": np.exp}


def worst_violation(problem, lambdas, coef, intercept):
    """The largest miss of an optimality condition, the intercept's included, as a share of the L1 strength λα.

    None for a problem whose conditions are not written here; objective.py covers them all.
    """
    plain = problem.weights is None and problem.bounds is None and not (problem.standardize or problem.zero_sum)
    if not (plain and problem.alpha and problem.family in MEANS and problem.penalty in [*MISSES, "uniform_shrink"]):
        return None
    residuals = problem.y - MEANS[problem.family](coef @ problem.X.T + intercept[:, None])
    pulls = residuals @ problem.X / len(problem.y)
    if problem.family == "stack":
        return simplex_violation(lambdas, coef, pulls, residuals)
    misses = [np.abs(MISSES[problem.penalty](problem, *fit)).max() for fit in zip(lambdas, coef, pulls, strict=True)]
    return float(np.max(np.maximum(misses, np.abs(residuals.mean(axis=1))) / (lambdas * problem.alpha)))


def separable_misses(beta, pull, l1, smooth_slope):
    return pull - np.where(beta == 0, pull.clip(-l1, l1), l1 * np.sign(beta) + smooth_slope)


def elastic_net_misses(problem, strength, beta, pull):
    return separable_misses(beta, pull, strength * problem.alpha, strength * (1 - problem.alpha) * beta)


def mcp_misses(problem, strength, beta, pull):
    return separable_misses(beta, pull, strength, -(beta / problem.constant).clip(-strength, strength))


def berhu_misses(problem, strength, beta, pull):
    # The length of a proximal step, which does not fault a solver whose zeros are merely tiny.
    step = pull - strength * (beta - beta.clip(-problem.constant, problem.constant)) / problem.constant
    return step - (beta + step).clip(-strength, strength)


def group_misses(problem, strength, beta, pull):
    groups = problem.groups
    sizes = root_mean_squares(groups, beta)
    allowed = strength * beta / np.where(sizes > 0, sizes, 1)[groups]
    return (root_mean_squares(groups, pull - allowed) - strength * (sizes == 0)).clip(0)


def root_mean_squares(groups, values):
    return np.sqrt(np.bincount(groups, values**2) / np.bincount(groups))


MISSES = {"elastic_net": elastic_net_misses, "mcp": mcp_misses, "berhu": berhu_misses, "group_lasso": group_misses}


def simplex_violation(lambdas, weights, pulls, residuals):
    """The largest duality gap as a share of the objective, or the largest miss of a constraint if that is more."""
    offsets = weights - 1 / weights.shape[1]
    objectives = ((residuals**2).mean(axis=1) + lambdas * (offsets**2).sum(axis=1)) / 2
    gradients = lambdas[:, None] * offsets - pulls
    # Unlike a test on the support, the Frank-Wolfe gap does not fault a solver whose zeros are merely tiny.
    gaps = (weights * (gradients - gradients.min(axis=1, keepdims=True))).sum(axis=1)
    return float(np.max([gaps / objectives, -weights.min(axis=1), np.abs(weights.sum(axis=1) - 1)]))
