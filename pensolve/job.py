"""One call's spec, data and options, bound together; and the results made from them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pensolve.binding.hyperparameters import Hyperparameters, resolve_hyperparameters
from pensolve.binding.terms import Binding
from pensolve.data.dataset import Dataset, load_dataset
from pensolve.data.roles import Inputs
from pensolve.errors import SpecError
from pensolve.fitting.backends import requested_backend
from pensolve.fitting.fitter import Fitted, Fitter
from pensolve.fitting.samples import Sample, Samples
from pensolve.language.arithmetic import Values
from pensolve.language.candidates import distinct_candidates
from pensolve.language.columns import Selector
from pensolve.language.names import english, greek
from pensolve.language.spec import Spec, SpecLike, parse
from pensolve.results.coef_path import CoefPath
from pensolve.results.model import Certificate, Model, Training
from pensolve.tuning.folds import assign_folds
from pensolve.tuning.grid import Axis
from pensolve.tuning.search import Search, Tuned
from pensolve_backends.threads import threads


def read_spec(
    spec: SpecLike, params: Mapping[str, Any] | None, keywords: Mapping[str, Any]
) -> tuple[Spec, Hyperparameters]:
    parsed, passed = parse(spec), {}
    for name, value in [*(params or {}).items(), *keywords.items()]:
        if english(name) in passed:
            raise SpecError(f"{greek(english(name))} is passed twice")
        passed[english(name)] = value
    return parsed, resolve_hyperparameters(parsed, {name: value for name, value in passed.items() if value is not None})


@dataclass(frozen=True)
class Job:
    dataset: Dataset
    fitter: Fitter
    n_jobs: int | None = None

    @staticmethod
    def bind(
        spec: Spec, names: Hyperparameters, inputs: Inputs, backend: str | None, n_jobs: int | None = None
    ) -> "Job":
        request, dataset = requested_backend(spec, backend), load_dataset(spec, inputs)
        binding = Binding(spec, names, Selector(dataset.encoding.lookup, spec.groups), dataset.encoding)
        return Job(dataset, Fitter(binding, request), n_jobs)

    @property
    def names(self) -> Hyperparameters:
        return self.fitter.binding.names

    def all_rows(self) -> Sample:
        return Samples(self.dataset, self.fitter.binding, None).whole

    def path_values(self, sample: Sample) -> Values:
        """Return the hyperparameters' values, with an array for the one that varies, if any does."""
        if len(varying := self.names.varying) > 1:
            advice = "Give all but one a single value, or use fit to tune them together."
            raise SpecError(f"only one name can vary here, but {' and '.join(map(greek, varying))} do", advice=advice)
        if self.names.unset is None:
            return {**self.names.fixed, **self.names.candidates}
        axis = Axis(self.fitter, sample, self.names.unset, self.names.fixed)
        values = axis.values(axis.grid(len(self.dataset.weights)).strengths)
        return {**self.names.fixed, axis.name: np.sort(values)[::-1]}

    def fit(self, progress: bool | None) -> Model:
        if not self.names.varying:
            return Refit(self, self.all_rows())(self.names.fixed)
        samples = Samples(self.dataset, self.fitter.binding, assign_folds(self.fitter.binding.spec.tune, self.dataset))
        tuned, refit = Search(self.fitter, samples, progress).run(), Refit(self, samples.whole)
        cv = tuned.cv
        fitted = self.fitter.fit(samples.whole, {**tuned.setting, cv.name: cv.lambdas})
        point = cv.position(cv.chosen)
        model = refit.model(fitted, point, _tuning_notes(tuned, fitted, point))
        return replace(model, cv=cv, path=refit.path(fitted, cv.name))

    def path(self) -> CoefPath:
        name = next(iter(self.names.varying or sorted(self.names.fixed, key=lambda name: name != "lambda")), None)
        if name is None:
            raise SpecError("a path needs a hyperparameter to vary", advice="Write lasso(λ), say, or use fit.")
        sample = self.all_rows()
        values = self.path_values(sample)
        return Refit(self, sample).path(self.fitter.fit(sample, {**values, name: np.atleast_1d(values[name])}), name)


@dataclass(frozen=True)
class Refit:
    """Makes results from fits on all rows. Calling it fits one more model."""

    job: Job
    sample: Sample

    def __call__(self, values: dict[str, float]) -> Model:
        single = {name: distinct_candidates(value, greek(name)) for name, value in values.items()}
        for name in (name for name, numbers in single.items() if len(numbers) > 1):
            raise SpecError(f"{greek(name)} must be one number here")
        with threads(self.job.n_jobs):
            return self.model(
                self.job.fitter.fit(self.sample, {name: value[0] for name, value in single.items()}), 0, []
            )

    def path(self, fitted: Fitted, name: str) -> CoefPath:
        fixed = {other: value for other, value in fitted.values_at(0).items() if other != name}
        encoding, scales = self.job.dataset.encoding, self.job.fitter.scales(self.sample)
        numbers = np.array(fitted.values[name]), fitted.coef, fitted.intercept, fitted.objective
        return CoefPath(name, *numbers, fitted.backends, fixed, encoding, scales, self)

    def model(self, fitted: Fitted, point: int, notes: list[str]) -> Model:
        dataset, fitter, loss = self.job.dataset, self.job.fitter, self.sample.loss
        spec, coef, verdict = fitter.binding.spec, fitted.coef[point].copy(), fitted.verdict
        terms = [" ".join(term.span.text.split()) for term in (*spec.penalties, *spec.constraint)]
        training = Training(
            response=dataset.response_name,
            terms=[f"{spec.loss.word.name} loss", *terms],
            rows=len(dataset.weights),
            rows_left_out=dataset.rows_given - len(dataset.weights),
            has_intercept=fitter.binding.intercept,
            standardized=fitter.binding.standardize,
            loss=float(loss.evaluate(coef[None] / loss.units.coef)[0][0] * loss.units.objective),
            null_loss=self.sample.null_loss,
            notes=notes,
        )
        errors = float(verdict.conditions[point]), float(verdict.excess[point])
        return Model(
            spec=spec.text,
            coef=coef,
            coef_std=coef * fitter.scales(self.sample),
            intercept=float(fitted.intercept[point]),
            params=fitted.values_at(point),
            objective=float(fitted.objective[point]),
            backend=fitted.backends[point],
            certificate=Certificate("optimal", *errors, unique=fitter.is_unique(self.sample, fitted, point)),
            encoding=dataset.encoding,
            training=training,
        )


def _tuning_notes(tuned: Tuned, fitted: Fitted, point: int) -> list[str]:
    cv, notes = tuned.cv, []
    if tuned.at_end:
        notes.append(f"The best {greek(cv.name)} is at an end of the values tried, so a better one may lie beyond.")
    if cv.rule == "1se" and not fitted.coef[point].any():
        notes.append("The 1se rule chose the empty model: no feature improves on it by one standard error.")
    return notes
