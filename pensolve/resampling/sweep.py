"""A stack along its λ: the weights, their spread over resamples, and the held-out scores."""

from dataclasses import dataclass, replace

import numpy as np

from pensolve.binding.terms import Binding
from pensolve.errors import DataError, SolveError, SpecError
from pensolve.job import Job
from pensolve.language.spec import BackendName
from pensolve.resampling.ranges import percentile_range
from pensolve.resampling.refits import Resampler
from pensolve.resampling.schemes import Scheme
from pensolve.results.coef_path import CoefPath
from pensolve.results.cross_validation import CrossValidation
from pensolve.results.model import Model
from pensolve.tuning.choice import fit_model
from pensolve.tuning.grid import Axis
from pensolve_backends.arrays import Floats
from pensolve_backends.threads import threads

# Enough for bands that look smooth, at a few times the cost of resampling one λ.
RESAMPLED_POINTS = 25


@dataclass(frozen=True)
class Sweep:
    """`ranges` is the two ends × `resampled` values of λ × candidates, over `fitted` resamples."""

    path: CoefPath
    cv: CrossValidation | None
    resampled: Floats
    ranges: Floats
    fitted: int


def sweep_stack(job: Job, model: Model, scheme: Scheme, resamples: int) -> Sweep | None:
    """Return nothing unless the model is a stack with a name that can vary."""
    if not job.binding.weights_sum_to_one:
        return None
    job = replace(job, fitter=replace(job.fitter, request=BackendName()))  # all agree, so take the fastest
    with threads(job.n_jobs):
        path, cv = (model.path, model.cv) if model.path else _around_fixed_strength(job)
        if path is None:
            return None
        resampled = np.union1d(_coarse_values(path), model.params[path.name])[::-1]
        refits = Resampler(job, scheme).refit(model.params | {path.name: resampled}, resamples)
    return Sweep(path, cv, resampled, percentile_range(refits.coef[..., 0]), len(refits.coef))


def _coarse_values(path: CoefPath) -> Floats:
    """Return some of the path's values, both ends among them, closest together where the weights move most."""
    moves = np.abs(np.diff(path.coef, axis=0)).sum(axis=1)
    travelled = np.append(0, np.cumsum(moves + (moves.max(initial=0) or 1) / 4))
    return path.lambdas[np.searchsorted(travelled, np.linspace(0, travelled[-1], RESAMPLED_POINTS))]


def _around_fixed_strength(job: Job) -> tuple[CoefPath | None, CrossValidation | None]:
    """Fit and score over the automatic grid, stretched to reach the value that was given."""
    names, binding = job.names, job.binding
    name = next(filter(names.sets_strength, names.in_path_order(names.fixed)), None)
    if name is None:
        return None, None
    others, given = {other: value for other, value in names.fixed.items() if other != name}, names.fixed[name]
    axis = Axis(job.fitter, job.all_rows(), name, others)
    try:
        grid = axis.values(axis.grid().strengths)
    except (SpecError, SolveError):
        return None, None  # there is no grid, as when the strength is not proportional to the name
    ends = np.append(grid, given)
    grid = np.geomspace(ends[ends > 0].min(), ends.max(), len(grid))
    names = replace(names, fixed=others, candidates={name: np.union1d(grid, given)[::-1]})
    binding = Binding(binding.spec, names, binding.selector, binding.encoding)
    job = replace(job, fitter=replace(job.fitter, binding=binding))
    try:
        tuned = fit_model(job)
    except DataError:
        return job.path(), None  # there are too few rows to hold any out
    return tuned.path, tuned.cv
