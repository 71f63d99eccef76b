"""A row-wise likelihood of rows that are not in memory. Each evaluation and each Hessian is one pass over them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.data.design import Root
from pensolve_backends.data.moments import Moments
from pensolve_backends.data.passes import Centring, Passes
from pensolve_backends.data.rows import Rows
from pensolve_backends.losses.evaluations import Evaluations
from pensolve_backends.losses.general import COSTLY_CELLS, GeneralLoss
from pensolve_backends.losses.likelihood import Likelihood
from pensolve_backends.losses.predictor import Predictor
from pensolve_backends.losses.summed import Summed
from pensolve_backends.units import Units

# The best constant is only a start and a yardstick. This near it, its loss is right to the last digit.
CLOSE = 1e-9
# Far from the best constant, Newton's step can be wild, so it may only double from this size.
FIRST_REACH, MOST_STEPS = 2.0, 60


@dataclass(frozen=True)
class _Form:
    """What turns a block of rows into its share of the loss. Its methods are what passes add up."""

    build: Callable[[Floats, Floats], Likelihood]
    centring: Centring
    units: Units
    scale: Floats
    weight: float
    constant: float
    ones: float

    def evaluate(self, coef: Floats, rows: Rows, offset: Floats) -> Floats:
        values, gradients = self._summed(rows, offset).evaluate(coef)
        return np.column_stack([gradients, values]) * self._share(rows)

    def hessian(self, coef: Floats, columns: Indices, rows: Rows, offset: Floats) -> Floats:
        return self._summed(rows, offset).hessian(coef, columns) * self._share(rows)

    @np.errstate(all="ignore")
    def least_hessian(self, coef: Floats, columns: Indices, rows: Rows, offset: Floats) -> Floats:
        """Give each row its least curvature at any of some points."""
        summed = self._summed(rows, offset)
        least = np.min(list(map(summed.likelihood.row_curvatures, summed.predictor(coef))), axis=0)
        return summed.predictor.root(columns, least * self._share(rows) / self.units.objective).gram()

    @np.errstate(all="ignore")
    def at_constant(self, rows: Rows, offset: Floats) -> Floats:
        """Return the gradient, the intercept's slope and curvature, the loss and a perfect fit's."""
        summed = self._summed(rows, offset)
        likelihood, eta = summed.likelihood, summed.predictor.offset
        (value,), slopes = likelihood.evaluate(eta[None])
        others = likelihood.row_curvatures(eta).sum(), value, likelihood.perfect
        return np.asarray(np.append(summed.predictor.adjoint(slopes)[0], others) * self._share(rows))

    @np.errstate(all="ignore")
    def squared_changes(self, reference: Floats, coef: Floats, rows: Rows, offset: Floats) -> Floats:
        """Return these rows' part of the weighted mean square change in slope, from one point to some others."""
        summed = self._summed(rows, offset)
        slopes = summed.likelihood.evaluate(summed.predictor(np.vstack([reference, coef])))[1]
        return np.asarray((slopes[1:, 0] - slopes[0, 0]) ** 2 @ (rows.weights.sum() / rows.weights) * self._share(rows))

    @np.errstate(all="ignore")
    def squared_margins(self, directions: Floats, rows: Rows, offset: Floats) -> Floats:
        """Return how much each direction widens margins that may widen, and how much it moves them otherwise."""
        summed = self._summed(rows, 0 * offset)
        pairs, pulls = summed.likelihood.margins(summed.predictor.offset)
        changes = (summed.predictor(directions) - summed.predictor.offset)[:, 0] @ pairs.T
        widened = np.maximum(changes, 0) * np.isfinite(pulls)
        return np.array([widened**2 @ rows.weights, (changes - widened) ** 2 @ rows.weights])

    def _share(self, rows: Rows) -> float:
        return float(rows.weights.sum() / self.weight)

    def _summed(self, rows: Rows, offset: Floats) -> Summed:
        design = self.centring.design(rows.matrix, self.scale, np.ones(len(offset)))
        predictor = Predictor(design, (offset + self.constant)[None], self.ones)
        return Summed(self.build(rows.response, rows.weights), predictor, self.units)


class StreamedLoss(GeneralLoss):
    """Implements `Smooth` for one output, without `root` or `expression`.

    `build` makes the likelihood of some responses and weights, and `moments` are those of all `count` rows.
    """

    holds_hessian = True  # a pass reads every column anyway, so screening would only add passes
    remembers = True

    def __init__(
        self,
        build: Callable[[Floats, Floats], Likelihood],
        passes: Passes,
        moments: Moments,
        count: int,
        mean_offset: float,
        *,
        intercept: bool,
    ) -> None:
        marginals = moments.marginals
        self.has_intercept, self.shape, self.largest_factored = intercept, (len(marginals.covariances), 1), np.inf
        self._passes, self._count, self._origin = passes, count, marginals.means[:-1] * intercept
        self._evaluations = Evaluations()
        self._latest_hessian: tuple[bytes, Floats] | None = None
        scale = self._measure_columns(marginals)
        self.start = np.zeros(len(self.diagonal))

        (guess,) = build(marginals.means[-1:], np.ones(1)).constants(np.array([mean_offset]))
        centred = _Form(build, Centring.of(moments, centred=True), Units(scale, 1, 1), scale, moments.weight, guess, 1)
        constant, (*gradient, slope, curvature, self.user_null_loss, perfect) = _best_constant(centred, passes)
        self._constants = np.array([constant])
        self._choose_units(scale, (1.0, curvature), perfect)
        self._measure_gradient(marginals, scale, np.array([*gradient, slope])[: len(self.start)])
        self._form = replace(
            centred,
            centring=Centring.of(moments, centred=intercept),
            units=self.units,
            constant=constant * intercept,
            ones=float(intercept),
        )

    def _evaluate(self, coef: Floats) -> tuple[Floats, Floats]:
        found = self._passes.total(partial(self._form.evaluate, coef))
        return found[:, -1], found[:, :-1]

    def hessian(self, coef: Floats, columns: Indices) -> Floats:
        key = coef.tobytes() + columns.tobytes()
        if self._latest_hessian is None or self._latest_hessian[0] != key:
            self._latest_hessian = key, self._passes.total(partial(self._form.hessian, coef, columns))
        return self._latest_hessian[1]

    @property
    def is_costly(self) -> bool:
        return bool(self._count * self.shape[0] > COSTLY_CELLS)

    def hessian_floor(self, coef: Floats, columns: Indices) -> tuple[Floats, Floats]:
        return self._passes.total(partial(self._form.least_hessian, coef, columns)), np.ones(len(coef))

    def select(self, columns: Indices) -> tuple["StreamedLoss", Indices]:
        return self, np.arange(len(self.start))

    def _scale_columns(self, factors: Floats) -> None:
        self._form = replace(self._form, scale=self._form.scale * factors)
        self._latest_hessian = None

    def distances(self, reference: Floats, coef: Floats) -> Floats:
        changes = self._passes.total(partial(self._form.squared_changes, reference, coef))
        return np.asarray(np.sqrt(changes) / self.units.objective)

    def squared_margins(self, directions: Floats) -> Floats:
        """Return two sums of squares for each direction: of the margins that it widens, and of all its other moves."""
        return self._passes.total(partial(self._form.squared_margins, directions))

    def root(self, coef: Floats, columns: Indices, damping: float) -> Root:
        raise ValueError("a streamed loss has no rows")

    def expression(self, coef: Any) -> tuple[Any, list[Any]]:
        raise ValueError("a streamed loss has no rows")


def _best_constant(form: _Form, passes: Passes) -> tuple[float, Floats]:
    """Return it, and the sums there. Without an offset, the first guess is right."""
    reach, low, high = FIRST_REACH, -np.inf, np.inf
    for _ in range(MOST_STEPS):
        sums = passes.total(form.at_constant)
        slope, curvature = sums[-4:-2].tolist()
        if abs(slope) <= CLOSE * curvature < np.inf:
            break
        low, high = (form.constant, high) if slope < 0 else (low, form.constant)
        step = slope / curvature if abs(slope) < reach * curvature < np.inf else -reach if slope < 0 else reach
        goal, reach = form.constant - step, 2 * reach
        form = replace(form, constant=goal if low < goal < high else (low + high) / 2)
    return form.constant, sums
