"""Folds of streamed rows. Each is some cells, whose sums one pass has gathered."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce

import numpy as np

from pensolve.binding.terms import Binding
from pensolve.data.gaps import Observed
from pensolve.fitting.sample import Sample, linear_predictors
from pensolve.language.arithmetic import Values
from pensolve.results.outcome import Outcome
from pensolve.streaming.dealing import Deal
from pensolve.streaming.merging import merged
from pensolve.streaming.reader import Part, Request, Subset, Summary, labels_and_kinds, summarize
from pensolve.streaming.rounds import Rounds
from pensolve.streaming.samples import make_sample
from pensolve.tuning.holdout import FoldScores, Result
from pensolve.tuning.metrics import Metric
from pensolve_backends.arrays import Floats


class StreamedSplit:
    """Implements `Split`. With gaps, the cells' sums are no use to a fold, which fills them in its own way."""

    labels = None

    def __init__(
        self,
        binding: Binding,
        outcome: Outcome,
        rounds: Rounds,
        whole: Sample,
        deal: Deal,
        summaries: dict[int, Summary],
        *,
        has_gaps: bool,
    ) -> None:
        self._binding, self._outcome, self._rounds, self._summaries = binding, outcome, rounds, summaries
        cells = np.array(sorted(summaries))
        folds = deal.folds(*labels_and_kinds(cells), np.array([summaries[cell].rows for cell in cells]))
        count, every = len(folds.held_out), np.ones(len(cells))
        self._held_out = [frozenset(cells[members].tolist()) for members in folds.held_out]
        self._training = [frozenset(cells[folds.training_weights(at, every) > 0].tolist()) for at in range(count)]
        self._means = rounds.together(self._observed_means, count) if has_gaps else [None] * count
        self.whole, self.notes = whole, folds.notes
        self.weights = np.array([sum(summaries[cell].moments.weight for cell in held) for held in self._held_out])

    def each(self, function: Callable[[int], Result], progress: bool | None) -> Iterable[Result]:
        return self._rounds.together(function, len(self.weights))

    def training(self, fold: int) -> Sample:
        subset = Subset(self._training[fold], self._means[fold])
        if subset.means is None:
            summary = self._summary(self._training[fold])
        else:
            summary = self._rounds.ask(Request(subset, partial(summarize, False)))
        return make_sample(self._binding, self._rounds, subset, summary)

    def score(self, fold: int, values: Values, coef: Floats, intercept: Floats) -> FoldScores:
        subset, metric = (
            Subset(self._held_out[fold], self._means[fold]),
            Metric.of(self._binding, self._outcome, values),
        )
        if metric.family.is_squared and subset.means is None:
            summary = self._summary(self._held_out[fold])
            if (scores := metric.of_moments(summary.errors or summary.moments, coef, intercept)) is not None:
                return FoldScores(scores)
        total = self._rounds.ask(Request(subset, partial(_total_score, metric, coef, intercept)))
        return FoldScores(total / self.weights[fold])

    def predictions(self, scored: Sequence[FoldScores], point: int) -> None:
        """No row is kept."""

    def _summary(self, cells: frozenset[int]) -> Summary:
        summary: Summary = reduce(merged, (self._summaries[cell] for cell in sorted(cells)))
        return summary

    def _observed_means(self, fold: int) -> Floats | None:
        observed: Observed = self._rounds.ask(Request(Subset(self._training[fold]), _observed))
        return observed.means


def _observed(part: Part) -> Observed:
    return Observed.of(part.rows.matrix, part.gaps, part.rows.weights)


def _total_score(metric: Metric, coef: Floats, intercept: Floats, part: Part) -> Floats:
    eta, weights = linear_predictors(part.rows, slice(None), coef, intercept) + part.offset, part.rows.weights
    return np.asarray(metric.of_rows(part.response, weights, eta) * weights.sum())
