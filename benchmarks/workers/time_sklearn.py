"""Time scikit-learn's enet_path, LassoCV and ElasticNetCV."""

from functools import partial

import numpy as np
from protocol import load_job, serve
from scipy import sparse
from sklearn.linear_model import ElasticNetCV, LassoCV, enet_path
from sklearn.model_selection import PredefinedSplit
from threadpoolctl import threadpool_limits

job = load_job()
means = np.ravel(job.X.mean(axis=0))
# enet_path fits no intercept. y and a dense X arrive centred; a sparse X is centred implicitly, as ElasticNet.fit does.
centring = {"X_offset": means, "X_scale": np.ones_like(means)} if sparse.issparse(job.X) else {}


def fit_path():
    return enet_path(
        job.X, job.y, l1_ratio=job.alpha, alphas=job.grid, precompute=job.gram, check_input=False, **centring
    )


def unpack_path(path):
    lambdas, coef, _ = path
    return lambdas, coef.T, job.y.mean() - means @ coef, len(lambdas)


def fit_cv():
    search = LassoCV if job.alpha == 1 else partial(ElasticNetCV, l1_ratio=job.alpha)
    splits = PredefinedSplit(job.folds)
    return search(alphas=job.grid, cv=splits, precompute=job.gram, n_jobs=job.threads).fit(job.X, job.y)


def unpack_cv(model):
    return model.alpha_, model.coef_, model.intercept_, len(model.alphas_)


if job.cv:
    # The folds have the cores already.
    with threadpool_limits(1):
        serve("scikit-learn", job, fit_cv, unpack_cv)
else:
    serve("scikit-learn", job, fit_path, unpack_path)
