"""Solve a bound spec on a sample, at given values of its hyperparameters."""

import math
from dataclasses import dataclass

import numpy as np

from pensolve.binding.terms import Binding
from pensolve.errors import SpecError
from pensolve.fitting import failures
from pensolve.fitting.backends import choose_backends
from pensolve.fitting.fitted import Fitted
from pensolve.fitting.sample import Sample
from pensolve.language.arithmetic import Values, points_of, values_at
from pensolve.language.spec import BackendName
from pensolve.memory import require_room
from pensolve.results.model import Certificate
from pensolve.text import counted
from pensolve_backends.arrays import Floats
from pensolve_backends.certificate import Verdict
from pensolve_backends.finish.exact import TooLarge
from pensolve_backends.gap import objective_of
from pensolve_backends.pipeline import Infeasible, NotCertified, Unbounded, solve_certified
from pensolve_backends.problem import Duals, Problem, Smooth
from pensolve_backends.terms import Term
from pensolve_backends.uniqueness import found_not_unique


@dataclass(frozen=True)
class Fitter:
    """Implements `Method` for a loss with penalties and constraints."""

    binding: Binding
    request: BackendName

    def scales(self, sample: Sample) -> Floats:
        return self.binding.scales(sample.marginals.variances[:-1])

    def loss(self, sample: Sample, values: Values) -> Smooth:
        try:
            return sample.loss(self.binding.loss_arguments(values))
        except ArithmeticError:  # the solver's units come from the loss's own size
            message = "this loss's values are too small or too large to compute with"
            raise SpecError(message, self.binding.spec.loss.span, "Check its arguments.") from None

    def terms(self, sample: Sample, values: Values, *, penalized: bool = True) -> list[Term]:
        return self.binding.lower(values, self.scales(sample), sample.total_weight, penalized=penalized)

    def penalty_terms(self, sample: Sample, values: Values) -> list[Term]:
        sources = {use.span for use in self.binding.spec.penalties}
        return [term for term in self.terms(sample, values) if term.source in sources]

    @np.errstate(over="ignore")  # a bound or a radius too large for the solver's units is as good as infinite
    def problem(self, sample: Sample, values: Values) -> Problem:
        return Problem.from_user_units(self.loss(sample, values), self.terms(sample, values), points_of(values))

    def paths(self, values: Values) -> list[Values]:
        """Return the values as one path or, if they change the problem's structure, as a path for each point."""
        if not self.binding.reshapes(values):
            return [values]
        return [values_at(values, point) for point in range(points_of(values))]

    def fit(self, sample: Sample, values: Values, *, trial: bool = False) -> Fitted:
        points, size = points_of(values), math.prod(self.loss(sample, values).shape)
        subject = f"a path of {counted(points, 'value')} and {counted(size, 'coefficient')}"
        require_room(points * size, subject, "Use fewer candidates, or fewer features.")
        parts = [self.solve(self.problem(sample, path), path, trial=trial) for path in self.paths(values)]
        return parts[0] if len(parts) == 1 else Fitted.joined(values, parts)

    def solve(self, problem: Problem, values: Values, *, trial: bool) -> Fitted:
        backends, lost = choose_backends(self.request, problem), np.zeros(problem.points, np.bool_)
        try:
            solved = solve_certified(problem, backends, must_exist=not trial)
        except Infeasible as failure:
            raise failures.infeasible(failure.sources, values, failure.point) from None
        except NotCertified as failure:
            if problem.is_convex or problem.loss.is_piecewise_quadratic or not (trial and failure.point):
                raise failures.not_certified(failure, values, [backend.name for backend in backends]) from None
            solved = failure.result  # the rest of the path runs to infinity, and has no fits
            lost[failure.point :] = True
        except TooLarge:
            raise failures.too_large() from None
        except Unbounded as failure:
            names, (count, outputs) = self.binding.selector.names.names, problem.loss.shape
            growth = np.abs(failure.direction[: count * outputs]).reshape(count, outputs).max(axis=1)
            raise failures.no_finite_solution(
                growth, names, values, failure.point, is_convex=problem.is_convex
            ) from None
        intercept = problem.user_intercept(solved.coef)
        coef = problem.user_coef(solved.coef, in_place=True)  # a wide path is too large to copy
        coef[lost] = intercept[lost] = np.nan
        objective = problem.user_objective(solved.verdict.objective)
        names = list(map([backend.name for backend in backends].__getitem__, solved.solver.tolist()))
        return Fitted(
            values, coef, intercept, objective, names, _Solved(problem, coef, intercept, solved.duals, solved.verdict)
        )


def user_objective(problem: Problem, coef: Floats, intercept: Floats) -> Floats:
    """Return the objective at coefficients that need not be optimal, all in the user's units."""
    return problem.user_objective(objective_of(problem, problem.solver_coef(coef, intercept)))


@dataclass(frozen=True)
class _Solved:
    problem: Problem
    coef: Floats
    intercept: Floats
    duals: Duals
    verdict: Verdict

    def certificate(self, point: int) -> Certificate:
        at, verdict = np.array([point]), self.verdict
        coef = self.problem.solver_coef(self.coef[at], self.intercept[at])
        several = found_not_unique(self.problem.at(at), coef, self.duals.at(at))
        kind = "optimal" if self.problem.is_convex else "stationary"
        return Certificate(kind, float(verdict.conditions[point]), float(verdict.excess[point]), not several)

    def components(self, point: int) -> None:
        """Only PLS has any."""
