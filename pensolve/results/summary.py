"""A model in words and tables."""

import textwrap

import numpy as np

from pensolve.language.names import greek, spelled
from pensolve.results.cross_validation import CrossValidation
from pensolve.results.model import Model, StackReport
from pensolve.text import aligned, counted, indented, listed, printable

MOST_COEFFICIENTS = 30
WIDTH = 110
METRICS = {
    "mse": "mean squared error",
    "mae": "mean absolute error",
    "deviance": "mean deviance",
    "loss": "mean loss",
    "auc": "AUC",
    "error_rate": "error rate",
    "aic": "AIC",
    "bic": "BIC",
}
SCHEMES = {
    "cv": "{folds:,}-fold cross-validation",
    "loo": "Leave-one-out cross-validation",
    "rolling": "Validation on {folds:,} rolling origins",
    "aic": "AIC",
    "bic": "BIC",
}


def summarize(model: Model) -> str:
    tuning, stack = model.cv and _tuning(model.cv), model.stack and stack_section(model, model.stack)
    sections = [heading(model), tuning, _coefficients(model), stack, _verdict(model)]
    return "\n\n".join("\n".join(section) for section in sections if section)


def heading(model: Model) -> list[str]:
    training, outcome = model.training, model.outcome
    rows = counted(training.rows, "row") + (f" ({training.rows_left_out:,} left out)" * bool(training.rows_left_out))
    facts = [rows, counted(len(model.coef), "standardized feature" if training.standardized else "feature")]
    facts += ["no intercept"] * (not training.has_intercept)
    if outcome.classes and outcome.link in ("logit", "sign"):
        facts.append(f"the positive class is {outcome.classes[outcome.positive]}")
    lines = [f"Model of {training.response}: {listed(training.terms)}", ", ".join(facts)]
    if model.params:
        lines.append(spelled(model.params))
    return list(map(printable, lines))


def _tuning(cv: CrossValidation) -> list[str]:
    candidates = counted(sum(len(curve.values) for curve in cv.curves), "candidate")
    rows = [["", greek(cv.name), METRICS[cv.metric], "se", ""]]
    for label, value, rule in ("best score", cv.lambda_min, "min"), ("simplest within 1 se", cv.lambda_1se, "1se"):
        at = cv.position(value)
        rows.append([label, f"{value:.4g}", f"{cv.mean[at]:.5g}", f"{cv.se[at]:.3g}", "chosen" * (rule == cv.rule)])
    table = aligned(rows, "<>>><") if len(cv.scores) > 1 else aligned([row[:3] for row in rows[:2]], "<>>")
    return [f"{SCHEMES[cv.scheme].format(folds=len(cv.scores))} of {candidates}", *indented(table)]


def _coefficients(model: Model) -> list[str]:
    names, training = model.encoding.feature_names, model.training
    coef, standardized = (values.reshape(len(values), -1) for values in (model.coef, model.coef_std))
    sizes = np.abs(standardized).max(axis=1)
    nonzero = np.flatnonzero(sizes)
    shown = np.sort(nonzero[np.argsort(-sizes[nonzero], kind="stable")[:MOST_COEFFICIENTS]]).tolist()
    headings = ["estimate"] if coef.shape[1] == 1 else list(map(str, model.outcome.classes or ()))
    extras = {"standardized": standardized[:, 0]} if training.standardized and coef.shape[1] == 1 else {}
    if model.outcome.link in ("log", "logit"):
        with np.errstate(over="ignore"):
            extras["e^estimate"] = np.exp(coef[:, 0])
    rows = [["", *headings, *extras]]
    if training.has_intercept:
        rows.append(["(intercept)", *(f"{value:.6g}" for value in np.ravel(model.intercept)), *[""] * len(extras)])
    for at in shown:
        rows.append(
            [names[at], *(f"{value:.6g}" for value in coef[at]), *(f"{part[at]:.4g}" for part in extras.values())]
        )
    lines = aligned(rows, "<".ljust(len(rows[0]), ">")) if len(rows) > 1 else []
    if len(shown) < len(nonzero):
        lines.append(f"and {len(nonzero) - len(shown):,} smaller ones")
    if zeros := [names[at] for at in np.flatnonzero(sizes == 0).tolist()]:
        lines.append(f"exactly 0: {listed(zeros)}")
    return [f"Coefficients: {len(nonzero):,} of {counted(len(coef), 'feature')} in use", *indented(lines)]


def stack_section(model: Model, report: StackReport) -> list[str]:
    scores = {
        "these weights": report.stack,
        "equal weights": report.equal_weights,
        f"best single candidate ({report.best_candidate})": report.best_score,
    }
    rows = [[label, f"{score:.5g}"] for label, score in scores.items()]
    effective = f"The effective number of models, 1/Σw², is {1 / np.sum(model.coef**2):.2f} of {len(model.coef):,}."
    return [f"Held-out {METRICS[report.metric]}", *indented(aligned(rows, "<>")), effective]


def _verdict(model: Model) -> list[str]:
    training, certificate = model.training, model.certificate
    lines = [_explained(model), training.prior]
    if certificate.kind == "none":
        components = counted(0 if model.components is None else model.components.shape[1], "component")
        lines.append(f"Fitted with {components}. PLS minimizes no objective, so there is nothing to certify.")
    else:
        lines.append(
            f"Certified {certificate.kind}: objective {model.objective:.7g}, solved by {model.backend}; "
            f"the worst error is {max(certificate.conditions, certificate.excess):.1g} of the tolerance."
        )
    several = ["The minimizer is not unique: other coefficients are just as good."] * (not certificate.unique)
    lines += [f"Note: {note}" for note in training.notes + several]
    return [part for line in lines if line for part in textwrap.wrap(printable(line), WIDTH)]


def _explained(model: Model) -> str | None:
    """Say what share of the best constant's loss the model removes."""
    training, cv, loss = model.training, model.cv, model.outcome.loss
    if not training.null_loss > 0 or model.outcome.link == "mixture":
        return None
    name = "R²" if loss == "squared" else "The share of the null model's loss explained"
    text = f"{name} is {1 - training.loss / training.null_loss:.3f} on the training rows"
    if cv and cv.scheme in ("cv", "loo") and loss != "cox":
        per_loss = {"deviance": 2, "loss": 1, "mse": 2 if loss == "squared" else None}.get(cv.metric)
        if per_loss:
            text += f" and {1 - cv.mean[cv.position(cv.chosen)] / (per_loss * training.null_loss):.3f} held out"
    return f"{text}."
