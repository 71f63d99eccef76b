"""Refuse statements that each make sense, but not together."""

from pensolve.errors import SpecError
from pensolve.language.spec import Spec


def check_combinations(spec: Spec) -> None:
    _check_loss(spec)
    _check_prior(spec)
    _check_method(spec)
    _check_tuning(spec)


def _check_loss(spec: Spec) -> None:
    family, span = spec.family, spec.loss.span
    simplexes = [use for use in spec.uses if use.word.sums_to_one]
    if spec.intercept and not family.takes_intercept:
        raise SpecError(f"{family.name} loss has no intercept", span, "Remove 'intercept: yes'.")
    if spec.offset and not family.takes_offset:
        raise SpecError(f"{family.name} loss takes no offset", spec.offset.column.span)
    if family.domain == "densities" and not simplexes:
        raise SpecError("log_score mixes its features, so it needs 'constraint: simplex'", span)
    if family.domain == "classes" and simplexes:
        advice = "To stack class probabilities, use 'loss: log_score' with a group for each candidate."
        raise SpecError("simplex cannot be used with multinomial loss", simplexes[0].span, advice)


def _check_prior(spec: Spec) -> None:
    if spec.prior is None:
        return
    name, has_noise = spec.family.name, "noise" in spec.prior.arguments
    if not spec.family.is_likelihood:
        raise SpecError(f"a prior needs a likelihood, and {name} loss is not one", spec.prior.span, "Use a penalty.")
    if spec.family.is_squared and not has_noise:
        raise SpecError("with squared loss, a prior needs the noise's sd", spec.prior.span, "Add noise=… to it.")
    if not spec.family.is_squared and has_noise:
        raise SpecError("noise is for squared loss only", spec.prior.arguments["noise"].span)


def _check_method(spec: Spec) -> None:
    if spec.method is None:
        return
    name = spec.method.word.name
    if not spec.family.is_squared:
        raise SpecError(f"{name} is for squared loss only", spec.loss.span)
    if other := next(filter(None, (*spec.penalties, *spec.constraint, spec.relax)), None):
        raise SpecError(f"{name} takes the place of penalties, priors, constraints and relax", other.span)


def _check_tuning(spec: Spec) -> None:
    tune, family = spec.tune, spec.family
    if (metric := tune.option("metric")) and metric not in family.metrics:
        advice = f"Its metrics are {', '.join(family.metrics)}."
        raise SpecError(f"{family.name} loss cannot be scored by {metric}", tune.arguments["metric"].span, advice)
    if metric == "auc" and tune.word.name == "loo":
        raise SpecError("one held-out row has no AUC", tune.arguments["metric"].span, "Use cv.")
    if tune.word.name in ("aic", "bic"):
        plain = all(use.word.is_elastic_net or use.word.is_bound for use in spec.uses)
        if not (plain and family.is_likelihood) or spec.relations or spec.relax or spec.method:
            message = f"{tune.word.name} needs a likelihood with only elastic-net terms and bounds"
            raise SpecError(message, tune.span, "Degrees of freedom are not defined otherwise. Use cv.")
