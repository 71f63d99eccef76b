"""Leave-one-out errors from one fit, where that is exact."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pensolve.data.dataset import Dataset
from pensolve.fitting.fitter import Fitter
from pensolve.fitting.sample import Sample
from pensolve.language.arithmetic import Values
from pensolve.tuning.evidence import Evidence, Scored
from pensolve.tuning.metrics import PER_SQUARED_ERROR
from pensolve_backends.arrays import Floats
from pensolve_backends.leave_one_out import left_out_residuals


@dataclass(frozen=True)
class LeaveOneOut:
    """Implements `Evidence`. Paths that have no closed form go to `refits`."""

    fitter: Fitter
    dataset: Dataset
    whole: Sample
    refits: Evidence

    @property
    def weights(self) -> Floats:
        return self.refits.weights

    def score(self, paths: Sequence[Values]) -> list[Scored]:
        found = (
            [self._closed_form(values) for values in paths] if self._folds_share_a_problem() else [None] * len(paths)
        )
        rest = [values for values, scored in zip(paths, found, strict=True) if scored is None]
        refitted = iter(self.refits.score(rest) if rest else ())
        return [scored or next(refitted) for scored in found]

    def _folds_share_a_problem(self) -> bool:
        """Whether leaving a row out changes nothing else: no scale, fill, level or share of the weight."""
        dataset, binding = self.dataset, self.fitter.binding
        learned = (
            binding.standardize or dataset.gaps[0].size or dataset.encoding.categoricals or np.ptp(dataset.weights)
        )
        return binding.spec.family.is_squared and not (
            learned or binding.spec.prior or binding.spec.relax or binding.spec.method
        )

    def _closed_form(self, values: Values) -> Scored | None:
        if len(self.fitter.paths(values)) > 1:
            return None
        residuals = left_out_residuals(self.fitter.problem(self.whole, values))
        if residuals is None:
            return None
        metric, response = self.fitter.binding.metric, self.dataset.response.values
        scores = np.abs(residuals) if metric == "mae" else PER_SQUARED_ERROR[metric] * residuals**2
        return Scored(scores.T, lambda point: self.dataset.per_given_row(response - residuals[point], np.nan))
