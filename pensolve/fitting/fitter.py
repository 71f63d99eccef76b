"""Solve a bound spec on a sample, at given values of its hyperparameters."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import cast

import numpy as np

from pensolve.binding.terms import Binding, points_of
from pensolve.errors import SolveError, excerpt, place
from pensolve.fitting.backends import choose_backends
from pensolve.fitting.samples import Sample
from pensolve.language.arithmetic import Values
from pensolve.language.names import greek
from pensolve.language.spec import BackendName
from pensolve_backends.arrays import Floats
from pensolve_backends.certificate import Verdict
from pensolve_backends.pipeline import Infeasible, NotCertified, solve_certified
from pensolve_backends.problem import Duals, Problem
from pensolve_backends.uniqueness import found_not_unique
from pensolve_grammar.syntax import Span

MOST_CONFLICTS_SHOWN = 10


@dataclass(frozen=True)
class Fitted:
    """A certified path in the user's units. `verdict` and `duals` stay in the solver's."""

    values: Values
    coef: Floats
    intercept: Floats
    objective: Floats
    backends: list[str]
    verdict: Verdict
    duals: list[Duals]

    def values_at(self, point: int) -> dict[str, float]:
        return values_at(self.values, point)


def values_at(values: Values, point: int) -> dict[str, float]:
    return {name: float(value[point] if np.ndim(value) else value) for name, value in values.items()}


@dataclass(frozen=True)
class Fitter:
    binding: Binding
    request: BackendName

    def scales(self, sample: Sample) -> Floats:
        return self.binding.scales(sample.marginals.variances[:-1])

    def problem(self, sample: Sample, values: Values) -> Problem:
        terms = self.binding.lower(values, self.scales(sample), sample.total_weight)
        return Problem.from_user_units(sample.loss, terms, points_of(values))

    def paths(self, values: Values) -> list[Values]:
        """Return the values as one path or, if they change the problem's structure, as a path for each point."""
        return (
            [values_at(values, point) for point in range(points_of(values))]
            if self.binding.reshapes(values)
            else [values]
        )

    def fit(self, sample: Sample, values: Values) -> Fitted:
        parts = [self._fit_path(sample, path) for path in self.paths(values)]
        if len(parts) == 1:
            return parts[0]
        coef, intercept, objective = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("coef", "intercept", "objective")
        )
        verdict = Verdict(*np.hstack([list(vars(part.verdict).values()) for part in parts]))
        backends, duals = [part.backends[0] for part in parts], [part.duals[0] for part in parts]
        return Fitted(values, coef, intercept, objective, backends, verdict, duals)

    def is_unique(self, sample: Sample, fitted: Fitted, point: int) -> bool:
        """Return False if the solution at a point is found to be one of many."""
        duals = fitted.duals[point if len(fitted.duals) > 1 else 0]
        at = slice(None) if len(fitted.duals) > 1 else slice(point, point + 1)
        coef = fitted.coef[point].reshape(1, -1) / sample.loss.units.coef
        problem = self.problem(sample, fitted.values_at(point))
        return not found_not_unique(problem, coef, Duals(duals.rows[at], duals.balls[at]))

    def _fit_path(self, sample: Sample, values: Values) -> Fitted:
        problem = self.problem(sample, values)
        backends = choose_backends(self.request, problem)
        try:
            solved = solve_certified(problem, backends)
        except Infeasible as failure:
            raise infeasible(failure.sources, values, failure.point) from None
        except NotCertified as failure:
            raise _not_certified(failure, values, [backend.name for backend in backends]) from None
        intercept, objective = (
            problem.user_intercept(solved.coef),
            solved.verdict.objective * sample.loss.units.objective,
        )
        names = [backends[position].name for position in solved.solver.tolist()]
        return Fitted(
            values,
            problem.user_coef(solved.coef)[..., 0],
            intercept[:, 0],
            objective,
            names,
            solved.verdict,
            [solved.duals],
        )


def infeasible(sources: list[Hashable], values: Values, point: int) -> SolveError:
    spans = sorted(cast(list[Span], sources), key=lambda span: span.start)
    shown = [f"{place(span)}\n{excerpt(span)}" for span in spans[:MOST_CONFLICTS_SHOWN]]
    if len(spans) > len(shown):
        shown.append(f"and {len(spans) - len(shown):,} more")
    subject = "these constraints conflict" if len(spans) > 1 else "this constraint cannot hold"
    return SolveError("\n".join([f"the problem is infeasible{_where(values, point)}: {subject}", *shown]))


def _not_certified(failure: NotCertified, values: Values, backends: list[str]) -> SolveError:
    worst = max(failure.conditions, failure.excess)
    finding = f"missed the tolerance by a factor of {worst:.3g}" if np.isfinite(worst) else "was not usable"
    return SolveError(
        f"no solution could be certified{_where(values, failure.point)}: the answer from {backends[-1]} {finding}.\n"
        "The usual causes are unpenalized features that are nearly collinear, and constraints that can only just be "
        "met. Drop such a feature, add a small ridge penalty, or loosen the constraint."
    )


def _where(values: Values, point: int) -> str:
    settings = ", ".join(f"{greek(name)} = {value:.6g}" for name, value in values_at(values, point).items())
    return f" at {settings}" if settings else ""
