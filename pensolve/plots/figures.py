"""Which panels each result gets."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pensolve.language.names import greek, spelled
from pensolve.plots.bars import MOST_ROWS, draw_bars, draw_ranges, draw_rates, name_rows, rows_height
from pensolve.plots.canvas import MUTED, SMALL, new_figure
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
from pensolve.results.model import Model
from pensolve.text import counted, listed, printable
from pensolve_backends.arrays import Floats

if TYPE_CHECKING:  # these import the solvers, which a loaded model does without
    from pensolve.resampling.result import Stability
    from pensolve.resampling.sweep import Sweep

PATH_INCHES, SPREAD_INCHES, TUNING_INCHES = 3.4, 1.4, 2.0
# Looser than any certified simplex, and tighter than coefficients come by chance.
SUMS_TO_ONE = 1e-8


def path_figure(path: CoefPath) -> Figure:
    figure, (panel,) = new_figure(
        f"Path along {greek(path.name)}\n{spelled(path.params, digits=4)}".strip(), [PATH_INCHES]
    )
    _path_panel(panel, path, None, None)
    return figure


def model_figure(model: Model) -> Figure:
    if model.path:
        return _along_path(model, model.path, model.cv, None)
    values, label = _comparable(model.coef[None], model.coef_std[None])
    order = np.argsort(-np.abs(values.ravel()), kind="stable")[: min(np.count_nonzero(values), MOST_ROWS)]
    figure, panels = new_figure(_title(model), [rows_height(len(order))] + [TUNING_INCHES] * bool(model.cv))
    draw_bars(panels[0], values.ravel()[order])
    name_rows(panels[0], model.coef_names, order)
    panels[0].set_xlabel(label)
    if model.cv:
        draw_tuning(panels[1], model.cv, model.stack)
        draw_axis(panels[1], model.cv.name, model.cv.lambdas, descending=model.cv.name == "lambda")
        draw_choice(panels[1], model.cv.chosen)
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
