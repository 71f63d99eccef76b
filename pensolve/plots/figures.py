"""Which panels each result gets."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pensolve.errors import PensolveError, suggestion
from pensolve.language.names import greek, spelled
from pensolve.plots.bars import MOST_ROWS, draw_bars, draw_ranges, draw_rates, name_rows, rows_height
from pensolve.plots.canvas import COLOURS, LITERAL, MUTED, SMALL, new_figure, one_panel
from pensolve.plots.curves import (
    draw_axis,
    draw_bands,
    draw_choice,
    draw_lines,
    draw_paths,
    draw_tuning,
    name_line_ends,
)
from pensolve.resampling.ranges import RANGE
from pensolve.results.coef_path import CoefPath
from pensolve.results.cross_validation import CrossValidation
from pensolve.results.model import Model, StackReport
from pensolve.text import counted, listed, printable
from pensolve_backends.arrays import Floats, Indices

if TYPE_CHECKING:  # these import the solvers, which a loaded model does without
    from pensolve.inspection.shapes import Shape
    from pensolve.resampling.result import Stability
    from pensolve.resampling.sweep import Sweep

KINDS = ("path", "tuning", "coefficients")
PATH_INCHES, SPREAD_INCHES, TUNING_INCHES = 3.4, 1.4, 2.0
# Looser than any certified simplex, and tighter than coefficients come by chance.
SUMS_TO_ONE = 1e-8


def path_figure(path: CoefPath, ax: Axes | None) -> Figure:
    title = f"Path along {greek(path.name)}\n{spelled(path.params, digits=4)}".strip()
    figure, panel = one_panel(title, PATH_INCHES, ax)
    _path_panel(panel, path, None, None)
    return figure


def shape_figure(shape: "Shape", ax: Axes | None) -> Figure:
    figure, panel = one_panel("The penalty on one coefficient", PATH_INCHES, ax)
    panel.plot(shape.b, shape.value, color=COLOURS[len(panel.lines) % len(COLOURS)], label=printable(shape.label))
    panel.set(xlabel="b", ylabel="penalty")
    for text in panel.legend(frameon=False, fontsize=SMALL).get_texts():
        text.set(**LITERAL)
    return figure


def model_figure(model: Model, kind: str | None, ax: Axes | None) -> Figure:
    if kind is not None or ax is not None:
        return panel_figure(model, kind or ("path" if model.path else "coefficients"), _title(model), ax)
    if model.path:
        return _along_path(model, model.path, model.cv, None)
    figure, panels = new_figure(_title(model), [rows_height(len(_leading(model)))] + [TUNING_INCHES] * bool(model.cv))
    _coefficient_panel(panels[0], model)
    if model.cv:
        _tuning_panel(panels[1], model.cv, model.stack)
    return figure


def panel_figure(model: Model, kind: str, title: str, ax: Axes | None) -> Figure:
    if kind == "coefficients":
        figure, panel = one_panel(title, rows_height(len(_leading(model))), ax)
        _coefficient_panel(panel, model)
    elif kind == "path" and model.path:
        figure, panel = one_panel(title, PATH_INCHES, ax)
        _path_panel(panel, model.path, chosen := model.params[model.path.name], None)
        draw_choice(panel, chosen)
    elif kind == "tuning" and model.cv:
        figure, panel = one_panel(title, TUNING_INCHES, ax)
        _tuning_panel(panel, model.cv, model.stack)
    elif kind in KINDS:
        reason = "a saved model does not keep it" if model.cv else "nothing was tuned"
        raise PensolveError(f"this model has no {kind} to draw: {reason}")
    else:
        raise PensolveError(f"{kind!r} is not a kind of plot. {suggestion(str(kind), KINDS)}")
    return figure


def stack_figure(result: "Stability", sweep: "Sweep") -> Figure:
    figure = _along_path(result.model, sweep.path, sweep.cv, sweep)
    note = f"shaded: the largest weights' {RANGE} ranges over {_resamples(sweep.fitted, result.resamples)}"
    figure.axes[0].set_title(note, loc="left", fontsize=SMALL, color=MUTED)
    return figure


def ranges_figure(result: "Stability") -> Figure:
    model, shown = result.model, result.leading(MOST_ROWS)
    coef = np.array([model.coef, result.lower, result.upper])
    label = _comparable(coef[:1], model.coef_std[None])[1]
    scales = 1 if label == "weight" else np.repeat(result.scales, model.coef[0].size)[shown]
    label = label if np.all(scales == 1) else "standardized coefficient"
    figure, (ranges, rates) = new_figure(_title(model), [rows_height(len(shown)) + 0.2], (4, 1))
    draw_ranges(ranges, *coef.reshape(3, -1)[:, shown] * scales)
    name_rows(ranges, model.coef_names, shown)
    spread = f"{RANGE} over {_resamples(len(result.draws), result.resamples)} (not a confidence interval)"
    ranges.set_xlabel(f"{label}\n{spread}")
    draw_rates(rates, result.selection_rate.ravel()[shown])
    return figure


def _along_path(model: Model, path: CoefPath, cv: CrossValidation | None, sweep: "Sweep | None") -> Figure:
    heights = [PATH_INCHES] + [SPREAD_INCHES] * bool(sweep) + [TUNING_INCHES] * bool(cv)
    figure, panels = new_figure(_title(model), heights)
    colours = _path_panel(panels[0], path, model.params[path.name], sweep)
    if sweep:
        draw_lines(panels[1], sweep.resampled, sweep.ranges[1] - sweep.ranges[0], colours, marked=False)
        panels[1].set_ylabel(f"width of the\n{RANGE} range")
    if cv:
        draw_tuning(panels[-1], cv, model.stack)
    for panel in panels[1:]:
        draw_axis(panel, path.name, path.lambdas, descending=bool(panels[0].xaxis_inverted()))
    for panel in panels:
        draw_choice(panel, model.params[path.name])
    for panel in panels[:-1]:
        panel.set_xlabel("")
        panel.tick_params(which="both", labelbottom=False)
    figure.align_ylabels()
    return figure


def _path_panel(panel: Axes, path: CoefPath, chosen: float | None, sweep: "Sweep | None") -> dict[int, str]:
    """Return the colours of the lines that are named."""
    lines, label = _comparable(path.coef, path.coef_std)
    if lines.ndim == 3:
        lines, label = np.linalg.norm(lines, axis=2), f"{label},\nas a norm over classes"
    notable = np.abs(lines).max(axis=0) + np.abs(lines[path.lambdas == chosen]).sum(axis=0)
    # The lines run toward the end at which they are farthest apart, where there is room for their names.
    descending = bool(np.linalg.norm(lines[-1]) >= np.linalg.norm(lines[0]))
    order = slice(None, None, 1 if descending else -1)
    colours = draw_paths(panel, path.lambdas[order], lines[order], notable)
    if sweep:
        draw_bands(panel, sweep.resampled, sweep.ranges, colours)
    draw_axis(panel, path.name, path.lambdas, descending=descending)
    panel.set_ylabel(label)
    name_line_ends(panel, [(lines[order][-1, at], path.encoding.feature_names[at], hue) for at, hue in colours.items()])
    return colours


def _tuning_panel(panel: Axes, cv: CrossValidation, stack: StackReport | None) -> None:
    draw_tuning(panel, cv, stack)
    draw_axis(panel, cv.name, cv.lambdas, descending=cv.name == "lambda")
    draw_choice(panel, cv.chosen)


def _coefficient_panel(panel: Axes, model: Model) -> None:
    (values, label), shown = _comparable(model.coef[None], model.coef_std[None]), _leading(model)
    draw_bars(panel, values.ravel()[shown])
    name_rows(panel, model.coef_names, shown)
    panel.set_xlabel(label)


def _leading(model: Model) -> Indices:
    """Return the places, in the flat `coef`, of the largest coefficients that are not 0."""
    values = _comparable(model.coef[None], model.coef_std[None])[0].ravel()
    return np.argsort(-np.abs(values), kind="stable")[: min(int(np.count_nonzero(values)), MOST_ROWS)]


def _comparable(coef: Floats, coef_std: Floats) -> tuple[Floats, str]:
    """Return fits, of points × features, in units in which features can be compared, and what to call them."""
    if coef.ndim == 2 and coef.min() >= 0 and np.abs(coef.sum(axis=1) - 1).max() <= SUMS_TO_ONE:
        return coef, "weight"
    return coef_std, "coefficient" if np.array_equal(coef, coef_std) else "standardized coefficient"


def _resamples(fitted: int, asked: int) -> str:
    return counted(asked, "resample") if fitted == asked else f"the {fitted:,} of {asked:,} resamples fitted"


def _title(model: Model) -> str:
    heading = f"Model of {printable(model.training.response)}: {listed(model.training.terms)}"
    return f"{heading}\n{spelled(model.params, digits=4)}".strip()
