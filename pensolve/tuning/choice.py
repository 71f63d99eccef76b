"""From a job to its one model: tune what has no single value, and gather the evidence."""

from dataclasses import replace

import numpy as np

from pensolve.errors import DataError, SolveError, SpecError
from pensolve.fitting.sample import Sample
from pensolve.fitting.samples import Samples
from pensolve.job import Job
from pensolve.language.names import greek
from pensolve.language.spec import BackendName
from pensolve.results.cross_validation import CrossValidation
from pensolve.results.model import Model
from pensolve.tuning.criteria import Criterion
from pensolve.tuning.evidence import Evidence
from pensolve.tuning.folds import Folds, assign_folds
from pensolve.tuning.holdout import Holdout
from pensolve.tuning.leave_one_out import LeaveOneOut
from pensolve.tuning.search import Search
from pensolve.tuning.stack import report_on_stack

OF_PREDICTIONS = ("mse", "mae", "auc", "error_rate")


def fit_model(job: Job) -> Model:
    model = _tuned(job) if job.names.varying else job.assembler(job.all_rows())(job.names.fixed)
    return _with_stack_report(job, model) if job.binding.weights_sum_to_one else model


def _tuned(job: Job) -> Model:
    tune, dataset, name = job.binding.spec.tune, job.dataset, job.names.varying[0]
    _check_metric(job)
    folds = None if tune.word.name in ("aic", "bic") else assign_folds(tune, dataset)
    sample, evidence = _evidence(job, folds)
    tuned, rule = Search(job.fitter, sample, evidence).run(), tune.option("rule") or "min"
    scheme = "cv" if "folds" in dataset.labels and folds else tune.word.name
    cv = CrossValidation(name, scheme, job.binding.metric, rule, tuned.curves, tuned.best, tuned.lowest, tuned.simplest)
    if folds:
        labels = dataset.per_given_row(folds.labels(len(dataset.weights)), -1)
        cv = replace(cv, folds=labels, predictions=dataset.per_given_row(tuned.predictions(cv.chosen), np.nan))

    fitted, point = job.method.fit(sample, {**tuned.setting, name: cv.lambdas}), cv.position(cv.chosen)
    notes = list(folds.notes if folds else ())
    if tuned.at_end:
        meaning = "where the fit has all but reached its limit" if job.names.unset else "so a better one may lie beyond"
        notes.append(f"The best {greek(name)} is at an end of the values tried, {meaning}.")
    if folds is None and 2 * np.count_nonzero(fitted.coef[point].any(axis=1)) > len(dataset.weights):
        notes.append(
            f"{scheme.upper()} is unreliable for a model with nearly as many features as rows. Compare with cv."
        )
    if rule == "1se" and not fitted.coef[point].any():
        notes.append("The 1se rule chose the empty model: no feature improves on it by one standard error.")
    assembler = job.assembler(sample)
    return replace(assembler.model(fitted, point, notes), cv=cv, path=assembler.path(fitted, name, complete=False))


def _evidence(job: Job, folds: Folds | None) -> tuple[Sample, Evidence]:
    """Return all the rows, and what scores a path."""
    if folds is None:
        return (sample := job.all_rows()), Criterion(job.fitter, sample)
    samples, holdout = _holdout(job, folds)
    one_by_one = job.binding.spec.tune.word.name == "loo" and "folds" not in job.dataset.labels
    return samples.whole, LeaveOneOut(job.fitter, samples, holdout) if one_by_one else holdout


def _holdout(job: Job, folds: Folds) -> tuple[Samples, Holdout]:
    is_partition = folds.training is None and sum(map(len, folds.held_out)) == len(job.dataset.weights)
    samples = Samples(job.dataset, job.binding, folds.held_out if is_partition else ())
    return samples, Holdout(job.method, job.binding, samples, folds, job.progress)


def _check_metric(job: Job) -> None:
    spec, metric = job.binding.spec, job.binding.metric
    if (own := job.binding.loss_names.intersection(job.names.varying)) and metric not in OF_PREDICTIONS:
        message = f"{metric} changes its meaning with {greek(min(own))}, so it cannot compare the candidates"
        raise SpecError(message, spec.loss.span, "Add a metric that does not, as in 'tune: cv(metric=mae)'.")
    needs_classes = OF_PREDICTIONS if spec.family.link == "mixture" else ("auc", "error_rate")
    if metric in needs_classes and job.dataset.response.codes is None:
        raise SpecError(f"{metric} needs a response of classes", spec.tune.span)


def _with_stack_report(job: Job, model: Model) -> Model:
    _check_metric(job)
    try:
        folds = assign_folds(job.binding.spec.tune, job.dataset)
        holdout = _holdout(replace(job, fitter=replace(job.fitter, request=BackendName()), progress=False), folds)[1]
        if model.cv and len(model.cv.scores) == len(holdout.weights):
            scores = model.cv.scores[:, model.cv.position(model.cv.chosen)]
        else:
            scores = holdout.score([model.params])[0].scores[:, 0]
    except (DataError, SolveError):
        return model  # the rows are too few to hold any out, but the fit on all of them stands
    return replace(model, stack=report_on_stack(holdout, job.binding.metric, model.feature_names, model.params, scores))
