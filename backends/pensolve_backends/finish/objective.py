"""The whole objective on a working set, as Newton's loop sees it: exactly, or roughly in single precision."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.compiled import kernel
from pensolve_backends.conditions import describe_rows
from pensolve_backends.coordinate import around, confine, pull, value_and_strength
from pensolve_backends.groups import Groups
from pensolve_backends.layout import Coupling, Pieces
from pensolve_backends.losses.general import GeneralLoss
from pensolve_backends.losses.summed import Summed
from pensolve_backends.problem import Curved, Problem


class Iterates(NamedTuple):
    """For each point: where it is, its objective, the loss's gradient, and the `pull` on each coefficient.

    The objective is +∞ if a constraint is broken, and NaN if the gradient is not finite.
    """

    x: Floats
    objective: Floats
    gradients: Floats
    pulls: Floats

    def take(self, rows: Mask) -> "Iterates":
        return Iterates(*(part[rows] for part in self))


@dataclass(frozen=True)
class Objective:
    """The working set is `columns` among the `width` coefficients that `loss` takes. All others are 0."""

    problem: Problem
    working: Indices
    loss: Curved
    columns: Indices
    width: int
    coupling: Coupling | None
    groups: Groups | None
    is_rough: bool = False

    @property
    def rounding(self) -> float:
        """A rise of this share of the objective, or of 1, is rounding."""
        return 2e-6 if self.is_rough else 1e-13

    @property
    def least_damping(self) -> float:
        """Enough to outweigh the Hessian's rounding."""
        return 1e-5 if self.is_rough else 1e-16

    def at(self, points: Indices, x: Floats, multipliers: Floats) -> Iterates:
        layout, x = self.problem.layout, np.ascontiguousarray(x)
        values, gradients = self.loss.evaluate(self.spread(x))
        forces = gradients = gradients.take(self.columns, axis=1)
        if self.coupling is not None:
            values += describe_rows(layout, self.coupling, x, points).total
            forces = forces + multipliers @ self.coupling
        if self.groups:
            state = self.groups.state(layout.pieces, points, x, gradients)
            values, forces = values + state.value, forces + state.forces
        found = Iterates(x, values, gradients, np.empty(x.shape))
        _add_terms(layout.pieces, points, self.working, np.ascontiguousarray(forces), found)
        return found

    def confined(self, points: Indices, guess: Floats, x: Floats) -> Floats:
        """Keep a guess, in place, on the pieces that x is on, and its groups at 0 where those of x are."""
        confine(self.problem.layout.pieces, points, self.working, np.ascontiguousarray(x), guess)
        if self.groups:
            guess *= self.groups.are_in_use(x)
        return guess

    def spread(self, x: Floats) -> Floats:
        if x.shape[1] == self.width:
            return x
        coef = np.zeros((len(x), self.width))
        coef[:, self.columns] = x
        return coef


@kernel
def _add_terms(pieces: Pieces, points: Indices, coordinates: Indices, forces: Floats, found: Iterates) -> None:
    for t, point in enumerate(points):
        total, check = found.objective[t], 0.0
        for j, coordinate in enumerate(coordinates):
            total += value_and_strength(pieces, point, coordinate, found.x[t, j])[0]
            found.pulls[t, j] = pull(around(pieces, point, coordinate, found.x[t, j]), forces[t, j])
            check += abs(found.gradients[t, j])
        found.objective[t] = np.nan if not check < np.inf else total if total < np.inf else np.inf


def objectives(problem: Problem, working: Indices) -> tuple[Objective, Objective | None]:
    """Return the exact objective, and a rough one where that saves time. The exact one then only checks.

    Screening and the certificate will ask for the whole loss's results, which it may remember.
    """
    loss, coupling = problem.loss, problem.layout.coupling
    assert isinstance(loss, GeneralLoss)
    groups, coupling = (
        problem.groups and problem.groups.within(working),
        coupling if coupling is None else coupling[:, working],
    )
    whole = Objective(problem, working, loss, working, problem.size, coupling, groups)
    selected, kept = loss.select(working)
    part = replace(whole, loss=selected, columns=np.searchsorted(kept, working), width=len(kept))
    if loss.is_costly and coupling is None and isinstance(selected, Summed) and selected.rough:
        return whole if loss.remembers else part, replace(part, loss=selected.rough, is_rough=True)
    return part if len(kept) < problem.size else whole, None
