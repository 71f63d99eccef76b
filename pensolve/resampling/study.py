"""Fit a job, resample it, and bound it."""

import math
from functools import partial
from numbers import Integral, Real

from pensolve.errors import SpecError, warn
from pensolve.job import Job
from pensolve.resampling.bounds import find_bounds
from pensolve.resampling.refits import Resampler
from pensolve.resampling.result import Stability
from pensolve.resampling.schemes import choose_scheme
from pensolve.resampling.summary import describe_failures
from pensolve.resampling.sweep import sweep_stack
from pensolve.tuning.choice import fit_model
from pensolve.tuning.holdout import MOST_REFITS


def study_stability(job: Job, resamples: int, noise: float | None) -> Stability:
    _check_options(resamples, noise)
    scheme = choose_scheme(job.binding.spec.tune, job.dataset)
    model, sample = fit_model(job), job.all_rows()
    refits = Resampler(job, scheme).refit(model.params, resamples)
    if refits.failures:
        warn(describe_failures(refits.failures, resamples))
    bounds = find_bounds(job, sample, model, None if noise is None else float(noise))
    return Stability(
        model=model,
        resamples=int(resamples),
        scheme=scheme.description,
        draws=refits.coef.reshape(-1, *model.coef.shape),
        failures=refits.failures,
        scales=job.fitter.scales(sample),
        bounds=None if isinstance(bounds, str) else bounds,
        bounds_need=bounds if isinstance(bounds, str) else None,
        _make_sweep=partial(sweep_stack, job, model, scheme, resamples),
    )


def _check_options(resamples: object, noise: object) -> None:
    if not isinstance(resamples, Integral) or not 2 <= int(resamples) <= MOST_REFITS:
        raise SpecError(f"resamples must be a whole number from 2 to {MOST_REFITS:,}, not {resamples!r}")
    if noise is not None and not (isinstance(noise, Real) and 0 <= float(noise) < math.inf):
        raise SpecError(f"noise is a standard deviation, so it must be a finite number of at least 0, not {noise!r}")
