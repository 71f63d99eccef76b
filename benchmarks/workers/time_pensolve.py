"""Time pensolve through its public API."""

from protocol import load_job, serve

import pensolve

job = load_job()
penalty, mixing = ("lasso(λ)", {}) if job.alpha == 1 else ("elastic_net(λ, α)", {"α": job.alpha})
spec = {
    "gaussian": f"penalty: {penalty}; standardize: no",
    "binomial": f"loss: logistic; penalty: {penalty}; standardize: no",
    "poisson": f"loss: poisson; penalty: {penalty}; standardize: no",
    "stack": "loss: squared; penalty: uniform_shrink(λ); constraint: simplex",
}[job.family]


def fit_path():
    return pensolve.path(spec, job.X, job.y, λ=job.grid, backend="native", **mixing)


def unpack_path(path):
    return path.lambdas, path.coef, path.intercept, len(path.lambdas)


def fit_cv():
    return pensolve.fit(spec, job.X, job.y, λ=job.grid, folds=job.folds, backend="native", **mixing)


def unpack_cv(model):
    return model.params["lambda"], model.coef, model.intercept, len(model.cv.lambdas)


if job.cv:
    serve("pensolve", job, fit_cv, unpack_cv)
else:
    serve("pensolve", job, fit_path, unpack_path)
