"""Score every candidate, growing an automatic grid while the best lies at an open end."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pensolve.errors import DataError, SolveError
from pensolve.fitting.fitter import Fitter
from pensolve.fitting.sample import Sample
from pensolve.results.cross_validation import Curve, mean_and_se
from pensolve.tuning.evidence import Evidence, Scored
from pensolve.tuning.grid import Axis, Grid
from pensolve_backends.arrays import Floats, Mask

MOST_GROWTHS = 2
# Scores this close, relatively, are a tie, which the simpler model wins.
TIE = 1e-12


@dataclass
class _Line:
    """The candidates at one setting of the other hyperparameters, simplest model first, scored in stretches."""

    setting: dict[str, float]
    grid: Grid | None
    stretches: list[tuple[Floats, Scored]]
    failed_to_grow: bool = False

    @property
    def values(self) -> Floats:
        return np.concatenate([values for values, _ in self.stretches])

    @property
    def scores(self) -> Floats:
        return np.hstack([scored.scores for _, scored in self.stretches])

    def predictions(self, value: float) -> Floats | None:
        return next(
            scored.predictions(values.tolist().index(value)) for values, scored in self.stretches if value in values
        )


@dataclass(frozen=True)
class Tuned:
    """`curves` run from the largest value down. `at_end` if a better value may lie outside those tried.

    `weights` are those of the folds that have scores. If `cut_short`, no smaller value has a finite solution. If it
    `failed_to_grow`, the values past that end could not be solved.
    """

    setting: dict[str, float]
    curves: list[Curve]
    best: int
    lowest: float
    simplest: float
    at_end: bool
    cut_short: bool
    failed_to_grow: bool
    weights: Floats
    predictions: Callable[[float], Floats | None]


class Search:
    def __init__(self, fitter: Fitter, sample: Sample, evidence: Evidence) -> None:
        self._fitter, self._sample, self._evidence, self._names = fitter, sample, evidence, fitter.binding.names
        self._name = self._names.varying[0]
        self._order = slice(None, None, -1 if self._names.simplest_is_smallest(self._name) else 1)
        self._sign = -1 if fitter.binding.metric == "auc" else 1

    def run(self) -> Tuned:
        lines = [_Line(setting, None, []) for setting in self._names.settings()]
        candidates = [self._candidates(line) for line in lines]
        paths = [line.setting | {self._name: values} for line, values in zip(lines, candidates, strict=True)]
        for line, values, scored in zip(lines, candidates, self._evidence.score(paths), strict=True):
            line.stretches.append((values, scored))
        # A fold can fail to score at all, as one with a single class does for the AUC.
        self._scoring: Mask = np.any([np.isfinite(line.scores).any(axis=1) for line in lines], axis=0)
        if self._scoring.sum() < min(2, len(self._scoring)) and self._sign < 0:
            raise DataError(
                "the AUC needs two folds that each hold out both classes", "Use fewer folds, or another metric."
            )
        for _ in range(MOST_GROWTHS):
            if not self._grow(lines[self._best(lines)[0]]):
                break
        index, best = self._best(lines)
        line, curves = lines[index], [self._curve(line) for line in lines]
        values, scores = curves[index].values, self._sign * curves[index].mean
        within = int(np.argmax(scores <= _with_ties(scores[best] + curves[index].se[best])))
        at_end = self._open_end(line) is not None and self._names.is_open_ended(self._name)
        curves = [curve.reordered(self._order) for curve in curves]
        picks, weights = (float(values[best]), float(values[within])), self._evidence.weights[self._scoring]
        cut_short = bool(line.grid and line.grid.cut_short)
        ends = at_end, cut_short, line.failed_to_grow
        return Tuned(line.setting, curves, index, *picks, *ends, weights, line.predictions)

    def _candidates(self, line: _Line) -> Floats:
        if self._name in self._names.candidates:
            return self._names.candidates[self._name][self._order]
        line.grid = self._axis(line).grid()
        return self._axis(line).values(line.grid.strengths)

    def _axis(self, line: _Line) -> Axis:
        return Axis(self._fitter, self._sample, self._name, line.setting)

    def _open_end(self, line: _Line) -> bool | None:
        """Return True if the best is at an open top, False if at the bottom, and None otherwise."""
        best, values = self._curve(line).values[self._best([line])[1]], line.values
        if best == values[-1] and len(values) > 1 and best:
            return None if line.grid and line.grid.cut_short else False
        return True if best == values[0] and not (line.grid and line.grid.closed) else None

    def _grow(self, line: _Line) -> bool:
        if line.grid is None or (upward := self._open_end(line)) is None:
            return False
        before, line.grid = line.grid, self._axis(line).finite_part(line.grid.grown(upward))
        try:
            values = self._axis(line).values(np.setdiff1d(line.grid.strengths, before.strengths)[::-1])
            if not (values := values[(values < line.values.min()) | (values > line.values.max())]).size:
                return False
            (scored,) = self._evidence.score([line.setting | {self._name: values}])
        except SolveError:  # nobody asked for these values, so the fits in hand stand
            line.grid, line.failed_to_grow = before, True
            return False
        line.stretches.insert(0 if upward else len(line.stretches), (values, scored))
        return True

    def _curve(self, line: _Line) -> Curve:
        """Return the mean and its error at the candidates that every fold could fit."""
        scores, weights = line.scores[self._scoring], self._evidence.weights[self._scoring]
        fitted = np.isfinite(scores).all(axis=0) & self._scoring.any()
        scores = scores[:, fitted]
        setting = {name: line.setting[name] for name in self._names.varying[1:]}
        return Curve(setting, line.values[fitted], *mean_and_se(scores, weights), scores)

    def _best(self, lines: list[_Line]) -> tuple[int, int]:
        """Return the best line, and the best place on its curve."""
        scores = [self._sign * self._curve(line).mean for line in lines]
        if not any(map(len, scores)):
            raise SolveError("no candidate's relax refit exists in every fold. Use a stronger penalty, or no relax.")
        bar = _with_ties(min(line.min(initial=np.inf) for line in scores))
        return next((index, int(np.argmax(line <= bar))) for index, line in enumerate(scores) if np.any(line <= bar))


def _with_ties(score: float) -> float:
    return score + TIE * abs(score)
