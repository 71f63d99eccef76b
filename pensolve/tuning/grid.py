"""The automatic grid for a strength or a ball's radius that the spec leaves unset."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from pensolve.errors import SolveError, SpecError
from pensolve.fitting.backends import choose_backends
from pensolve.fitting.failures import too_large
from pensolve.fitting.fitter import Fitter
from pensolve.fitting.sample import Sample
from pensolve.language.arithmetic import evaluate
from pensolve.language.names import greek
from pensolve.language.spec import BackendName
from pensolve_backends.arrays import Floats
from pensolve_backends.finish.exact import TooLarge
from pensolve_backends.native import Native
from pensolve_backends.pipeline import Infeasible, NotCertified, finite_points, solve_certified
from pensolve_backends.problem import Problem
from pensolve_backends.strengths import find_reach
from pensolve_backends.terms import Ball

POINTS = 100
# Where the grid ends, as a share of its start: with more features than rows, the fit soon interpolates.
SPAN, WIDE_SPAN = 1e-4, 1e-2
GROWTH_DECADES = 2
# Radii closer than this are the same fit.
DISTINCT = 1e-9


@dataclass(frozen=True)
class Grid:
    """Strengths, even in their logarithm and descending. Past a `closed` top, the fit no longer changes.

    It is `cut_short` if the next strength down has no finite solution.
    """

    strengths: Floats
    closed: bool
    cut_short: bool = False

    def grown(self, upward: bool) -> "Grid":
        """Return the grid with two more decades at the same spacing."""
        step = np.log10(self.strengths[0] / self.strengths[1])
        # The usual grid has 49.5 steps in two decades, so rounding to the nearest would turn on the last bit.
        steps = step * np.arange(1, np.ceil(round(GROWTH_DECADES / step, 6)) + 1)
        more = self.strengths[0] * 10**steps if upward else self.strengths[-1] / 10**steps
        return replace(self, strengths=np.sort(np.concatenate([self.strengths, more]))[::-1])


@dataclass(frozen=True)
class Axis:
    """The unset name, with the other hyperparameters at one setting. A ball is followed through its penalty."""

    fitter: Fitter
    sample: Sample
    name: str
    setting: dict[str, float]

    def grid(self) -> Grid:
        self._require_proportional()
        with self._in_users_terms():
            reach = find_reach(self._problem, _solve, as_weights=self.fitter.binding.weights_sum_to_one)
        span = WIDE_SPAN if len(self.sample.marginals.covariances) > self.sample.count else SPAN
        ratio = span if reach.bottom is None else reach.bottom / reach.top
        strengths = reach.top * ratio ** (np.arange(POINTS) / (POINTS - 1))
        return self.finite_part(Grid(strengths, closed=reach.bottom is None))

    def finite_part(self, grid: Grid) -> Grid:
        """A penalty that levels off stops holding a likelihood back once its features separate the outcomes."""
        if self.fitter.binding.spec.family.is_squared or not any(
            use.word.levels_off for use in self.fitter.binding.spec.penalty
        ):
            return grid
        count = finite_points(self._problem(grid.strengths), Native())
        return grid if count in (0, len(grid.strengths)) else Grid(grid.strengths[:count], grid.closed, cut_short=True)

    def values(self, strengths: Floats) -> Floats:
        """Return the name's values for these strengths, simplest model first."""
        if not self.fitter.binding.names.is_radius(self.name):
            return strengths
        ball = self._ball(self.fitter.problem(self.sample, self.setting | {self.name: np.array([1.0, 2.0])}))
        with self._in_users_terms():
            radii = np.maximum.accumulate(ball.measure(_solve(self._problem(strengths)))) / ball.radius[0]
        return np.asarray(radii[np.append(True, np.diff(radii) > DISTINCT * radii[1:])])

    @contextmanager
    def _in_users_terms(self) -> Iterator[None]:
        try:
            yield
        except TooLarge:
            raise too_large() from None
        except (Infeasible, NotCertified):
            self.fitter.fit(self.sample, self.setting | {self.name: 1.0})  # this names the lines at fault, if any is
            raise SolveError(f"no automatic grid could be found for {greek(self.name)}.\nGive it candidates.") from None

    def _problem(self, strengths: Floats) -> Problem:
        if not self.fitter.binding.names.is_radius(self.name):
            return self.fitter.problem(self.sample, self.setting | {self.name: strengths})
        problem = self.fitter.problem(self.sample, self.setting | {self.name: 1 + np.arange(max(2, len(strengths)))})
        ball = self._ball(problem)
        problem = replace(problem, terms=(ball, *(term for term in problem.terms if term is not ball)))
        return problem.at(np.arange(len(strengths))).priced(strengths[:, None])

    @staticmethod
    def _ball(problem: Problem) -> Ball:
        return next(ball for ball in problem.balls if ball.radius[0] != ball.radius[1])

    def _require_proportional(self) -> None:
        names, trial = self.fitter.binding.names, np.array([0.0, 1.0, 3.0, 1e6])
        uses = names.uses[self.name]
        if len(uses) > 1 and any(argument and argument.radius for argument, *_ in uses):
            raise SpecError(f"{self.name} is a radius and something else too", uses[1].name.span, "Give it candidates.")
        for _, written, node in uses:
            value = evaluate(node, self.setting | {self.name: trial})
            if not (0 <= value[1] < np.inf and np.all(np.abs(value - value[1] * trial) <= 1e-12 * value)):
                message = f"the automatic grid needs this to be a multiple of {written.text}"
                raise SpecError(message, node.span, "Give it candidates, or simplify the expression.")


def _solve(problem: Problem) -> Floats:
    """The grid is found under `auto`, so that it is the same whichever backend then follows it."""
    return solve_certified(problem, choose_backends(BackendName(), problem), must_exist=False).coef
