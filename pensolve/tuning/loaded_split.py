"""Folds of rows that are in memory."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from pensolve.binding.terms import Binding
from pensolve.data.dataset import Dataset
from pensolve.fitting.sample import Sample, linear_predictors
from pensolve.fitting.samples import Samples
from pensolve.language.arithmetic import Values
from pensolve.memory import require_room
from pensolve.progress import with_progress
from pensolve.text import counted
from pensolve.tuning.folds import assign_folds
from pensolve.tuning.grid import POINTS
from pensolve.tuning.holdout import FoldScores, Result
from pensolve.tuning.metrics import OF_LOSS, Metric, mixture_score
from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.threads import blocks, for_each, in_parallel

# On less data, a fit spends its time in Python, where threads only get in each other's way.
THREADED_CELLS = 2**14


class LoadedSplit:
    """Implements `Split`."""

    def __init__(self, dataset: Dataset, binding: Binding) -> None:
        self._dataset, self._binding, self._folds = dataset, binding, assign_folds(binding.spec.tune, dataset)
        held_out = self._folds.held_out
        is_partition = self._folds.training is None and sum(map(len, held_out)) == len(dataset.weights)
        self._samples = Samples(dataset, binding, held_out if is_partition else ())
        self.whole = self._samples.whole  # this checks the data, and merges the folds' moments, before threads start
        self.weights, self.notes = np.array([dataset.weights[members].sum() for members in held_out]), self._folds.notes
        self._require_room()

    def _require_room(self) -> None:
        """Each candidate keeps its scores, and its held-out η or else its fit in each fold."""
        names, dataset, folds = self._binding.names, self._dataset, len(self.weights)
        candidates = math.prod(map(len, names.candidates.values())) * (POINTS if names.unset else 1)
        kept = sum(map(len, self._folds.held_out)) * dataset.outcome.outputs
        if self._samples.fold_moments and self._binding.metric != "mae":
            kept = folds * dataset.matrix.shape[1]
        subject = f"scoring {counted(candidates, 'candidate')} in {counted(folds, 'fold')}"
        require_room(candidates * (folds + kept), subject, "Use fewer candidates.")

    @property
    def labels(self) -> Indices:
        labels: Indices = self._dataset.per_given_row(self._folds.labels(len(self._dataset.weights)), -1)
        return labels

    def each(self, function: Callable[[int], Result], progress: bool | None) -> Iterable[Result]:
        folds = range(len(self.weights))
        work = map(function, folds) if self._dataset.matrix.size < THREADED_CELLS else in_parallel(function, folds)
        return with_progress(work, len(folds), "Folds", progress)

    def training(self, fold: int) -> Sample:
        return self._samples.reweighted(self._folds.training_weights(fold, self._dataset.weights), fold)

    def score(self, fold: int, values: Values, coef: Floats, intercept: Floats) -> FoldScores:
        dataset, moments = self._dataset, self._samples.fold_moments
        metric = Metric.of(self._binding, dataset.outcome, values)
        if moments and (scores := metric.of_moments(moments[fold], coef, intercept)) is not None:
            return FoldScores(scores, fits=np.hstack([coef[..., 0], intercept]))
        members, weights = self._folds.held_out[fold], dataset.weights
        training = self._folds.training_weights(fold, weights)
        rows = self._samples.as_given(training)

        def eta_of(chosen: Indices) -> Floats:
            return linear_predictors(rows, chosen, coef, intercept) + self._samples.offset[chosen]

        def score_of(chosen: Indices, eta: Floats) -> Floats:
            return metric.of_rows(dataset.response.take(chosen), weights[chosen], eta)

        if dataset.logs is not None:
            logs = dataset.mixture(members, coef)
            if metric.name in OF_LOSS:
                return FoldScores(
                    mixture_score(metric.name, dataset.response.take(members), weights[members], logs), logs
                )
            return FoldScores(score_of(members, logs.mT), logs)
        eta = eta_of(members)
        if dataset.response.event is None:
            return FoldScores(score_of(members, eta), eta.mT)
        # Verweij and van Houwelingen: what the held-out rows add to the training rows' partial likelihood.
        before = np.flatnonzero(training)
        after = np.union1d(before, members)
        totals = [score_of(chosen, eta_of(chosen)) * weights[chosen].sum() for chosen in (before, after)]
        return FoldScores((totals[1] - totals[0]) / weights[members].sum(), eta.mT)

    def predictions(self, scored: Sequence[FoldScores], point: int) -> Floats:
        shapes = [fold.eta.shape[-1] for fold in scored if fold.eta is not None]
        eta = np.full((len(self._dataset.weights), max(shapes, default=1)), np.nan)
        if len(shapes) < len(scored):
            matrix, own_fold = self._dataset.matrix, self._folds.labels(len(eta))
            fits = np.array([np.zeros(matrix.shape[1] + 1) if at.fits is None else at.fits[point] for at in scored])

            def fill(part: slice) -> None:
                own, block = fits[own_fold[part]], matrix[part]
                products = np.einsum(
                    "ij,ij->i", block if isinstance(block, np.ndarray) else block.toarray(), own[:, :-1]
                )
                eta[part, 0] = products + own[:, -1] + self._samples.offset[part]

            for_each(fill, blocks(len(eta), 2**18 // matrix.shape[1]))
        for members, fold in zip(self._folds.held_out, scored, strict=True):
            if fold.eta is not None:
                eta[members] = fold.eta[point]
        predictions: Floats = self._dataset.per_given_row(self._dataset.outcome.mean(eta), np.nan)
        return predictions
