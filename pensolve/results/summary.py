"""A model in words and tables."""

import textwrap

import numpy as np

from pensolve.language.names import greek
from pensolve.results.cross_validation import CrossValidation
from pensolve.results.model import Model
from pensolve.text import aligned, counted, listed, printable

MOST_COEFFICIENTS = 30
WIDTH = 100
METRICS = {"mse": "mean squared error", "mae": "mean absolute error", "deviance": "mean deviance"}


def summarize(model: Model) -> str:
    sections = [_heading(model), model.cv and _tuning(model, model.cv), _coefficients(model), _verdict(model)]
    return "\n\n".join("\n".join(section) for section in sections if section)


def _heading(model: Model) -> list[str]:
    training = model.training
    rows = counted(training.rows, "row") + (f" ({training.rows_left_out:,} left out)" * bool(training.rows_left_out))
    features = counted(len(model.coef), "standardized feature" if training.standardized else "feature")
    lines = [f"Model of {training.response}: {listed(training.terms)}", f"{rows}, {features}"]
    lines[1] += "" if training.has_intercept else ", no intercept"
    if model.params:
        lines.append(", ".join(f"{greek(name)} = {value:.6g}" for name, value in model.params.items()))
    return list(map(printable, lines))


def _tuning(model: Model, cv: CrossValidation) -> list[str]:
    candidates = counted(sum(len(curve.values) for curve in cv.curves), "candidate")
    rows = [["", greek(cv.name), METRICS[cv.metric], "se", ""]]
    for label, value, rule in ("lowest error", cv.lambda_min, "min"), ("simplest within 1 se", cv.lambda_1se, "1se"):
        at = cv.position(value)
        rows.append([label, f"{value:.4g}", f"{cv.mean[at]:.5g}", f"{cv.se[at]:.3g}", "chosen" * (rule == cv.rule)])
    return [f"{len(cv.scores):,}-fold cross-validation of {candidates}", *_indented(aligned(rows, "<>>><"))]


def _coefficients(model: Model) -> list[str]:
    names, nonzero = model.encoding.feature_names, np.flatnonzero(model.coef)
    shown = np.sort(nonzero[np.argsort(-np.abs(model.coef_std[nonzero]), kind="stable")[:MOST_COEFFICIENTS]])
    rows = [["", "estimate", "standardized"]]
    if model.training.has_intercept:
        rows.append(["(intercept)", f"{model.intercept:.6g}", ""])
    rows += [[names[at], f"{model.coef[at]:.6g}", f"{model.coef_std[at]:.4g}"] for at in shown]
    width = 3 if model.training.standardized else 2
    lines = aligned([row[:width] for row in rows], "<>>"[:width]) if len(rows) > 1 else []
    if len(shown) < len(nonzero):
        lines.append(f"and {len(nonzero) - len(shown):,} smaller ones")
    if zeros := [names[at] for at in np.flatnonzero(model.coef == 0).tolist()]:
        lines.append(f"exactly 0: {listed(zeros)}")
    return [f"Coefficients: {len(nonzero):,} of {len(model.coef):,} are nonzero", *_indented(lines)]


def _verdict(model: Model) -> list[str]:
    training, certificate, cv = model.training, model.certificate, model.cv
    lines = []
    if training.null_loss:
        explained = f"R² is {1 - training.loss / training.null_loss:.3f} on the training rows"
        if cv and cv.metric != "mae":
            explained += f" and {1 - cv.mean[cv.position(cv.chosen)] / (2 * training.null_loss):.3f} held out"
        lines.append(f"{explained}.")
    lines.append(
        f"Certified {certificate.kind}: objective {model.objective:.7g}, solved by {model.backend}; "
        f"the worst error is {max(certificate.conditions, certificate.excess):.1g} of the tolerance."
    )
    notes = training.notes + ["The minimizer is not unique: other coefficients are just as good."] * (
        not certificate.unique
    )
    return lines + [line for note in notes for line in textwrap.wrap(f"Note: {printable(note)}", WIDTH)]


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]
