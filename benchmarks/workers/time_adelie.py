"""Time adelie's grpnet, or its gaussian_cov together with forming the Gram matrix."""

import adelie
import numpy as np
from protocol import load_job, serve
from scipy import sparse

job = load_job()
options = {
    "alpha": job.alpha,
    "lmda_path": job.grid,
    "n_threads": job.threads,
    "early_exit": False,
    "progress_bar": False,
}


def fit_columns():
    X = adelie.matrix.sparse(job.X, n_threads=job.threads) if sparse.issparse(job.X) else job.X
    return adelie.grpnet(X, getattr(adelie.glm, job.family)(job.y), **options)


def fit_gram():
    rows = len(job.y)
    # The transpose of a symmetric matrix is itself, in the column-major order that adelie wants.
    return adelie.gaussian_cov((job.X.T @ job.X).T / rows, job.y @ job.X / rows, **options)


def unpack(state):
    solved = len(state.lmdas)
    # gaussian_cov fits no intercept, and needs none: y and a dense X arrive centred.
    return state.lmdas, state.betas.toarray(), np.zeros(solved) if job.gram else state.intercepts, solved


serve("adelie", job, fit_gram if job.gram else fit_columns, unpack)
