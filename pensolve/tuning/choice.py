"""From a job to its one model: tune what has no single value, and gather the evidence."""

from dataclasses import replace

import numpy as np

from pensolve.binding.terms import Binding
from pensolve.errors import DataError, SolveError, SpecError, warn
from pensolve.fitting.sample import Sample
from pensolve.job import Job
from pensolve.language.names import greek
from pensolve.language.spec import DEFAULT_TUNING, BackendName
from pensolve.results.cross_validation import CrossValidation, Scoring
from pensolve.results.model import Model
from pensolve.tuning.criteria import Criterion
from pensolve.tuning.evidence import Evidence
from pensolve.tuning.holdout import Holdout, Split
from pensolve.tuning.leave_one_out import LeaveOneOut
from pensolve.tuning.search import Search
from pensolve.tuning.stack import report_on_stack

OF_PREDICTIONS = ("mse", "mae", "auc", "error_rate")


def fit_model(job: Job) -> Model:
    if "folds" in job.source.description.parts and job.binding.spec.tune.word is not DEFAULT_TUNING.word:
        job = _on_given_folds(job)
    is_stack, holds_out = job.binding.weights_sum_to_one, job.binding.spec.tune.word.name not in ("aic", "bic")
    if is_stack or job.names.varying:
        _check_metric(job)
    split = job.source.split(job.binding) if job.names.varying and holds_out else None
    report_split = (split or _split_if_possible(job)) if is_stack else None
    sample = found.whole if (found := split or report_split) else job.all_rows()
    model = _tuned(job, sample, split) if job.names.varying else job.assembler(sample)(job.names.fixed)
    return _with_stack_report(job, model, report_split) if report_split else model


def _on_given_folds(job: Job) -> Job:
    """Folds that are passed in override the spec's tuning rule, of which the `rule` and `metric` remain."""
    binding, tune = job.binding, job.binding.spec.tune
    if job.names.varying:
        warn(f"the folds that were passed are used for cross-validation, in place of 'tune: {tune.span.one_line}'.")
    kept = {name: node for name, node in tune.arguments.items() if name in ("rule", "metric")}
    spec = replace(binding.spec, tune=replace(tune, word=DEFAULT_TUNING.word, arguments=kept))
    rebound = Binding(spec, binding.names, binding.selector, binding.encoding)
    return replace(job, fitter=replace(job.fitter, binding=rebound))


def _split_if_possible(job: Job) -> Split | None:
    try:
        return job.source.split(job.binding)
    except DataError:
        return None  # the rows are too few to hold any out, but the fit on all of them stands


def _tuned(job: Job, sample: Sample, split: Split | None) -> Model:
    tune, name, scheme = job.binding.spec.tune, job.names.varying[0], job.binding.spec.tune.word.name
    evidence: Evidence = _holdout(job, split) if split else Criterion(job.fitter, sample)
    if scheme == "loo":
        evidence = LeaveOneOut(job.fitter, job.dataset, sample, evidence)
    tuned, rule = Search(job.fitter, sample, evidence).run(), tune.option("rule") or "min"
    cv = CrossValidation(name, scheme, job.binding.metric, rule, tuned.curves, tuned.best, tuned.lowest, tuned.simplest)
    if split:
        scoring = Scoring(tuned.weights, _measure(job, tuned.setting))
        cv = replace(cv, folds=split.labels, predictions=tuned.predictions(cv.chosen), scoring=scoring)

    fitted, point = job.method.fit(sample, {**tuned.setting, name: cv.lambdas}), cv.position(cv.chosen)
    notes = list(split.notes if split else ())
    if tuned.at_end:
        meaning = "where the fit has all but reached its limit" if job.names.unset else "so a better one may lie beyond"
        meaning = "and those beyond it could not be solved" if tuned.failed_to_grow else meaning
        notes.append(f"The best {greek(name)} is at an end of the values tried, {meaning}.")
    if tuned.cut_short:
        notes.append(f"The grid stops at {greek(name)} = {cv.lambdas[-1]:.4g}: below it, a fit runs to infinity.")
    if split is None and 2 * np.count_nonzero(fitted.coef[point].any(axis=1)) > sample.count:
        notes.append(
            f"{scheme.upper()} is unreliable for a model with nearly as many features as rows. Compare with cv."
        )
    if rule == "1se" and not fitted.coef[point].any():
        notes.append("The 1se rule chose the empty model: no feature improves on it by one standard error.")
    assembler = job.assembler(sample)
    return replace(assembler.model(fitted, point, notes), cv=cv, path=assembler.path(fitted, name, complete=False))


def _measure(job: Job, setting: dict[str, float]) -> str:
    if (metric := job.binding.metric) in OF_PREDICTIONS:
        return metric
    numbers = ", ".join(f"{value:g}" for value in job.binding.loss_arguments(setting) if isinstance(value, float))
    return f"{job.binding.spec.family.name}{f'({numbers})' * bool(numbers)} {metric}"


def _holdout(job: Job, split: Split) -> Holdout:
    return Holdout(job.method, job.source.description.encoding, split, job.progress)


def _check_metric(job: Job) -> None:
    spec, metric = job.binding.spec, job.binding.metric
    if (own := job.binding.loss_names.intersection(job.names.varying)) and metric not in OF_PREDICTIONS:
        message = f"{metric} changes its meaning with {greek(min(own))}, so it cannot compare the candidates"
        raise SpecError(message, spec.loss.span, "Add a metric that does not, as in 'tune: cv(metric=mae)'.")
    needs_classes = OF_PREDICTIONS if spec.family.link == "mixture" else ("auc", "error_rate")
    if metric in needs_classes and job.source.description.outcome.classes is None:
        raise SpecError(f"{metric} needs a response of classes", spec.tune.span)


def _with_stack_report(job: Job, model: Model, split: Split) -> Model:
    holdout = _holdout(replace(job, fitter=replace(job.fitter, request=BackendName()), progress=False), split)
    if model.cv and len(model.cv.scores) == len(holdout.weights):
        scores = model.cv.scores[:, model.cv.position(model.cv.chosen)]
    else:
        try:
            scores = holdout.score([model.params])[0].scores[:, 0]
        except (DataError, SolveError):
            return model  # some fold has too few rows to fit, but the fit on all of them stands
    return replace(model, stack=report_on_stack(holdout, job.binding.metric, model.feature_names, model.params, scores))
