"""AIC and BIC: the deviance on all rows, plus a price for each degree of freedom."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pensolve.errors import SpecError
from pensolve.fitting.fitter import Fitter
from pensolve.fitting.sample import Sample, SquaredSample
from pensolve.language.arithmetic import Values
from pensolve.tuning.evidence import Scored
from pensolve_backends.arrays import Floats
from pensolve_backends.freedom import LARGEST_MODEL, degrees_of_freedom

# A fit that leaves less than this share of the variance is exact but for rounding, and all such fits tie.
EXACT = 1e-24


@dataclass(frozen=True)
class Criterion:
    """Implements `Evidence`, as one fold that holds nothing out."""

    fitter: Fitter
    sample: Sample

    @property
    def weights(self) -> Floats:
        return np.ones(1)

    def score(self, paths: Sequence[Values]) -> list[Scored]:
        tune, total = self.fitter.binding.spec.tune, self.sample.total_weight
        price = 2.0 if tune.word.name == "aic" else np.log(total)
        parts = [[self._parts(path) for path in self.fitter.paths(values)] for values in paths]
        return [Scored(np.array([[1, price]]) @ np.hstack(found), lambda point: None) for found in parts]

    def _parts(self, values: Values) -> Floats:
        """Return each point's deviance and degrees of freedom."""
        problem, total = self.fitter.problem(self.sample, values), self.sample.total_weight
        fitted = self.fitter.solve(problem, values, trial=False)
        if np.count_nonzero(fitted.coef, axis=(1, 2)).max() > LARGEST_MODEL:
            tune = self.fitter.binding.spec.tune
            raise SpecError(
                f"{tune.word.name} takes models of up to {LARGEST_MODEL:,} coefficients", tune.span, "Use cv."
            )
        lack, null = self.sample.lack_of_fit(self.fitter.binding.loss_arguments(values), fitted.coef, fitted.intercept)
        squared = isinstance(self.sample, SquaredSample)
        deviance = total * (np.log(2 * np.maximum(lack, EXACT * (null or 1))) if squared else 2 * lack)
        return np.array([deviance, degrees_of_freedom(problem, problem.solver_coef(fitted.coef, fitted.intercept))])
