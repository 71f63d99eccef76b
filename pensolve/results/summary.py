"""A model in words and tables, which the report and the notebook show too."""

import textwrap
from dataclasses import dataclass, field

import numpy as np

from pensolve.language.names import greek, spelled
from pensolve.results.cross_validation import CrossValidation
from pensolve.results.model import INTERCEPT, Model, StackReport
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
RULES = {"min": "best score", "1se": "simplest within 1 se"}
SCHEMES = {
    "cv": "{folds:,}-fold cross-validation",
    "loo": "Leave-one-out cross-validation",
    "rolling": "Validation on {folds:,} rolling origins",
    "aic": "AIC",
    "bic": "BIC",
}


@dataclass(frozen=True)
class Section:
    """A titled table, with "<" or ">" for each column. `footnotes` go on from the table, and `remarks` follow it."""

    title: str
    header: list[str]
    rows: list[list[str]]
    alignment: str
    footnotes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def lines(self) -> list[str]:
        table = aligned([row for row in (self.header, *self.rows) if row], self.alignment) if self.rows else []
        return [self.title, *indented(table + self.footnotes), *self.remarks]


def summarize(model: Model) -> str:
    closing = [part for line in verdict(model) for part in textwrap.wrap(line, WIDTH)]
    return "\n\n".join(map("\n".join, [heading(model), *(section.lines for section in sections(model)), closing]))


def sections(model: Model) -> list[Section]:
    tuning, stack = model.cv and tuning_section(model.cv), model.stack and stack_section(model, model.stack)
    return [section for section in (tuning, coefficient_section(model, MOST_COEFFICIENTS), stack) if section]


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


def tuning_section(cv: CrossValidation) -> Section:
    candidates = counted(sum(len(curve.values) for curve in cv.curves), "candidate")
    header, rows = ["", greek(cv.name), METRICS[cv.metric], "se", ""], []
    for rule, value in cv.picks.items():
        at, chosen = cv.position(value), "chosen" * (rule == cv.rule)
        rows.append([RULES[rule], f"{value:.4g}", f"{cv.mean[at]:.5g}", f"{cv.se[at]:.3g}", chosen])
    title = f"{SCHEMES[cv.scheme].format(folds=len(cv.scores))} of {candidates}"
    shown = slice(None if len(cv.scores) > 1 else 3)  # a single score has no standard error
    return Section(title, header[shown], [row[shown] for row in rows], "<>>><"[shown])


def coefficient_section(model: Model, most: int) -> Section:
    names, training = model.encoding.feature_names, model.training
    coef, standardized = (values.reshape(len(values), -1) for values in (model.coef, model.coef_std))
    sizes = np.abs(standardized).max(axis=1)
    nonzero = np.flatnonzero(sizes)
    shown = np.sort(nonzero[np.argsort(-sizes[nonzero], kind="stable")[:most]]).tolist()
    headings = ["estimate"] if coef.shape[1] == 1 else list(map(str, model.outcome.classes or ()))
    extras = {"standardized": standardized[:, 0]} if training.standardized and coef.shape[1] == 1 else {}
    if model.outcome.link in ("log", "logit"):
        with np.errstate(over="ignore"):
            extras["e^estimate"] = np.exp(coef[:, 0])
    header, rows, footnotes = ["", *headings, *extras], [], []
    if training.has_intercept:
        rows.append([INTERCEPT, *(f"{value:.6g}" for value in np.ravel(model.intercept)), *[""] * len(extras)])
    for at in shown:
        rows.append(
            [names[at], *(f"{value:.6g}" for value in coef[at]), *(f"{part[at]:.4g}" for part in extras.values())]
        )
    if len(shown) < len(nonzero):
        footnotes.append(f"and {len(nonzero) - len(shown):,} smaller ones")
    if zeros := [names[at] for at in np.flatnonzero(sizes == 0).tolist()]:
        footnotes.append(f"exactly 0: {listed(zeros)}")
    title = f"Coefficients: {len(nonzero):,} of {counted(len(coef), 'feature')} in use"
    return Section(title, header, rows, "<".ljust(len(header), ">"), footnotes)


def stack_section(model: Model, report: StackReport) -> Section:
    scores = {
        "these weights": report.stack,
        "equal weights": report.equal_weights,
        f"best single candidate ({report.best_candidate})": report.best_score,
    }
    rows = [[label, f"{score:.5g}"] for label, score in scores.items()]
    effective = f"The effective number of models, 1/Σw², is {1 / np.sum(model.coef**2):.2f} of {len(model.coef):,}."
    return Section(f"Held-out {METRICS[report.metric]}", [], rows, "<>", remarks=[effective])


def verdict(model: Model) -> list[str]:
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
    if certificate.kind == "stationary":
        lines.append("This is a stationary point of a problem that is not convex, so a lower objective may exist.")
    several = ["The minimizer is not unique: other coefficients are just as good."] * (not certificate.unique)
    lines += [f"Note: {note}" for note in training.notes + several]
    return [printable(line) for line in lines if line]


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
