"""The public functions. docs/python.md describes their shared arguments."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pensolve.binding.hyperparameters import Hyperparameters
from pensolve.data.roles import Inputs
from pensolve.errors import SpecError, recorded_warnings
from pensolve.fitting.backends import BackendLike, choose_backends, requested_backend
from pensolve.inspection.comparison import Comparison, compare_backends
from pensolve.inspection.explanation import explain_fit, explain_without_data
from pensolve.inspection.export import OsqpProblem, export_cvxpy, export_osqp
from pensolve.inspection.shapes import Shape, shape_of
from pensolve.job import Job, read_spec, working
from pensolve.language.names import greek
from pensolve.language.spec import BackendName
from pensolve.language.statements import SpecLike
from pensolve.resampling.result import Stability
from pensolve.resampling.study import study_stability
from pensolve.results.coef_path import CoefPath
from pensolve.results.model import Model
from pensolve.streaming.opening import in_memory
from pensolve.tuning.choice import fit_model
from pensolve_backends.problem import Problem

Params = Mapping[str, Any] | None


def fit(
    spec: SpecLike,
    data: Any,
    y: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    params: Params = None,
    backend: BackendLike = None,
    folds: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **hyperparameters: Any,
) -> Model:
    """Fit one certified model. Hyperparameters without a single value are tuned."""
    with working(n_jobs), recorded_warnings() as warned:
        inputs = Inputs(data, y, weights, offset, folds)
        model = fit_model(Job.bind(*read_spec(spec, params, hyperparameters), inputs, backend, n_jobs, progress))
    return replace(model, warnings=tuple(dict.fromkeys(warned)))


def path(
    spec: SpecLike,
    data: Any,
    y: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    params: Params = None,
    backend: BackendLike = None,
    folds: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **hyperparameters: Any,
) -> CoefPath:
    """Fit at every value of the one hyperparameter that varies. Nothing is tuned."""
    with working(n_jobs):
        inputs = Inputs(data, y, weights, offset, folds)
        job = Job.bind(*read_spec(spec, params, hyperparameters), inputs, backend, n_jobs, progress, tunes=False)
        return job.path()


def stability(
    spec: SpecLike,
    data: Any,
    y: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    params: Params = None,
    backend: BackendLike = None,
    folds: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    resamples: int = 200,
    noise: float | None = None,
    **hyperparameters: Any,
) -> Stability:
    """Fit, then refit on resamples at the chosen values. A shrunk stack also gets bounds on how far it can move.

    `noise` is the response's standard deviation for the variance bound; by default, the residuals' root mean square.
    """
    with working(n_jobs):
        inputs = in_memory(Inputs(data, y, weights, offset, folds), "stability resamples the rows")
        job = Job.bind(*read_spec(spec, params, hyperparameters), inputs, backend, n_jobs, progress)
        return study_stability(job, resamples, noise)


def compare(
    spec: SpecLike,
    data: Any,
    y: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    params: Params = None,
    backend: BackendLike = None,
    folds: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **hyperparameters: Any,
) -> Comparison:
    """Solve the problem, or its whole path, on every backend, and tabulate times and objectives."""
    with working(n_jobs):
        inputs = Inputs(data, y, weights, offset, folds)
        job = Job.bind(*read_spec(spec, params, hyperparameters), inputs, backend, n_jobs, progress, tunes=False)
        sample = job.all_rows()
        return compare_backends(job.fitter, sample, job.path_values(sample))


def explain(
    spec: SpecLike,
    data: Any = None,
    y: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    params: Params = None,
    backend: BackendLike = None,
    **hyperparameters: Any,
) -> str:
    """Return the objective in formulas, with every default spelled out, and the choice of backend."""
    (parsed, names), inputs = read_spec(spec, params, hyperparameters), Inputs(data, y, weights, offset)
    if data is None:
        return explain_without_data(parsed, names, inputs, requested_backend(parsed, backend))
    with working(None):
        job = Job.bind(parsed, names, inputs, backend, tunes=False)
        return explain_fit(job.fitter, job.all_rows(), job.source.description)


def penalty_shape(spec: SpecLike, b: Any = None, *, params: Params = None, **hyperparameters: Any) -> Shape:
    """Return what the spec's penalty charges for a single coefficient: at each `b`, or else from −4 to 4."""
    parsed, names = read_spec(spec, params, hyperparameters)
    _require_single_values(names)
    return shape_of(parsed, names, b)


def to_cvxpy(
    spec: SpecLike,
    data: Any,
    y: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    params: Params = None,
    backend: BackendLike = None,
    **hyperparameters: Any,
) -> Any:
    """Return the compiled `cvxpy.Problem`, rescaled for solvers.

    Once it is solved, its `coefficients()` and `user_objective()` are in the data's units.
    """
    (parsed, names), inputs = read_spec(spec, params, hyperparameters), Inputs(data, y, weights, offset)
    if not parsed.family.is_squared:
        inputs = in_memory(inputs, f"a CVXPY problem with {parsed.family.name} loss holds all the rows")
    return export_cvxpy(_single_problem(Job.bind(parsed, names, inputs, backend, tunes=False), "cvxpy"))


def to_osqp(
    spec: SpecLike,
    data: Any,
    y: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    params: Params = None,
    backend: BackendLike = None,
    **hyperparameters: Any,
) -> OsqpProblem:
    """Return `(P, q, A, l, u)`, rescaled for solvers. Its `coefficients(x)` leads back to the data's units."""
    job = Job.bind(*read_spec(spec, params, hyperparameters), Inputs(data, y, weights, offset), backend, tunes=False)
    return export_osqp(_single_problem(job, "osqp"))


def _require_single_values(names: Hyperparameters) -> None:
    if names.varying:
        name = greek(names.varying[0])
        raise SpecError(f"{name} needs a single value here", advice=f"Pass one, as in {name}=0.1.")


def _single_problem(job: Job, backend: str) -> Problem:
    if other := job.binding.spec.method or job.binding.spec.relax:
        raise SpecError(f"{other.word.name} is not one optimization problem, so it cannot be exported", other.span)
    _require_single_values(job.names)
    with working(None):
        problem = job.fitter.problem(job.all_rows(), job.names.fixed)
    choose_backends(BackendName(backend), problem)
    return problem
