"""Time pensolve through its public API, its scikit-learn estimator or its command."""

import json
import subprocess
import sys

from protocol import checked, in_form, load_job, serve

import pensolve

job = load_job()
LOSSES = {
    "gaussian": "squared",
    "stack": "squared",
    "binomial": "logistic",
    "quantile": f"quantile({job.constant})",
    "cox": "cox(event=event)",
}
PENALTIES = {
    "elastic_net": "penalty: " + {1: "lasso(λ)", 0: "ridge(λ)"}.get(job.alpha, f"elastic_net(λ, {job.alpha})"),
    "uniform_shrink": "penalty: uniform_shrink(λ); constraint: simplex",
    "group_lasso": "penalty: group_lasso(λ, groups=g)",
    "mcp": f"penalty: mcp(λ, {job.constant})",
    "fused": "penalty: fused(λ)",
    "berhu": "define penalty berhu(b, λ, δ) = λ * sum(abs(b) + pos(abs(b) - δ)^2 / (2*δ))\n"
    f"penalty: berhu(λ, {job.constant})",
    "sparse_pls": f"method: sparse_pls({job.components}, {job.constant})",
}


def write_spec():
    yield f"loss: {LOSSES.get(job.family, job.family)}"
    yield PENALTIES[job.penalty]
    yield f"standardize: {'yes' if job.standardize else 'no'}"
    if job.bounds is not None:
        yield "constraint: between({}, {})".format(*job.bounds)
    if job.zero_sum:
        yield "constraint: sum(all) == 0"


spec = "\n".join(write_spec())
data = job.X if job.events is None else in_form(job.X, "dataframe").assign(event=job.events)
params = {} if job.penalty == "sparse_pls" else {"λ": job.lambdas if len(job.lambdas) > 1 else job.lambdas.item()}
if job.groups is not None:
    params["g"] = job.groups


def call(function, **options):
    return function(spec, data, job.y, weights=job.weights, params=params, backend=job.backend, **options)


def unpack_path(path):
    return path.lambdas, path.coef, path.intercept, len(path.lambdas)


def unpack_cv(model):
    return model.params["lambda"], model.coef, model.intercept, len(model.cv.lambdas)


def unpack_model(model):
    return job.lambdas, model.coef, model.intercept, 1


def fit_regressor():
    from pensolve.sklearn import Regressor

    return Regressor(spec, params=params).fit(data, job.y)


def run_command():
    arguments = ["fit", spec, job.folder / "data.csv", "--set", f"λ={params['λ']}", "--json"]
    return subprocess.run([sys.executable, "-m", "pensolve", *arguments], stdout=subprocess.PIPE, check=True).stdout


def unpack_command(output):
    model = json.loads(output)
    return job.lambdas, list(model["coef"].values()), model["intercept"], 1


fitted = call(pensolve.fit) if job.task == "predict" else None
TASKS = {
    "path": (lambda: call(pensolve.path), unpack_path),
    "cv": (lambda: call(pensolve.fit, folds=job.folds), unpack_cv),
    "fit": (lambda: call(pensolve.fit), unpack_model),
    "stability": (lambda: call(pensolve.stability, resamples=job.resamples), lambda study: unpack_model(study.model)),
    "predict": (lambda: fitted.predict(data), lambda output: checked(output, job, unpack_model(fitted))),
    "regressor": (fit_regressor, lambda model: (job.lambdas, model.coef_, model.intercept_, 1)),
    "command": (run_command, unpack_command),
}
serve("pensolve", job, *TASKS[job.task])
