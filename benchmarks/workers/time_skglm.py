"""Time an MCP path with skglm's default solver or its Gram solver. The data arrive centred, so need no intercept."""

import numpy as np
from protocol import load_job, serve_rows
from skglm import MCPRegression
from skglm.penalties import MCPenalty
from skglm.solvers import GramCD

job = load_job()


def fit_columns():
    return MCPRegression(gamma=float(job.constant), fit_intercept=False).path(job.X, job.y, job.lambdas)[1].T


def fit_gram():
    solver, path = GramCD(max_iter=10_000, greedy_cd=False, use_acc=True, fit_intercept=False), []
    for strength in job.lambdas:
        start = path[-1].copy() if path else np.zeros(job.X.shape[1])
        path.append(solver.solve(job.X, job.y, None, MCPenalty(strength, float(job.constant)), start)[0])
    return path


serve_rows("skglm", job, fit_gram if job.gram else fit_columns)
