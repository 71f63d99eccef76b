"""Fit again on seeded resamples."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from pensolve.errors import SolveError
from pensolve.fitting.failures import NoFiniteSolution
from pensolve.fitting.sample import Sample
from pensolve.fitting.samples import Samples
from pensolve.job import Job
from pensolve.language.arithmetic import Values, points_of
from pensolve.language.spec import NOWHERE
from pensolve.memory import require_room
from pensolve.progress import with_progress
from pensolve.resampling.schemes import Scheme
from pensolve.text import counted
from pensolve.tuning.folds import needed_kinds
from pensolve_backends.arrays import Floats, Mask
from pensolve_backends.threads import in_parallel

# A draw holds any given row about 63% of the time, so this many all but ensure even several outcomes seen once.
MOST_DRAWS = 200


@dataclass(frozen=True)
class Refits:
    """`coef` is fitted resamples × points × features × outputs; `failures` counts the others by their reason."""

    coef: Floats
    failures: dict[str, int]


class Resampler:
    """A resample depends only on the seed and its own number, so neither threads nor the total can change it."""

    def __init__(self, job: Job, scheme: Scheme) -> None:
        self._job, self._scheme, self._samples = job, scheme, Samples(job.dataset, job.binding)
        self._seed, self._needed = job.binding.spec.tune.option("seed") or 0, needed_kinds(job.dataset)

    def weights(self, number: int) -> Floats | None:
        """Return the rows' weights in one resample, drawing again while it lacks an outcome that a fit needs."""
        generator, units = np.random.default_rng([self._seed, number]), self._scheme.units
        given = self._job.dataset.weights
        for _ in range(MOST_DRAWS):
            weights = given * np.bincount(self._scheme.draw(generator), minlength=len(units))[units]
            if all(weights[kind].any() for kind in self._needed):
                return np.asarray(weights * (given.sum() / weights.sum()))  # a prior's strength depends on the total
        return None

    def refit(self, values: Values, resamples: int) -> Refits:
        size = 2 * points_of(values) * self._job.binding.selector.size  # the fits, and then one array of them
        require_room(resamples * size, counted(resamples, "resample"), "Use fewer resamples.")
        outcomes = in_parallel(lambda number: self._fit(number, values), range(resamples))
        fits, failures = [], Counter[str]()
        for outcome in with_progress(outcomes, resamples, "Resamples", self._job.progress):
            if isinstance(outcome, str):
                failures[outcome] += 1
            else:
                fits.append(outcome)
        if not fits:
            advice = "Use a stronger penalty, or fewer features."
            raise SolveError(f"no resample could be fitted: {'; '.join(failures)}.\n{advice}")
        return Refits(np.array(fits), dict(failures))

    def _fit(self, number: int, values: Values) -> Floats | str:
        """Return the coefficients, or why there are none."""
        if (weights := self.weights(number)) is None:
            return "no draw held every kind of outcome"
        sample = self._samples.reweighted(weights)
        try:
            # Not a trial: a fit stopped on its way to infinity predicts well, but its coefficients are arbitrary.
            fitted = self._job.method.fit(sample, values)
        except NoFiniteSolution:
            return "there was no finite solution"
        except SolveError:
            return "no solution could be certified"
        if not fitted.exists.all():
            return "the relax refit did not exist"
        return np.where(self._unseen(sample, values)[:, None], np.nan, fitted.coef)

    def _unseen(self, sample: Sample, values: Values) -> Mask:
        """Return the levels that a resample says nothing of: those it lacks, and any measured from one it lacks."""
        encoding = self._job.dataset.encoding
        unseen = np.zeros(len(encoding.feature_names), np.bool_)
        for column, categorical in encoding.categoricals.items():
            levels = encoding.features_of(column)
            unseen[levels] = (sample.marginals.means[levels] == 0) & (categorical.shares > 0)
        if unseen.any():
            written = [term for term in self._job.fitter.terms(sample, values) if term.source is not NOWHERE]
            references = self._job.binding.reference_levels(written)
            for levels in map(encoding.features_of, encoding.categoricals):
                unseen[levels] |= unseen[np.intersect1d(references, levels)].any()
        return unseen
