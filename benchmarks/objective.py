"""The value that a fit reaches, from its coefficients alone. It shows whether two tools solved the same problem."""

import numpy as np
from optimality import root_mean_squares
from scipy import special


def cox(problem, eta):
    # The times have no ties.
    latest_first = np.argsort(-problem.y)
    at_risk = np.logaddexp.accumulate(eta[latest_first])[latest_first.argsort()]
    return problem.events * (at_risk - eta)


def squared(problem, eta):
    return (problem.y - eta) ** 2 / 2


def elastic_net(problem, strength, b):
    return strength * (problem.alpha * np.abs(b) + (1 - problem.alpha) * b**2 / 2)


def berhu(problem, strength, b):
    return strength * (np.abs(b) + (np.abs(b) - problem.constant).clip(0) ** 2 / (2 * problem.constant))


def mcp(problem, strength, b):
    size = np.abs(b).clip(max=problem.constant * strength)
    return strength * size - size**2 / (2 * problem.constant)


# Each is written so that it cannot be negative, which lets two objectives be compared by their ratio.
LOSSES = {
    "gaussian": squared,
    "stack": squared,
    "binomial": lambda problem, eta: np.logaddexp(0, eta) - problem.y * eta,
    "poisson": lambda problem, eta: special.kl_div(problem.y, np.exp(eta)),
    "gamma": lambda problem, eta: problem.y * np.exp(-eta) + eta - np.log(problem.y) - 1,
    "multinomial": lambda problem, eta: -special.log_softmax(eta, axis=1)[np.arange(len(eta)), problem.y],
    "quantile": lambda problem, eta: (problem.y - eta) * (problem.constant - (problem.y < eta)),
    "cox": cox,
}
PENALTIES = {
    "elastic_net": elastic_net,
    "berhu": berhu,
    "mcp": mcp,
    "group_lasso": lambda problem, strength, b: strength * root_mean_squares(problem.groups, b)[problem.groups],
    "fused": lambda problem, strength, b: strength * np.abs(np.diff(b)),
    "uniform_shrink": lambda problem, strength, b: strength * (b - 1 / len(b)) ** 2 / 2,
    "sparse_pls": lambda problem, strength, b: 0,
}


def objectives(problem, lambdas, coef, intercept):
    scales = problem.X.std(axis=0) if problem.standardize else 1
    loss, penalty = LOSSES[problem.family], PENALTIES[problem.penalty]
    # Rows × λs [× classes], from one pass over X.
    etas = (problem.X @ coef.swapaxes(0, 1).reshape(coef.shape[1], -1)).reshape(-1, *intercept.shape) + intercept
    return [
        np.average(loss(problem, eta), weights=problem.weights) + np.sum(penalty(problem, strength, scales * beta))
        for strength, beta, eta in zip(lambdas, coef, etas.swapaxes(0, 1), strict=True)
    ]


def null_loss(problem):
    """The loss at η = 0. It is at least the best constant's, which is the yardstick of pensolve's promise."""
    classes = [problem.y.max() + 1] if problem.family == "multinomial" else []
    return np.average(LOSSES[problem.family](problem, np.zeros([len(problem.y), *classes])), weights=problem.weights)
