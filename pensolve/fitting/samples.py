"""The loss on all rows and on each fold's training rows, and scores on the rows held out."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from pensolve.binding.terms import Binding
from pensolve.data.cells import LARGEST, SMALLEST
from pensolve.data.dataset import Dataset
from pensolve.errors import DataError
from pensolve_backends.arrays import Floats, Indices, Matrix
from pensolve_backends.data.moments import Moments
from pensolve_backends.data.rows import Marginals, Rows, survey
from pensolve_backends.problem import Smooth
from pensolve_backends.squared import SquaredLoss, suits_moments
from pensolve_backends.threads import blocks, in_parallel

# Moments are kept for each fold if they take no more room than the data, or than this.
FOLD_MOMENT_CELLS = 2**25
# Held-out error from moments is good to about 10⁻¹⁶ of the response's variance, so below this it is recomputed.
SMALLEST_SAFE_ERROR = 1e-9


@dataclass(frozen=True)
class Sample:
    """Some rows, as a fit sees them."""

    loss: Smooth
    marginals: Marginals
    total_weight: float

    @property
    def null_loss(self) -> float:
        return float(self.marginals.variances[-1] / 2)


@dataclass(frozen=True)
class Scored:
    """A fold's score at each path point, and enough to predict its rows at any one: residuals, or else the fits."""

    scores: Floats
    residuals: Floats | None = None
    fits: Floats | None = None


class Samples:
    """`folds` gives each row's fold, counted from 0, or is None if nothing is held out."""

    def __init__(self, dataset: Dataset, binding: Binding, folds: Indices | None) -> None:
        self.dataset, self.folds, self._intercept = dataset, folds, binding.intercept
        self._target = dataset.response if dataset.offset is None else dataset.response - dataset.offset
        matrix, response = dataset.filled(dataset.weights), self._target
        # Where Σβ = 1, y − Xβ = −(X − y)β. The candidates' errors keep the digits that their common level would take.
        self._predictions = matrix if binding.weights_sum_to_one and _is_mostly_full(matrix) else None
        if self._predictions is not None:
            matrix, response = np.asarray(matrix - response[:, None]), np.zeros_like(response)
        self._rows = Rows(matrix, response, dataset.weights)
        self.members = (
            [] if folds is None else np.split(np.argsort(folds, kind="stable"), np.bincount(folds).cumsum()[:-1])
        )

    @cached_property
    def whole(self) -> Sample:
        with np.errstate(all="ignore"):
            sample = self._sample(self._rows, self._running[0][-1] if self._fold_moments else None)
            sizes = np.abs(sample.marginals.means) + np.sqrt(sample.marginals.variances)
        if not np.all(sizes <= LARGEST):
            self.dataset.refuse_unusable()
        for tiny in np.flatnonzero((sizes > 0) & (sizes < SMALLEST)):
            name = [*self.dataset.encoding.feature_names, self.dataset.response_name][tiny]
            raise DataError(f"its values are below {SMALLEST:g}, too small to square", "Change its units.", column=name)
        return sample

    def training(self, fold: int) -> Sample:
        """Return the rows outside a fold. Moments are merged, since one outlier ruins a subtraction from the total."""
        weights = self._rows.weights.copy()
        weights[self.members[fold]] = 0
        moments = None
        if self._fold_moments:
            before, after = self._running
            others = [*before[:fold][-1:], *after[fold + 1 :][:1]]
            moments = sum(others[1:], others[0])
        return self._sample(Rows(self._matrix(weights), self._rows.response, weights), moments)

    def score(self, fold: int, metric: str, coef: Floats, intercept: Floats) -> Scored:
        if self._fold_moments and metric != "mae":
            moments = self._fold_moments[fold]
            scores = moments.mean_squared_error(coef, intercept)
            if scores.min() >= SMALLEST_SAFE_ERROR * moments.marginals.variances[-1]:
                return Scored(scores, fits=np.column_stack([coef, intercept]))
        members, weights = self.members[fold], self._rows.weights.copy()
        held, weights[members] = weights[members], 0
        used = np.flatnonzero(coef.any(axis=0))
        matrix = self._matrix(weights)
        part = matrix[np.ix_(members, used)] if isinstance(matrix, np.ndarray) else matrix[:, used][members]
        residuals = self._rows.response[members] - intercept[:, None] - coef[:, used] @ part.T
        errors = np.abs(residuals) if metric == "mae" else residuals**2
        return Scored(errors @ held / held.sum(), residuals=residuals)

    def predictions(self, scored: list[Scored], point: int) -> Floats:
        """Return every row's held-out prediction at one path point."""
        assert self.folds is not None
        residuals = np.empty(len(self.folds))
        if self._fold_moments:
            matrix, width = np.asarray(self._rows.matrix), self._rows.matrix.shape[1] + 1
            fits = np.array([np.zeros(width) if fold.fits is None else fold.fits[point] for fold in scored])
            for part in blocks(len(residuals), 2**18 // width):
                own = fits[self.folds[part]]
                residuals[part] = (
                    self._rows.response[part] - own[:, -1] - np.einsum("ij,ij->i", matrix[part], own[:, :-1])
                )
        for members, fold in zip(self.members, scored, strict=True):
            if fold.residuals is not None:
                residuals[members] = fold.residuals[point]
        return self.dataset.response - residuals

    def _matrix(self, weights: Floats) -> Matrix:
        return self.dataset.filled(weights) if self.dataset.gaps[0].size else self._rows.matrix

    def _sample(self, rows: Rows, moments: Moments | None) -> Sample:
        if moments is None and suits_moments(rows):
            moments = Moments.of(rows)
        if self._predictions is None:
            loss = SquaredLoss(moments, rows, intercept=self._intercept)
            return Sample(loss, loss.marginals, float(rows.weights.sum()))
        marginals = survey(Rows(self._predictions, self._target, rows.weights)).marginals
        loss = SquaredLoss(moments, rows, intercept=self._intercept, null_loss=marginals.variances[-1] / 2)
        return Sample(loss, marginals, float(rows.weights.sum()))

    @cached_property
    def _fold_moments(self) -> list[Moments]:
        matrix = self._rows.matrix
        fits = 3 * len(self.members) * matrix.shape[1] ** 2 <= max(matrix.size, FOLD_MOMENT_CELLS)
        if not (fits and isinstance(matrix, np.ndarray) and suits_moments(self._rows)) or self.dataset.gaps[0].size:
            return []
        return list(in_parallel(lambda members: Moments.of(self._rows, members), self.members))

    @cached_property
    def _running(self) -> tuple[list[Moments], list[Moments]]:
        """The merged moments of the folds up to each, and of the folds from each on."""
        return list(accumulate(self._fold_moments)), list(accumulate(reversed(self._fold_moments)))[::-1]


def _is_mostly_full(matrix: Matrix) -> bool:
    return bool(3 * matrix.size > 2 * matrix.shape[0] * matrix.shape[1])  # from there on, dense storage is no larger
