"""`relax: γ`: a blend of the penalized fit and an unpenalized refit on the features that it kept."""

from dataclasses import dataclass

import numpy as np

from pensolve.fitting.failures import NoFiniteSolution
from pensolve.fitting.fitted import Details, Fitted
from pensolve.fitting.fitter import Fitter, user_objective
from pensolve.fitting.sample import Sample
from pensolve.language.arithmetic import Values, points_of, values_at
from pensolve.results.model import Certificate
from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.problem import Problem
from pensolve_backends.terms import Ball, Piecewise


@dataclass(frozen=True)
class Relaxed:
    """Implements `Method`. The refit keeps the constraints. A point whose refit does not exist has no fit."""

    fitter: Fitter

    def fit(self, sample: Sample, values: Values, *, trial: bool = False) -> Fitted:
        binding, points = self.fitter.binding, points_of(values)
        assert binding.spec.relax
        (shares,) = binding.arguments(binding.spec.relax, values, points)
        own = {name: value for name, value in values.items() if not binding.names.only_relaxes(name)}
        key = [(name, np.asarray(value).tobytes()) for name, value in own.items()]
        if sample.memo.get("relaxed", [None])[0] != key:
            sample.memo["relaxed"] = key, self.fitter.fit(sample, own, trial=trial), {}
        _, penalized, refits = sample.memo["relaxed"]

        source = np.arange(points) % len(penalized.coef)
        coef, intercept = penalized.coef[source], penalized.intercept[source]
        details: list[tuple[int, Details | None]] = [(at, None) for at in source.tolist()]
        for point in np.flatnonzero(shares < 1):
            kept, setting = np.flatnonzero(coef[point].any(axis=1)), values_at(own, source[point])
            if not kept.size:
                continue
            # Only penalties are dropped, so the refit is shared unless a constraint or the loss varies.
            refit_key = (
                kept.tobytes(),
                *(value for name, value in setting.items() if not binding.names.only_penalizes(name)),
            )
            if refit_key not in refits:
                refits[refit_key] = self._refit(sample, setting, kept)
            if (refit := refits[refit_key]) is None:
                coef[point] = intercept[point] = np.nan
                continue
            share, details[point] = shares[point], (source[point], refit.details)
            coef[point, kept] = share * coef[point, kept] + (1 - share) * refit.coef[0]
            intercept[point] = share * intercept[point] + (1 - share) * refit.intercept[0]
        backends, objective = [penalized.backends[at] for at in source], penalized.objective[source]
        fitted = Fitted(values, coef, intercept, objective, backends, _Both(penalized.details, details))
        for point in np.flatnonzero(fitted.exists & (shares < 1) & (not trial)):
            problem = self.fitter.problem(sample, values_at(own, source[point]))
            objective[point] = user_objective(problem, coef[[point]], intercept[[point]])[0]
        return fitted

    def _refit(self, sample: Sample, values: Values, kept: Indices) -> Fitted | None:
        if len(kept) + self.fitter.binding.intercept > sample.count:
            return None
        constraints = self.fitter.terms(sample, values, penalized=False)
        terms = (term.select(kept) for term in constraints if isinstance(term, Piecewise | Ball))
        problem = Problem.from_user_units(self.fitter.loss(sample.select(kept), values), filter(None, terms), 1)
        try:
            return self.fitter.solve(problem, values, trial=False)
        except NoFiniteSolution:
            return None


@dataclass(frozen=True)
class _Both:
    """For each point: its place on the penalized path, and its refit if it has one."""

    penalized: Details
    refits: list[tuple[int, Details | None]]

    def certificate(self, point: int) -> Certificate:
        at, refit = self.refits[point]
        first = self.penalized.certificate(at)
        second = refit.certificate(0) if refit else first
        conditions, excess = max(first.conditions, second.conditions), max(first.excess, second.excess)
        return Certificate(first.kind, conditions, excess, first.unique and second.unique)

    def components(self, point: int) -> Floats | None:
        return None
