"""Cross-validate every candidate, growing an automatic grid while the best lies at an open end."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from time import monotonic
from typing import TypeVar

import numpy as np

from pensolve.fitting.fitter import Fitter
from pensolve.fitting.samples import Sample, Samples, Scored
from pensolve.results.cross_validation import CrossValidation, Curve
from pensolve.tuning.grid import Axis, Grid
from pensolve_backends.arrays import Floats
from pensolve_backends.threads import in_parallel

Item = TypeVar("Item")

MOST_GROWTHS = 2
# Scores this close, relatively, are a tie, which the simpler model wins.
TIE = 1e-12
PATIENCE_SECONDS = 1.0


@dataclass
class _Line:
    """The candidates at one setting of the other hyperparameters, simplest model first, scored in stretches."""

    setting: dict[str, float]
    grid: Grid | None
    stretches: list[tuple[Floats, list[Scored]]]

    @property
    def values(self) -> Floats:
        return np.concatenate([values for values, _ in self.stretches])

    @property
    def scores(self) -> Floats:
        return np.hstack([[fold.scores for fold in scored] for _, scored in self.stretches])


@dataclass(frozen=True)
class Tuned:
    """The best setting of the other hyperparameters, and the evidence. `at_end` if a better value may lie outside."""

    setting: dict[str, float]
    cv: CrossValidation
    at_end: bool


class Search:
    def __init__(self, fitter: Fitter, samples: Samples, progress: bool | None) -> None:
        self._fitter, self._samples, self._progress = fitter, samples, progress
        self._names, self._tune = fitter.binding.names, fitter.binding.spec.tune
        self._name = self._names.varying[0]
        self._ascending = self._names.is_radius(self._name)
        self._metric = self._tune.option("metric") or "mse"
        self._weights = np.array([samples.dataset.weights[members].sum() for members in samples.members])

    def run(self) -> Tuned:
        lines = [_Line(setting, None, []) for setting in self._names.settings()]
        for line, stretch in zip(lines, self._score([(line, self._candidates(line)) for line in lines]), strict=True):
            line.stretches.append(stretch)
        for _ in range(MOST_GROWTHS):
            if not self._grow(self._best(lines)[0]):
                break
        line, best = self._best(lines)
        curves = [self._curve(other) for other in lines]
        curve = self._curve(line)
        within = int(np.argmax(curve.mean <= (curve.mean[best] + curve.se[best]) * (1 + TIE)))
        rule = self._tune.option("rule")
        order = slice(None, None, -1 if self._ascending else 1)
        cv = CrossValidation(
            name=self._name,
            metric=self._metric,
            rule=rule,
            curves=[other.reordered(order) for other in curves],
            best=next(index for index, other in enumerate(lines) if other is line),
            lambda_min=float(curve.values[best]),
            lambda_1se=float(curve.values[within]),
            folds=self._per_given_row(self._samples.folds, -1),
            predictions=self._per_given_row(self._predictions(line, within if rule == "1se" else best), np.nan),
        )
        return Tuned(line.setting, cv, self._open_end(line) is not None)

    def _candidates(self, line: _Line) -> Floats:
        if self._name in self._names.candidates:
            return self._names.candidates[self._name][:: -1 if self._ascending else 1]
        line.grid = self._axis(line).grid(len(self._samples.dataset.weights))
        return self._axis(line).values(line.grid.strengths)

    def _axis(self, line: _Line) -> Axis:
        return Axis(self._fitter, self._samples.whole, self._name, line.setting)

    def _open_end(self, line: _Line) -> bool | None:
        """Return True if the best is at an open top, False if at the bottom, and None otherwise."""
        best, values = self._best([line])[1], line.values
        if best == len(values) - 1 and best and values[-1]:
            return False
        return True if best == 0 and not (line.grid and line.grid.closed) else None

    def _grow(self, line: _Line) -> bool:
        if line.grid is None or (upward := self._open_end(line)) is None:
            return False
        more = line.grid.beyond(upward)
        line.grid, values = line.grid.joined(more), self._axis(line).values(more)
        if not (values := values[(values < line.values.min()) | (values > line.values.max())]).size:
            return False
        line.stretches.insert(0 if upward else len(line.stretches), self._score([(line, values)])[0])
        return True

    def _score(self, work: list[tuple[_Line, Floats]]) -> list[tuple[Floats, list[Scored]]]:
        def score_fold(fold: int) -> list[Scored]:
            sample, scored = self._samples.training(fold), []
            for line, values in work:
                fitted = self._fitter.fit(sample, line.setting | {self._name: values})
                coef = self._averaging_unseen_levels(sample, fitted.coef)
                scored.append(self._samples.score(fold, self._metric, coef, fitted.intercept))
            return scored

        self._samples.whole  # noqa: B018  (checks the data, and merges the folds' moments, before threads start)
        folds = range(len(self._weights))
        by_fold = list(_with_progress(in_parallel(score_fold, folds), len(folds), self._progress))
        return [(values, [fold[index] for fold in by_fold]) for index, (_, values) in enumerate(work)]

    def _averaging_unseen_levels(self, sample: Sample, coef: Floats) -> Floats:
        """Give a level that the training rows lack what `predict` would: the average of its column's effects."""
        encoding = self._samples.dataset.encoding
        for column in encoding.categoricals:
            levels = np.array(encoding.features_of(column))
            shares = sample.marginals.means[levels]
            coef[:, levels[shares == 0]] = coef[:, levels] @ shares[:, None]
        return coef

    def _curve(self, line: _Line) -> Curve:
        scores, shares = line.scores, self._weights / self._weights.sum()
        mean = shares @ scores
        se = np.sqrt(shares @ (scores - mean) ** 2 / (len(shares) - 1))
        return Curve({name: line.setting[name] for name in self._names.varying[1:]}, line.values, mean, se, scores)

    def _best(self, lines: list[_Line]) -> tuple[_Line, int]:
        means = [self._curve(line).mean for line in lines]
        lowest = min(mean.min() for mean in means) * (1 + TIE)
        return next(
            (line, int(np.argmax(mean <= lowest)))
            for line, mean in zip(lines, means, strict=True)
            if mean.min() <= lowest
        )

    def _predictions(self, line: _Line, point: int) -> Floats:
        places = [(scored, at) for values, scored in line.stretches for at in range(len(values))]
        return self._samples.predictions(*places[point])

    def _per_given_row(self, values: np.ndarray | None, filler: float) -> np.ndarray:
        spread = np.full(self._samples.dataset.rows_given, filler)
        spread[self._samples.dataset.roles.table.rows] = values
        return spread


def _with_progress(items: Iterable[Item], total: int, wanted: bool | None) -> Iterator[Item]:
    """Show a bar on standard error: always if wanted, and by default on a terminal once the work has proved long."""
    started, remaining = monotonic(), iter(items)
    done = 0
    while not (wanted or (wanted is None and monotonic() - started > PATIENCE_SECONDS and sys.stderr.isatty())):
        if done == total:
            return
        yield next(remaining)
        done += 1
    from rich.console import Console
    from rich.progress import track

    yield from track(remaining, "Folds", total, completed=done, console=Console(stderr=True), transient=True)
