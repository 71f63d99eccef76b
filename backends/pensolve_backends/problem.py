"""What a backend is given, and what it gives back."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.coordinate import shrink
from pensolve_backends.data.design import Root
from pensolve_backends.groups import Groups
from pensolve_backends.layout import Layout, lay_out
from pensolve_backends.sorted_norm import SortedNorm
from pensolve_backends.terms import Ball, Convex, Coupled, GroupNorms, Piecewise, Separable, Term, touched
from pensolve_backends.units import Units

NOT_CONVEX = "it needs a convex problem"


class Curved(Protocol):
    """A value, a gradient and a quadratic model: all that solvers ask of a loss."""

    def evaluate(self, coef: Floats) -> tuple[Floats, Floats]:
        """Return the value and gradient at each point, or NaN where rounding would make them unreliable."""

    def hessian(self, coef: Floats, columns: Indices) -> Floats:
        """Return some rows and columns of the Hessian at one point. The caller must not change it."""

    def root(self, coef: Floats, columns: Indices, damping: float) -> Root:
        """Return columns whose Gram matrix is the Hessian at one point, plus about `damping` times the null one."""


class Smooth(Curved, Protocol):
    """A differentiable convex loss with its data, in solver units.

    `coef` is points × coefficients: features · outputs of them, then any intercepts that the loss does not
    minimize out itself.
    """

    @property
    def is_quadratic(self) -> bool:
        """Whether the Hessian is the same everywhere, so that one Newton step is exact."""

    @property
    def is_piecewise_quadratic(self) -> bool: ...

    @property
    def has_kink(self) -> bool:
        """Whether the user's loss is not smooth, so that all of it is in `term` and none in `evaluate`."""

    @property
    def is_opaque(self) -> bool:
        """Whether only its value and its CVXPY expression are exact, so that no gradient can certify a fit."""

    @property
    def holds_hessian(self) -> bool:
        """Whether the whole Hessian is at hand, so that screening would save nothing."""

    @property
    def is_costly(self) -> bool:
        """Whether a gradient takes so long that digits past the promise are not worth their time."""

    @property
    def largest_factored(self) -> float:
        """The face size past which sweeps on `root` beat a Cholesky factor; +∞ if there is no `root`."""

    @property
    def start(self) -> Floats:
        """The null model's coefficients."""

    @property
    def shape(self) -> tuple[int, int]:
        """Features × outputs."""

    @property
    def units(self) -> Units: ...

    @property
    def null_loss(self) -> float:
        """The best constant's loss less a perfect fit's: the yardstick for the objective."""

    @property
    def null_gradient(self) -> Floats:
        """The null model's largest gradient on standardized columns, in each coefficient's units."""

    @property
    def diagonal(self) -> Floats:
        """About the null Hessian's diagonal, and exactly 0 for a coefficient that cannot affect the loss."""

    def hessian_floor(self, coef: Floats, columns: Indices) -> tuple[Floats, Floats] | None:
        """Return a matrix, and for each point a share of it that the Hessian there is no less than; if there is one."""

    def with_intercepts(self, coef: Floats, intercept: Floats) -> Floats:
        """Append whatever coefficients make `intercept` return these intercepts."""

    def distances(self, reference: Floats, coef: Floats) -> Floats:
        """Return the root mean square change in the fit, from one point to each of some others."""

    def zoomed(self, factors: Floats) -> "Smooth":
        """Return the same loss with each coefficient's unit times a power of two, the same for a feature's outputs."""

    def term(self, points: int) -> Coupled | None:
        """Return the loss as a term, if it is a table. `expression` then leaves it out."""

    def intercept(self, coef: Floats) -> Floats:
        """Return the intercepts that go with these coefficients, points × outputs."""

    def expression(self, coef: Any) -> tuple[Any, list[Any]]:
        """Return the loss of a CVXPY variable, and the constraints that define any variables it adds."""


@dataclass(frozen=True)
class Problem:
    """Minimize loss + terms at each of `points` path points: one structure, with numbers for each point.

    `zoom` is each coefficient's unit, as a share of the one that gives its column a size of about 1.
    """

    loss: Smooth
    terms: tuple[Term, ...]
    points: int
    zoom: Floats | float = 1.0

    @staticmethod
    def from_user_units(loss: Smooth, terms: Iterable[Term], points: int) -> "Problem":
        """The terms act on features, and apply to each output alike."""
        if (outputs := loss.shape[1]) > 1:
            terms = (term.for_outputs(outputs) for term in terms)
        terms = (part for term in terms for part in (term.split() if isinstance(term, GroupNorms) else [term]))
        kink = [loss.term(points)] if loss.has_kink else []
        return Problem(loss, (*(term.rescaled(loss.units) for term in terms), *filter(None, kink)), points)

    @property
    def size(self) -> int:
        return len(self.loss.start)

    @property
    def with_loss_table(self) -> tuple[Term, ...]:
        """The terms, and the loss too if it is a table: what another library must add to the loss's own form."""
        table = None if self.loss.has_kink else self.loss.term(self.points)
        return (*self.terms, table) if table else self.terms

    @property
    def piecewise(self) -> list[Piecewise]:
        return [term for term in self.terms if isinstance(term, Separable | Coupled)]

    @property
    def balls(self) -> list[Ball]:
        return [term for term in self.terms if isinstance(term, Ball)]

    @property
    def norms(self) -> list[GroupNorms | Convex]:
        """The penalties that are not piecewise quadratic."""
        return [term for term in self.terms if isinstance(term, GroupNorms | Convex)]

    @cached_property
    def is_convex(self) -> bool:
        return all(term.table.is_convex for term in self.piecewise)

    @cached_property
    def why_conic(self) -> str | None:
        """What keeps the optimality conditions from being checked, if anything: only a duality gap can certify then."""
        if self.loss.is_opaque:
            return "the loss is not a piecewise-quadratic function of the residual or the margin"
        for term in self.norms:
            if isinstance(term, Convex):
                return f"{term.name} is not a sum of piecewise-quadratic functions"
        if self.norms and np.bincount(np.concatenate([term.columns for term in self.norms])).max() > 1:
            return "some groups overlap"
        if self.norms and (self.layout.rows or self.balls):
            return "there are groups, and also a loss with a kink, a ball or a term between coefficients"
        return None

    @property
    def sorted_norms(self) -> list[Convex]:
        return [term for term in self.terms if isinstance(term, Convex) and isinstance(term.functions[0], SortedNorm)]

    @property
    def is_sorted_norm(self) -> bool:
        """Whether there is a smooth loss, one sorted norm, and at most some other coefficients fixed at 0."""
        if len(self.sorted_norms) != 1 or self.loss.is_opaque:
            return False
        others = [term for term in self.terms if term is not self.sorted_norms[0]]
        pins = (
            isinstance(term, Separable) and not np.any(term.table.domain) and not term.target.any() for term in others
        )
        return all(pins) and not touched(others, self.size)[self.sorted_norms[0].columns].any()

    @cached_property
    def groups(self) -> Groups | None:
        """The group norms, arranged for the kernels."""
        terms = [term for term in self.terms if isinstance(term, GroupNorms)]
        return Groups.of(terms) if terms else None

    @cached_property
    def layout(self) -> Layout:
        """The piecewise terms, arranged by coordinate for the kernels."""
        return lay_out(self.piecewise, self.size, self.points)

    @cached_property
    def verdicts(self) -> dict[Hashable, Floats]:
        """The certificate's own notes, on points that it has judged ahead of the rest."""
        return {}

    def at(self, points: Indices) -> Self:
        return replace(self, terms=tuple(term.at(points) for term in self.terms), points=len(points))

    def zoomed(self, factors: Floats) -> "Problem":
        """Return exactly the same problem, whose coefficients are these ones divided by some powers of two."""
        terms = tuple(term.rescaled(Units(factors, 1, 1)) for term in self.terms)
        return Problem(self.loss.zoomed(factors), terms, self.points, self.zoom * factors)

    def priced(self, multipliers: Floats) -> Self:
        """Replace the first balls by penalties, given a column of multipliers for each."""
        if not multipliers.shape[1]:
            return self
        prices = [ball.priced(column) for ball, column in zip(self.balls, multipliers.T, strict=False)]
        return replace(self, terms=(*self.piecewise, *self.norms, *prices, *self.balls[len(prices) :]))

    def proximal(self, coef: Floats, step: float) -> Floats:
        """Return each point's minimizer of step × the terms on single coefficients + half the squared distance."""
        moved = np.array(coef, dtype=float, order="C").reshape(self.points, self.size)
        shrink(self.layout.pieces, moved, 1 / step)
        return moved

    def user_coef(self, coef: Floats, *, in_place: bool = False) -> Floats:
        """Return coefficients in the user's units, points × features × outputs."""
        features, outputs = self.loss.shape
        user = np.multiply(coef, self.loss.units.coef, out=coef if in_place else None).reshape(len(coef), -1, outputs)[
            :, :features
        ]
        if outputs > 1:  # the loss cannot tell a common shift across outputs, so a free feature's sum to 0
            free = ~touched(self.terms, self.size)[: features * outputs : outputs]
            user[:, free] -= user[:, free].mean(axis=2, keepdims=True)
        return user

    def solver_coef(self, coef: Floats, intercept: Floats) -> Floats:
        """Undo `user_coef` and `user_intercept`."""
        flat, units = coef.reshape(len(coef), -1), self.loss.units
        return self.loss.with_intercepts(flat / units.coef[: flat.shape[1]], intercept / units.predictor)

    def user_objective(self, objective: Floats) -> Floats:
        return objective * self.loss.units.objective + self.loss.units.perfect_loss

    def user_intercept(self, coef: Floats) -> Floats:
        """Return the intercepts in the user's units, points × outputs."""
        return self.loss.intercept(coef) * self.loss.units.predictor


@dataclass(frozen=True)
class Duals:
    """Multipliers at each point: one for each row of `Layout.coupling`, and one for each ball."""

    rows: Floats
    balls: Floats

    @staticmethod
    def zeros(problem: Problem) -> "Duals":
        return Duals(np.zeros((problem.points, problem.layout.rows)), np.zeros((problem.points, len(problem.balls))))

    def at(self, points: Indices) -> "Duals":
        return Duals(self.rows[points], self.balls[points])

    def moved(self, old: Problem, new: Problem) -> "Duals":
        """Return the multipliers for the same problem at another zoom."""
        probe = np.ones((1, old.size))
        pairs = zip(old.balls, new.balls, strict=True)
        worth = [(before.measure(probe / old.zoom) / after.measure(probe / new.zoom))[0] for before, after in pairs]
        return Duals(self.rows * new.layout.row_sizes / old.layout.row_sizes, self.balls * worth)


@dataclass(frozen=True)
class Solution:
    """Coefficients in solver units, points × size, with NaN at a point that the backend could not solve.

    Duals mark a solution as finished. One that comes without them may be approximate, and is finished for it.
    """

    coef: Floats
    duals: Duals | None = None


class Backend(Protocol):
    """A solver. Nothing it returns is believed until it has been certified."""

    @property
    def name(self) -> str: ...

    def declines(self, problem: Problem) -> str | None:
        """Return the reason why this backend cannot take the problem, or None if it can."""

    def solve(self, problem: Problem) -> Solution: ...
