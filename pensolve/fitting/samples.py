"""Make samples from a dataset: of all its rows, of a fold's training rows, or of rows under other weights."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from pensolve.binding.terms import Binding
from pensolve.data.cells import LARGEST, SMALLEST
from pensolve.data.dataset import Dataset
from pensolve.data.description import Description
from pensolve.errors import DataError
from pensolve.fitting.sample import GeneralSample, Sample, SquaredSample
from pensolve.memory import require_room
from pensolve_backends.arrays import Floats, Indices, Matrix
from pensolve_backends.data.moments import BLOCK_CELLS, Moments
from pensolve_backends.data.rows import Marginals, Rows, survey
from pensolve_backends.losses.squared import SquaredLoss, suits_moments
from pensolve_backends.threads import in_parallel

# Moments are kept for each fold if they take no more room than the data, or than this.
FOLD_MOMENT_CELLS = 2**23
# More folds than this hold so few rows each that their moments are not worth making ahead.
MOST_FOLD_MOMENTS = 10_000
# From this size on, a fit on this share of the rows or more does not copy them.
MASKED_CELLS, LEAST_KEPT = 2**20, 0.75


class Samples:
    """`partition` lists each fold's rows, if the folds cover every row and each trains on all the others."""

    def __init__(self, dataset: Dataset, binding: Binding, partition: Sequence[Indices] = ()) -> None:
        self.dataset, self._binding, self._partition = dataset, binding, partition
        count, outputs = len(dataset.weights), dataset.outcome.outputs
        if outputs > 1:  # each row's class, η, probabilities and gradient
            require_room(4 * count * outputs, f"{count:,} rows of {outputs:,} classes", "Merge the rare classes.")
        self.is_squared = binding.spec.family.is_squared
        self.offset = np.zeros(len(dataset.weights)) if dataset.offset is None else dataset.offset
        matrix, response = dataset.filled(dataset.weights), dataset.response.values - self.offset
        rows = Rows(matrix, response, dataset.weights)
        goes_to_moments = self.is_squared and suits_moments(rows) and not binding.weights_sum_to_one
        self._rows = self._as_given = rows if goes_to_moments else rows.written_out()
        self._of_errors = self.is_squared and binding.weights_sum_to_one and _is_mostly_full(matrix)
        if self._of_errors:
            self._rows = as_errors(self._rows)

    @cached_property
    def whole(self) -> Sample:
        with np.errstate(all="ignore"):
            sample = self._sample(self._rows, reduce(add, self.fold_moments) if self.fold_moments else None)
        if is_unusable(sample.marginals, self.is_squared):
            self.dataset.refuse_unusable()
        refuse_tiny(sample.marginals, self.is_squared, self.dataset.description)
        return sample

    def reweighted(self, weights: Floats, without_fold: int | None = None) -> Sample:
        """Return the rows under other weights. If those just leave out one fold, naming it saves a pass."""
        moments = None
        if without_fold is not None and self._partition and self._has_moments:
            assert isinstance(self.whole, SquaredSample)
            assert self.whole.squared.moments
            held = self.fold_moments[without_fold] if self.fold_moments else self._moments_of(without_fold)
            moments = self.whole.squared.moments.without(held)
        rows = self.as_given(weights) if self.dataset.gaps[0].size else self._rows
        return self._sample(replace(rows, weights=weights), moments)

    def as_given(self, weights: Floats) -> Rows:
        """Return every row in the user's own columns, with gaps filled from the rows that have these weights."""
        matrix = self.dataset.filled(weights) if self.dataset.gaps[0].size else self._as_given.matrix
        return Rows(matrix, self._as_given.response, weights)

    @cached_property
    def fold_moments(self) -> list[Moments]:
        """Each fold's moments, where they pay; else nothing."""
        matrix, folds = self._rows.matrix, len(self._partition)
        fits = folds <= MOST_FOLD_MOMENTS and folds * matrix.shape[1] ** 2 <= max(matrix.size, FOLD_MOMENT_CELLS)
        run = map if matrix.size < BLOCK_CELLS else in_parallel
        return list(run(self._moments_of, range(folds))) if fits and self._has_moments else []

    @cached_property
    def _has_moments(self) -> bool:
        plain = self.is_squared and isinstance(self._rows.matrix, np.ndarray) and not self.dataset.gaps[0].size
        return plain and suits_moments(self._rows)

    def _moments_of(self, fold: int) -> Moments:
        return Moments.of(self._rows, self._partition[fold])

    def _is_worth_masking(self, rows: Rows) -> bool:
        """Whether held-out rows should stay, with no weight: a wide matrix takes longer to copy than to multiply."""
        height, width = rows.matrix.shape
        is_plain = self._binding.spec.family.form == "smooth" and self.dataset.response.event is None
        is_wide = isinstance(rows.matrix, np.ndarray) and width > height and rows.matrix.size > MASKED_CELLS
        return is_plain and is_wide and np.count_nonzero(rows.weights) > LEAST_KEPT * height

    def _sample(self, rows: Rows, moments: Moments | None) -> Sample:
        intercept = self._binding.intercept
        if not self.is_squared:
            response, offset = self.dataset.response, self.offset
            if self._is_worth_masking(rows):
                offset = np.where(rows.weights, offset, offset[np.argmax(rows.weights)])
            elif not rows.weights.all():
                kept = np.flatnonzero(rows.weights)
                rows, response, offset = rows.take(kept), response.take(kept), offset[kept]
            return GeneralSample(self._binding.spec.family, rows, response, offset, intercept)
        if moments is None and suits_moments(rows):
            moments = Moments.of(rows)
        size = float(rows.weights.sum()), int(np.count_nonzero(rows.weights))
        if not self._of_errors:
            loss = SquaredLoss(moments, rows, intercept=intercept)
            return SquaredSample(loss, loss.marginals, *size)
        marginals = survey(self.as_given(rows.weights)).marginals
        loss = SquaredLoss(moments, rows, intercept=intercept, null_loss=marginals.variances[-1] / 2)
        return SquaredSample(loss, marginals, *size)


def as_errors(rows: Rows) -> Rows:
    """Where Σβ = 1, y − Xβ = −(X − y)β. The errors keep the digits that the candidates' common level would take."""
    errors = Rows(rows.matrix, np.zeros_like(rows.response), rows.weights, level=rows.response)
    return errors if isinstance(rows.matrix, np.ndarray) and suits_moments(rows) else errors.written_out()


def is_unusable(marginals: Marginals, is_squared: bool) -> bool:
    """Whether some cell must be missing, infinite or too large."""
    return not _sizes(marginals, is_squared).max() <= LARGEST


def refuse_tiny(marginals: Marginals, is_squared: bool, description: Description) -> None:
    sizes = _sizes(marginals, is_squared)
    tiny = ((sizes > 0) & (sizes < SMALLEST)).nonzero()[0]
    if tiny.size and description.encoding.candidates is None:  # a hopeless candidate is no fault in the data
        name = [*description.encoding.feature_names, description.response_name][tiny[0]]
        raise DataError(f"its values are below {SMALLEST:g}, too small to square", "Change its units.", column=name)


@np.errstate(all="ignore")
def _sizes(marginals: Marginals, is_squared: bool) -> Floats:
    sizes: Floats = np.abs(marginals.means) + np.sqrt(marginals.variances)
    return sizes if is_squared else sizes[:-1]  # only squared loss squares the response


def _is_mostly_full(matrix: Matrix) -> bool:
    return bool(3 * matrix.size > 2 * matrix.shape[0] * matrix.shape[1])  # from there on, dense storage is no larger
