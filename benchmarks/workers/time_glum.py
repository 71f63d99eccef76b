"""Time a path of glum's GeneralizedLinearRegressor."""

from glum import GeneralizedLinearRegressor
from protocol import load_job, serve

job = load_job()
lambdas = job.lambdas.tolist()


def fit_path():
    model = GeneralizedLinearRegressor(family=job.family, l1_ratio=job.alpha, alpha=lambdas, alpha_search=True)
    return model.fit(job.X, job.y)


serve("glum", job, fit_path, lambda model: (lambdas, model.coef_path_, model.intercept_path_, len(model.coef_path_)))
