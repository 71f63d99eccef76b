"""Time CVXPY's default solver on a stack, compiled once for the path with λ as a parameter."""

import cvxpy as cp
from protocol import load_job, serve_stack

job = load_job()
rows, columns = job.X.shape


def fit_path():
    weights, strength = cp.Variable(columns), cp.Parameter(nonneg=True)
    loss = cp.sum_squares(job.X @ weights - job.y) / (2 * rows)
    penalty = strength / 2 * cp.sum_squares(weights - 1 / columns)
    problem = cp.Problem(cp.Minimize(loss + penalty), [weights >= 0, cp.sum(weights) == 1])
    path = []
    for strength.value in job.grid:
        problem.solve(enforce_dpp=True)
        path.append(weights.value)
    return path


serve_stack("cvxpy", job, fit_path)
