"""A stability study in words and tables."""

import textwrap

import numpy as np

from pensolve.resampling.bounds import Bounds
from pensolve.resampling.ranges import PERCENTILES, RANGE
from pensolve.resampling.result import Stability
from pensolve.results.summary import MOST_COEFFICIENTS, WIDTH, heading, stack_section
from pensolve.text import aligned, counted, indented, printable


def summarize(result: Stability) -> str:
    model = result.model
    stack = model.stack and stack_section(model, model.stack).lines
    bounds = _bounds(result.bounds, len(model.coef)) if result.bounds else None
    sections = [heading(model), _ranges(result), stack, bounds, _notes(result)]
    return "\n\n".join("\n".join(section) for section in sections if section)


def describe_failures(failures: dict[str, int], resamples: int) -> str:
    reasons = "; ".join(f"in {count:,}, {reason}" for reason, count in failures.items())
    return (
        f"{sum(failures.values()):,} of {resamples:,} resamples could not be fitted ({reasons}). "
        "The ranges and rates come from the rest, so they may understate the spread."
    )


def _ranges(result: Stability) -> list[str]:
    model, rates = result.model, result.selection_rate.ravel()
    names, columns = model.coef_names, (model.coef.ravel(), result.lower.ravel(), result.upper.ravel())
    used = result.leading(len(names))
    rows = [["", "estimate", *(f"{end}%" for end in PERCENTILES), "selected"]]
    for at in np.sort(used[:MOST_COEFFICIENTS]):
        rows.append([names[at], *(f"{column[at]:.4g}" for column in columns), f"{rates[at]:.0%}"])
    lines = aligned(rows, "<>>>>") if used.size else []
    if len(used) > MOST_COEFFICIENTS:
        lines.append(f"and {len(used) - MOST_COEFFICIENTS:,} smaller or less often selected")
    if len(used) < len(names):
        lines.append(f"never selected: {counted(len(names) - len(used), 'coefficient')}")
    return [
        printable(f"Coefficients over {counted(len(result.draws), 'resample')} of {result.scheme}"),
        *indented(lines),
    ]


def _bounds(bounds: Bounds, candidates: int) -> list[str]:
    ceiling = 1 - 1 / candidates  # no distribution on the simplex varies more
    variances = min(bounds.variance_bound, ceiling), min(bounds.sharp_variance_bound, ceiling)
    pairs = {
        "move in the weights, ‖Δw‖/‖Δy‖": (bounds.weight_sensitivity, bounds.sharp_sensitivity),
        "move in the predictions, ‖Δŷ‖/‖Δy‖": (bounds.prediction_sensitivity, bounds.sharp_prediction_sensitivity),
        f"total variance of the weights, at σ = {bounds.noise:.4g}": variances,
    }
    rows = [["", "classical", "sharp", ""], *([label, f"{a:.4g}", f"{b:.4g}", ""] for label, (a, b) in pairs.items())]
    rows[-1][-1] = "capped at 1 − 1/M" * (bounds.variance_bound > ceiling)
    estimate = "could not be estimated" if bounds.bias_estimate is None else f"{bounds.bias_estimate:.4g}"
    bias = (
        f"Shrinkage adds at most {bounds.bias_bound:.4g} to the loss (half the MSE); from the unshrunk fit: {estimate}."
    )
    return [f"Bounds at a strength of {bounds.strength:.6g}", *indented(aligned(rows, "<>><")), bias]


def _notes(result: Stability) -> list[str]:
    notes = [f"The {RANGE} ranges show how the fit moves, not where the truth lies: they are not confidence intervals."]
    if result.model.params:
        notes.append("Every resample is fitted at the values above, so the ranges leave out the effect of tuning.")
    if result.failures:
        notes.append(describe_failures(result.failures, result.resamples))
    if lacking := int(np.isnan(result.draws).reshape(len(result.draws), -1).any(axis=1).sum()):
        notes.append(f"{counted(lacking, 'resample')} lacked a rare level, and had no say in what depends on it.")
    if result.bounds:
        notes.append("The bounds hold at fixed λ and fixed candidates. Tuning λ again on new outcomes can move more.")
    else:
        notes.append(f"There are no sensitivity, variance or bias bounds, since they need {result.bounds_need}.")
    return [part for note in notes for part in textwrap.wrap(note, WIDTH)]
