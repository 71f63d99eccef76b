"""One call's spec, data and options, bound together."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pensolve.binding.hyperparameters import Hyperparameters, resolve_hyperparameters
from pensolve.binding.terms import Binding
from pensolve.data.dataset import Dataset, load_dataset
from pensolve.data.roles import Inputs
from pensolve.errors import DataError, SpecError
from pensolve.fitting.backends import requested_backend
from pensolve.fitting.fitted import Method
from pensolve.fitting.fitter import Fitter
from pensolve.fitting.pls import PartialLeastSquares
from pensolve.fitting.relaxed import Relaxed
from pensolve.fitting.sample import Sample
from pensolve.fitting.samples import Samples
from pensolve.language.arithmetic import Values
from pensolve.language.columns import Selector
from pensolve.language.names import english, greek
from pensolve.language.spec import BackendName, Spec
from pensolve.language.statements import SpecLike, parse
from pensolve.results.assembly import Assembler
from pensolve.results.coef_path import CoefPath
from pensolve.results.cross_validation import CrossValidation
from pensolve.results.model import Model
from pensolve.tuning.criteria import Criterion
from pensolve.tuning.evidence import Evidence
from pensolve.tuning.folds import Folds, assign_folds
from pensolve.tuning.grid import Axis
from pensolve.tuning.holdout import Holdout
from pensolve.tuning.leave_one_out import LeaveOneOut
from pensolve.tuning.search import Search
from pensolve.tuning.stack import report_on_stack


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
    progress: bool | None = None

    @staticmethod
    def bind(
        spec: Spec,
        names: Hyperparameters,
        inputs: Inputs,
        backend: str | None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> "Job":
        request, dataset = requested_backend(spec, backend), load_dataset(spec, inputs)
        candidates = dataset.encoding.candidates.members if dataset.encoding.candidates else {}
        groups = {name: group for name, group in spec.groups.items() if name not in candidates}
        binding = Binding(spec, names, Selector(dataset.encoding.lookup, groups), dataset.encoding)
        return Job(dataset, Fitter(binding, request), n_jobs, progress)

    @property
    def binding(self) -> Binding:
        return self.fitter.binding

    @property
    def names(self) -> Hyperparameters:
        return self.binding.names

    @property
    def method(self) -> Method:
        spec = self.binding.spec
        return PartialLeastSquares(self.fitter) if spec.method else Relaxed(self.fitter) if spec.relax else self.fitter

    def all_rows(self) -> Sample:
        return Samples(self.dataset, self.binding).whole

    def path_values(self, sample: Sample) -> Values:
        """Return the hyperparameters' values, with an array for the one that varies, if any does."""
        if len(varying := self.names.varying) > 1:
            advice = "Give all but one a single value, or use fit to tune them together."
            raise SpecError(f"only one name can vary here, but {' and '.join(map(greek, varying))} do", advice=advice)
        if self.names.unset is None:
            return {**self.names.fixed, **self.names.candidates}
        axis = Axis(self.fitter, sample, self.names.unset, self.names.fixed)
        return {**self.names.fixed, axis.name: np.sort(axis.values(axis.grid().strengths))[::-1]}

    def path(self) -> CoefPath:
        name = next(iter(self.names.varying or self.names.in_path_order(self.names.fixed)), None)
        if name is None:
            raise SpecError("a path needs a hyperparameter to vary", advice="Write lasso(λ), say, or use fit.")
        sample = self.all_rows()
        values = self.path_values(sample)
        fitted = self.method.fit(sample, {**values, name: np.atleast_1d(values[name])})
        return self._assembler(sample).path(fitted, name, complete=True)

    def fit(self) -> Model:
        model = self._tuned() if self.names.varying else self._assembler(self.all_rows())(self.names.fixed)
        return self._with_stack_report(model) if self.binding.weights_sum_to_one else model

    def _assembler(self, sample: Sample) -> Assembler:
        return Assembler(self.dataset, self.fitter, self.method, sample, self.n_jobs)

    def _holdout(self, folds: Folds) -> tuple[Samples, Holdout]:
        whole = folds.training is None and not folds.notes
        samples = Samples(self.dataset, self.binding, folds.held_out if whole else ())
        return samples, Holdout(self.method, self.binding, samples, folds, self.progress)

    def _check_metric(self) -> None:
        spec, metric = self.binding.spec, self.binding.metric
        own = self.binding.loss_names.intersection(self.names.varying)
        if own and metric not in ("mse", "mae", "auc", "error_rate"):
            message = f"{metric} changes its meaning with {greek(min(own))}, so it cannot compare the candidates"
            raise SpecError(message, spec.loss.span, "Add a metric that does not, as in 'tune: cv(metric=mae)'.")
        if self.dataset.response.codes is None and (
            metric in ("auc", "error_rate") or (self.dataset.logs is not None and metric in ("mse", "mae"))
        ):
            raise SpecError(f"{metric} needs a response of classes", spec.tune.span)

    def _tuned(self) -> Model:
        tune, dataset, folds = self.binding.spec.tune, self.dataset, None
        self._check_metric()
        evidence: Evidence
        if tune.word.name in ("aic", "bic"):
            sample = self.all_rows()
            evidence = Criterion(self.fitter, sample)
        else:
            samples, evidence = self._holdout(folds := assign_folds(tune, dataset))
            sample = samples.whole
            if tune.word.name == "loo" and len(folds.held_out) == len(dataset.weights):
                evidence = LeaveOneOut(self.fitter, samples, evidence)
        tuned, rule = Search(self.fitter, sample, evidence).run(), tune.option("rule") or "min"
        cv = CrossValidation(
            name=self.names.varying[0],
            scheme=tune.word.name,
            metric=self.binding.metric,
            rule=rule,
            curves=tuned.curves,
            best=tuned.best,
            lambda_min=tuned.lowest,
            lambda_1se=tuned.simplest,
        )
        if folds:
            labels = dataset.per_given_row(folds.labels(len(dataset.weights)), -1)
            cv = replace(cv, folds=labels, predictions=dataset.per_given_row(tuned.predictions(cv.chosen), np.nan))
        fitted, point = self.method.fit(sample, {**tuned.setting, cv.name: cv.lambdas}), cv.position(cv.chosen)
        notes = list(folds.notes if folds else ())
        if tuned.at_end:
            notes.append(f"The best {greek(cv.name)} is at an end of the values tried, so a better one may lie beyond.")
        if rule == "1se" and not fitted.coef[point].any():
            notes.append("The 1se rule chose the empty model: no feature improves on it by one standard error.")
        assembler = self._assembler(sample)
        return replace(
            assembler.model(fitted, point, notes), cv=cv, path=assembler.path(fitted, cv.name, complete=False)
        )

    def _with_stack_report(self, model: Model) -> Model:
        try:
            folds = assign_folds(self.binding.spec.tune, self.dataset)
        except DataError:
            return model  # there are too few rows to hold any out
        holdout = replace(self, fitter=replace(self.fitter, request=BackendName()), progress=False)._holdout(folds)[1]
        if model.cv and len(model.cv.scores) == len(holdout.weights):
            scores = model.cv.scores[:, model.cv.position(model.cv.chosen)]
        else:
            scores = holdout.score([model.params])[0].scores[:, 0]
        return replace(
            model, stack=report_on_stack(holdout, self.binding.metric, model.feature_names, model.params, scores)
        )
