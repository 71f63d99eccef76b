"""Time adelie's grpnet, or its gaussian_cov together with forming the Gram matrix."""

import adelie
import numpy as np
from protocol import MANY_ITERATIONS, load_job, serve
from scipy import sparse

job = load_job()
options = {
    "alpha": job.alpha,
    "lmda_path": job.lambdas,
    # Each group's first column. A group's weight is the root of its size by default.
    "groups": None if job.groups is None else np.unique(job.groups, return_index=True)[1],
    "n_threads": job.threads,
    "early_exit": False,
    "progress_bar": False,
}


def tightened(*names):
    return {"max_iters": MANY_ITERATIONS} | dict.fromkeys(names, job.tolerance) if job.tolerance else {}


def fit_columns():
    X = adelie.matrix.sparse(job.X, n_threads=job.threads) if sparse.issparse(job.X) else job.X
    return adelie.grpnet(X, getattr(adelie.glm, job.family)(job.y), **options, **tightened("tol", "irls_tol"))


def fit_gram():
    rows = len(job.y)
    # The transpose of a symmetric matrix is itself, in the column-major order that adelie wants.
    return adelie.gaussian_cov((job.X.T @ job.X).T / rows, job.y @ job.X / rows, **options, **tightened("tol"))


def unpack(state):
    solved = len(state.lmdas)
    # gaussian_cov fits no intercept, and needs none: y and a dense X arrive centred.
    return state.lmdas, state.betas.toarray(), np.zeros(solved) if job.gram else state.intercepts, solved


serve("adelie", job, fit_gram if job.gram else fit_columns, unpack)
