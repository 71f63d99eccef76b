"""Time a problem written by hand in CVXPY, compiled once for the path with λ as a parameter.

Plainly, it goes to CVXPY's default solver. With a solver named as the method, a squared loss also uses the Gram matrix.
"""

import cvxpy as cp
from protocol import load_job, serve

job = load_job()
rows, columns = job.X.shape
PENALTIES = {
    "elastic_net": cp.norm1,
    "fused": lambda b: cp.norm1(cp.diff(b)),
    "berhu": lambda b: cp.norm1(b) + cp.sum_squares(cp.pos(cp.abs(b) - job.constant)) / (2 * job.constant),
    "uniform_shrink": lambda b: cp.sum_squares(b - 1 / columns) / 2,
}


def loss(b, intercept):
    if job.family == "quantile":
        residuals = job.y - job.X @ b - intercept
        return cp.sum(cp.maximum(job.constant * residuals, (job.constant - 1) * residuals)) / rows
    if job.method:
        return cp.quad_form(b, job.X.T @ job.X / rows, assume_PSD=True) / 2 - (job.y @ job.X / rows) @ b
    return cp.sum_squares(job.X @ b - job.y) / (2 * rows)


def fit_path():
    b, strength = cp.Variable(columns), cp.Parameter(nonneg=True)
    # A squared loss needs no intercept: a stack has none, and the other data arrive centred.
    intercept = cp.Variable() if job.family == "quantile" else cp.Constant(0)
    constraints = [b >= 0, cp.sum(b) == 1] if job.family == "stack" else [cp.sum(b) == 0] * job.zero_sum
    problem = cp.Problem(cp.Minimize(loss(b, intercept) + strength * PENALTIES[job.penalty](b)), constraints)
    path = []
    for strength.value in job.lambdas:
        problem.solve(solver=job.method.upper() or None, enforce_dpp=True)
        path.append((b.value, intercept.value))
    return path


serve("cvxpy", job, fit_path, lambda path: (job.lambdas, *zip(*path, strict=True), len(path)))
