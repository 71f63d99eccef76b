"""The whole objective on a working set, as Newton's loop sees it: exactly, or roughly in single precision."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.certificate import describe_rows
from pensolve_backends.coordinate import Description
from pensolve_backends.groups import Groups
from pensolve_backends.layout import Coupling
from pensolve_backends.losses.general import GeneralLoss
from pensolve_backends.losses.summed import Summed
from pensolve_backends.problem import Curved, Problem


class Iterates(NamedTuple):
    """For each point: where it is, its objective (+∞ if a constraint is broken), and the loss's gradient.

    `left` and `right` are the slopes of the terms on single coefficients, and of the groups.
    """

    x: Floats
    objective: Floats
    gradients: Floats
    left: Floats
    right: Floats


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

    def at(self, points: Indices, x: Floats) -> Iterates:
        layout, coef = self.problem.layout, self.spread(x)
        is_whole = self.loss is self.problem.loss  # screening and the certificate will ask for the same results
        values, gradients = self.problem.evaluations.at(points, coef) if is_whole else self.loss.evaluate(coef)
        penalty, gradients = Description.of(layout.pieces, x, self.working, points), gradients[:, self.columns]
        values, forces = values + penalty.value.sum(axis=1), np.zeros(1)
        if self.coupling is not None:
            values += describe_rows(layout, self.coupling, x, points).total
        if self.groups:
            forces, _, _, cost = self.groups.state(layout.pieces, points, x, gradients)
            values += cost
        values[np.isnan(values)] = np.inf
        return Iterates(x, values, gradients, penalty.left + forces, penalty.right + forces)

    def coupled_forces(self, multipliers: Floats) -> Floats | float:
        return 0.0 if self.coupling is None else multipliers @ self.coupling

    def confined(self, points: Indices, guess: Floats, x: Floats) -> Floats:
        """Keep a guess on the pieces that x is on, and its groups at 0 where those of x are."""
        pieces = self.problem.layout.pieces
        piece = Description.of(pieces, x, self.working, points)
        guess = np.clip(guess, piece.below, piece.above)
        if self.groups:
            guess *= self.groups.spread(self.groups.state(pieces, points, x, x).norms > 0, x.shape[1])
        return guess

    def spread(self, x: Floats) -> Floats:
        if x.shape[1] == self.width:
            return x
        coef = np.zeros((len(x), self.width))
        coef[:, self.columns] = x
        return coef


def objectives(problem: Problem, working: Indices) -> tuple[Objective, Objective | None]:
    """Return the exact objective, and a rough one where that saves time. The exact one then only checks."""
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
        return whole, replace(part, loss=selected.rough, is_rough=True)
    return part if len(kept) < problem.size else whole, None
