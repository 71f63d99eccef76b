"""Time a QP written by hand for OSQP: set up once, with only its linear term changed along the path.

The variables are the coefficients b, an intercept, and a bound on each piecewise-linear term.
"""

import numpy as np
import osqp
from protocol import load_job, serve
from scipy import sparse

# The settings that CVXPY gives OSQP. Its own tolerance of 0.001 would not solve the same problem.
SETTINGS = {"eps_abs": 1e-5, "eps_rel": 1e-5, "max_iter": 10_000, "polishing": True, "verbose": False}

job = load_job()
rows, columns = job.X.shape


def fit_path():
    identity = sparse.eye(columns, columns + 1, format="csr")
    K = identity[1:] - identity[:-1] if job.penalty == "fused" else identity
    terms = sparse.eye(K.shape[0])
    # Each constraint is its blocks, its lower limit and its upper one. These two say |Kb| ≤ t.
    constraints = [([K, terms], 0, np.inf), ([-K, terms], 0, np.inf)]
    if job.zero_sum:
        constraints.append(([sparse.csr_matrix(identity.sum(axis=0)), None], 0, 0))
    if job.family == "quantile":
        # The loss is τr + u, with u ≥ 0 and u ≥ -r.
        design, slack = sparse.csr_matrix(np.column_stack([job.X, np.ones(rows)])), sparse.eye(rows)
        constraints = [([*blocks, None], *limits) for blocks, *limits in constraints]
        constraints += [([-design, None, slack], -job.y, np.inf), ([None, None, slack], 0, np.inf)]
        P = sparse.csc_matrix((columns + 1, columns + 1))
        linear, last = -job.constant * np.ravel(design.sum(axis=0)), np.ones(rows)
    else:
        # The data arrive centred, so the intercept has no cross term.
        P = sparse.block_diag([np.triu(job.X.T @ job.X) / rows, [[1.0]]], format="csc")
        linear, last = np.append(-job.y @ job.X / rows, 0), []
    A = sparse.bmat([blocks for blocks, _, _ in constraints], format="csc")
    heights = [next(block for block in blocks if block is not None).shape[0] for blocks, _, _ in constraints]
    lower, upper = (
        np.concatenate([np.full(height, row[side], float) for row, height in zip(constraints, heights, strict=True)])
        for side in (1, 2)
    )
    P.resize(A.shape[1], A.shape[1])
    # The quantile loss above is a sum, and not a mean.
    strengths = job.lambdas * (rows if job.family == "quantile" else 1)
    solver, path = osqp.OSQP(), []
    for strength in strengths:
        q = np.concatenate([linear, np.full(K.shape[0], strength), last])
        if path:
            solver.update(q=q)
        else:
            solver.setup(P, q, A, lower, upper, **SETTINGS)
        path.append(solver.solve(raise_error=False).x[: columns + 1].copy())
    return np.array(path)


serve("osqp", job, fit_path, lambda path: (job.lambdas, path[:, :-1], path[:, -1], len(path)))
