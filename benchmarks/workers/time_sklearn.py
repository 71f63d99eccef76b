"""Time scikit-learn's enet_path, Lasso, LassoCV and ElasticNetCV."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from protocol import MANY_ITERATIONS, checked, load_job, serve
from scipy import sparse
from sklearn.linear_model import ElasticNetCV, Lasso, LassoCV, enet_path
from sklearn.model_selection import PredefinedSplit
from threadpoolctl import threadpool_limits

SCRIPT = """
import sys
import pandas as pd
from sklearn.linear_model import Lasso

data = pd.read_csv(sys.argv[1])
model = Lasso(float(sys.argv[2]), precompute=sys.argv[3] == "Gram").fit(data.drop(columns="y"), data["y"])
print([model.coef_.tolist(), float(model.intercept_)])
"""

job = load_job()
means = np.ravel(job.X.mean(axis=0))
# enet_path fits no intercept. y and a dense X arrive centred; a sparse X is centred implicitly, as ElasticNet.fit does.
centring = {"X_offset": means, "X_scale": np.ones_like(means)} if sparse.issparse(job.X) else {}


def fit_path():
    tightened = {"tol": job.tolerance, "max_iter": MANY_ITERATIONS} if job.tolerance else {}
    # It is the check that converts other forms of X.
    options = {"precompute": job.gram, "check_input": bool(job.form), "copy_X": False}
    return enet_path(job.X, job.y, l1_ratio=job.alpha, alphas=job.lambdas, **options, **centring, **tightened)


def unpack_path(path):
    lambdas, coef, _ = path
    return lambdas, coef.T, job.y.mean() - means @ coef, len(lambdas)


def fit_cv():
    search = LassoCV if job.alpha == 1 else partial(ElasticNetCV, l1_ratio=job.alpha)
    splits = PredefinedSplit(job.folds)
    return search(alphas=job.lambdas, cv=splits, precompute=job.gram, n_jobs=job.threads).fit(job.X, job.y)


def unpack_cv(model):
    return model.alpha_, model.coef_, model.intercept_, len(model.alphas_)


def fit_lasso(rows=slice(None)):
    return Lasso(job.lambdas.item(), precompute=job.gram).fit(job.X[rows], job.y[rows])


def unpack_lasso(model):
    return job.lambdas, model.coef_, model.intercept_, 1


def bootstrap():
    resamples = np.random.default_rng(0).integers(len(job.y), size=(job.resamples, len(job.y)))
    with ThreadPoolExecutor(job.threads) as pool:
        return fit_lasso(), [model.coef_ for model in pool.map(fit_lasso, resamples)]


def run_script():
    arguments = [job.folder / "data.csv", str(job.lambdas.item()), job.method]
    return subprocess.run([sys.executable, "-c", SCRIPT, *arguments], stdout=subprocess.PIPE, check=True).stdout


fitted = fit_lasso() if job.task == "predict" else None
TASKS = {
    "path": (fit_path, unpack_path),
    "cv": (fit_cv, unpack_cv),
    "fit": (fit_lasso, unpack_lasso),
    "regressor": (fit_lasso, unpack_lasso),
    "stability": (bootstrap, lambda fits: unpack_lasso(fits[0])),
    "predict": (lambda: fitted.predict(job.X), lambda output: checked(output, job, unpack_lasso(fitted))),
    "command": (run_script, lambda output: (job.lambdas, *json.loads(output), 1)),
}
# Folds and resamples have the cores already.
with threadpool_limits(1 if job.task in ("cv", "stability") else None):
    serve("scikit-learn", job, *TASKS[job.task])
