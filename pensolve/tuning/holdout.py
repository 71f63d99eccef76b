"""Score fits on rows that they were not trained on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from pensolve.data.encoding import Encoding
from pensolve.errors import DataError
from pensolve.fitting.fitted import Method
from pensolve.fitting.sample import Sample
from pensolve.language.arithmetic import Values
from pensolve.tuning.evidence import Scored
from pensolve_backends.arrays import Floats, Indices

Result = TypeVar("Result")

# Each is a fit of a whole path, so more than this are a slip and not a plan.
MOST_REFITS = 100_000


@dataclass(frozen=True)
class FoldScores:
    """One fold's scores and, where rows are at hand, enough to predict them: their η, or else the fits."""

    scores: Floats
    eta: Floats | None = None
    fits: Floats | None = None


class Split(Protocol):
    """Rows dealt into folds, in memory or streamed."""

    @property
    def whole(self) -> Sample: ...

    @property
    def weights(self) -> Floats:
        """Each fold's held-out weight."""

    @property
    def notes(self) -> tuple[str, ...]: ...

    @property
    def labels(self) -> Indices | None:
        """The fold of each row that was passed in, if rows are at hand."""

    def each(self, function: Callable[[int], Result], progress: bool | None) -> Iterable[Result]:
        """Call a function for every fold, in whatever way shares the work best."""

    def training(self, fold: int) -> Sample: ...

    def score(self, fold: int, values: Values, coef: Floats, intercept: Floats) -> FoldScores: ...

    def predictions(self, scored: Sequence[FoldScores], point: int) -> Floats | None: ...


@dataclass(frozen=True)
class Holdout:
    """Implements `Evidence`."""

    method: Method
    encoding: Encoding
    split: Split
    progress: bool | None

    @property
    def weights(self) -> Floats:
        return self.split.weights

    def score(self, paths: Sequence[Values]) -> list[Scored]:
        if (folds := len(self.weights)) > MOST_REFITS:
            message = f"this would refit the model in {folds:,} folds, and the limit is {MOST_REFITS:,}"
            raise DataError(message, "With so many rows, 'tune: cv(10)' chooses as well.")

        def score_fold(fold: int) -> list[FoldScores]:
            sample, scored = self.split.training(fold), []
            for values in paths:
                fitted = self.method.fit(sample, values, trial=True)
                coef = fitted.coef if fitted.exists.all() else np.nan_to_num(fitted.coef)
                coef = self._averaging_unseen_levels(sample, coef)
                scored.append(self.split.score(fold, values, coef, np.nan_to_num(fitted.intercept)))
                scored[-1].scores[~fitted.exists] = np.nan
            return scored

        return [
            Scored(np.array([fold.scores for fold in by_path]), partial(self.split.predictions, by_path))
            for by_path in zip(*self.split.each(score_fold, self.progress), strict=True)
        ]

    def score_fixed(self, values: Values, coef: Floats) -> Floats:
        """Return the scores, folds × fits, of coefficients that need no fitting and have no intercept."""
        intercept = np.zeros((len(coef), 1))
        return np.array(list(self.split.each(lambda at: self.split.score(at, values, coef, intercept).scores, False)))

    def _averaging_unseen_levels(self, sample: Sample, coef: Floats) -> Floats:
        """Give a level that the training rows lack what `predict` would: the average of its column's effects."""
        coef = coef.copy() if self.encoding.categoricals else coef
        for column in self.encoding.categoricals:
            levels = np.array(self.encoding.features_of(column))
            shares = sample.marginals.means[levels]
            coef[:, levels[shares == 0]] = (shares @ coef[:, levels])[:, None]
        return coef
