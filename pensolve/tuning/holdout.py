"""Score fits on rows that they were not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pensolve.binding.terms import Binding
from pensolve.fitting.fitted import Method
from pensolve.fitting.sample import Sample, linear_predictors
from pensolve.fitting.samples import Samples
from pensolve.language.arithmetic import Values, points_of, values_at
from pensolve.progress import with_progress
from pensolve.tuning.evidence import Scored
from pensolve.tuning.folds import Folds
from pensolve.tuning.metrics import loss_score, mixture_score, prediction_score
from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.threads import blocks, in_parallel

# Held-out error from moments is good to about 10⁻¹⁶ of the response's variance, so below this it is recomputed.
SMALLEST_SAFE_ERROR = 1e-9
PER_SQUARED_ERROR = {"mse": 1.0, "deviance": 1.0, "loss": 0.5}


@dataclass(frozen=True)
class _Fold:
    """One fold's scores, and enough to predict its rows: their η, or if they were never read, the fits."""

    scores: Floats
    eta: Floats | None = None
    fits: Floats | None = None


class Holdout:
    """Implements `Evidence`."""

    def __init__(self, method: Method, binding: Binding, samples: Samples, folds: Folds, progress: bool | None) -> None:
        self._method, self._binding, self._samples, self._folds = method, binding, samples, folds
        self._dataset, self._metric, self._progress = samples.dataset, binding.metric, progress
        self.weights = np.array([self._dataset.weights[members].sum() for members in folds.held_out])

    def score(self, paths: Sequence[Values]) -> list[Scored]:
        def score_fold(fold: int) -> list[_Fold]:
            weights = self._folds.training_weights(fold, self._dataset.weights)
            sample, scored = self._samples.reweighted(weights, fold), []
            for values in paths:
                fitted = self._method.fit(sample, values, trial=True)
                coef = fitted.coef if fitted.exists.all() else np.nan_to_num(fitted.coef)
                coef = self._averaging_unseen_levels(sample, coef)
                scored.append(self._score(fold, weights, values, coef, np.nan_to_num(fitted.intercept)))
                scored[-1].scores[~fitted.exists] = np.nan
            return scored

        self._samples.whole  # noqa: B018  (checks the data, and merges the folds' moments, before threads start)
        folds = range(len(self.weights))
        by_fold = list(with_progress(in_parallel(score_fold, folds), len(folds), "Folds", self._progress))
        return [
            Scored(np.array([fold.scores for fold in by_path]), partial(self._predictions, by_path))
            for by_path in zip(*by_fold, strict=True)
        ]

    def score_fixed(self, values: Values, coef: Floats) -> Floats:
        """Return the scores, folds × fits, of coefficients that need no fitting and have no intercept."""
        intercept, weights = np.zeros((len(coef), 1)), self._dataset.weights
        return np.array(
            [self._score(fold, weights, values, coef, intercept).scores for fold in range(len(self.weights))]
        )

    def _averaging_unseen_levels(self, sample: Sample, coef: Floats) -> Floats:
        """Give a level that the training rows lack what `predict` would: the average of its column's effects."""
        encoding = self._dataset.encoding
        coef = coef.copy() if encoding.categoricals else coef
        for column in encoding.categoricals:
            levels = np.array(encoding.features_of(column))
            shares = sample.marginals.means[levels]
            coef[:, levels[shares == 0]] = (shares @ coef[:, levels])[:, None]
        return coef

    def _score(self, fold: int, training: Floats, values: Values, coef: Floats, intercept: Floats) -> _Fold:
        if self._samples.fold_moments and self._metric in PER_SQUARED_ERROR:
            moments = self._samples.fold_moments[fold]
            errors = moments.mean_squared_error(coef[..., 0], intercept[:, 0])
            if errors.min() >= SMALLEST_SAFE_ERROR * moments.marginals.variances[-1]:
                return _Fold(errors * PER_SQUARED_ERROR[self._metric], fits=np.hstack([coef[..., 0], intercept]))
        members, rows, weights = self._folds.held_out[fold], self._samples.as_given(training), self._dataset.weights

        def eta_of(chosen: Indices) -> Floats:
            return linear_predictors(rows, chosen, coef, intercept) + self._samples.offset[chosen]

        response, is_loss = self._dataset.response.take(members), self._metric in ("loss", "deviance")
        if self._dataset.logs is None:
            shown = (eta := eta_of(members)).mT
        else:
            shown = self._dataset.mixture(members, coef)
            if is_loss:
                return _Fold(mixture_score(self._metric, response, weights[members], shown), shown)
        if not is_loss:
            scores = prediction_score(self._metric, self._dataset.outcome, response, weights[members], shown)
            return _Fold(scores, shown)
        if self._dataset.response.event is None:
            return _Fold(self._mean_loss(values, members, eta), shown)
        # Verweij and van Houwelingen: what the held-out rows add to the training rows' partial likelihood.
        before = np.flatnonzero(training)
        after = np.union1d(before, members)
        totals = [self._mean_loss(values, chosen, eta_of(chosen)) * weights[chosen].sum() for chosen in (before, after)]
        return _Fold((totals[1] - totals[0]) / weights[members].sum(), shown)

    def _mean_loss(self, values: Values, rows: Indices, eta: Floats) -> Floats:
        # A loss's own parameter has one value here, since such a metric cannot compare several.
        arguments = self._binding.loss_arguments(values_at(values, points_of(values) - 1))
        response, weights = self._dataset.response.take(rows), self._dataset.weights[rows]
        return loss_score(self._metric, self._binding.spec.family, arguments, response, weights, eta)

    def _predictions(self, scored: Sequence[_Fold], point: int) -> Floats:
        shapes = [fold.eta.shape[-1] for fold in scored if fold.eta is not None]
        eta = np.full((len(self._dataset.weights), max(shapes, default=1)), np.nan)
        if len(shapes) < len(scored):
            matrix, own_fold = self._dataset.matrix, self._folds.labels(len(eta))
            fits = np.array([np.zeros(matrix.shape[1] + 1) if at.fits is None else at.fits[point] for at in scored])
            for part in blocks(len(eta), 2**18 // matrix.shape[1]):
                own, block = fits[own_fold[part]], matrix[part]
                products = np.einsum(
                    "ij,ij->i", block if isinstance(block, np.ndarray) else block.toarray(), own[:, :-1]
                )
                eta[part, 0] = products + own[:, -1] + self._samples.offset[part]
        for members, fold in zip(self._folds.held_out, scored, strict=True):
            if fold.eta is not None:
                eta[members] = fold.eta[point]
        return self._dataset.outcome.mean(eta)
