"""Panels against a hyperparameter: the coefficients' paths, and the tuning curve."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.optimize import isotonic_regression

from pensolve.language.names import greek
from pensolve.plots.canvas import COLOURS, FAINT, INK, LITERAL, MUTED, SMALL, shortened
from pensolve.results.cross_validation import CrossValidation
from pensolve.results.model import StackReport
from pensolve.results.summary import METRICS, RULES
from pensolve_backends.arrays import Floats

# Values that span more than this ratio are drawn on a log scale.
WIDE_RATIO = 30
# The height of a line's name, as a share of the panel's.
NAME_HEIGHT = 0.055
# A reference level more than this many times the curve's own height away would flatten it, so is only named.
FARTHEST_LEVEL = 4
# More shaded bands than this blur into one.
MOST_BANDS = 3
# With so few points, a line is mostly interpolation, so the points are marked.
MOST_MARKED = 12
# More grey lines than this are drawn as pixels in SVG and PDF, to keep the file small.
MOST_VECTOR_LINES = 200
# A narrower panel has no room for legend entries side by side.
WIDE_INCHES = 5.5
PICK_STYLES = {"min": ("o", COLOURS[0]), "1se": ("D", COLOURS[1])}


def draw_axis(panel: Axes, name: str, values: Floats, *, descending: bool) -> None:
    positive = values[values > 0]
    if positive.size and values.min() >= 0 and positive.max() > WIDE_RATIO * positive.min():
        if values.all():
            panel.set_xscale("log")
        else:
            panel.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive.min())), linscale=0.5)
    elif np.all(values == values.round()):
        panel.locator_params(axis="x", integer=True)
    if np.ptp(values):
        panel.set_xlim(values.min(), values.max())
    panel.xaxis.set_inverted(descending)
    panel.set_xlabel(greek(name), **LITERAL)


def draw_choice(panel: Axes, value: float) -> None:
    panel.axvline(value, color=INK, linewidth=0.8, linestyle=(0, (4, 3)), clip_on=False)


def draw_paths(panel: Axes, values: Floats, lines: Floats, notable: Floats) -> dict[int, str]:
    """Draw values × features, with the most `notable` lines in colour and the rest in grey. Return the colours."""
    used = np.flatnonzero(lines.any(axis=0))
    ranked = used[np.lexsort((-np.abs(lines[-1, used]), -notable[used]))].tolist()
    # Colours go by position, so that panels that name the same features agree.
    named = ranked[: len(COLOURS)]
    colours = {feature: COLOURS[sorted(named).index(feature)] for feature in named}
    draw_lines(panel, values, lines, colours, marked=len(values) <= MOST_MARKED)
    if rest := len(ranked) - len(colours):
        panel.set_title(f"{rest:,} more in grey", loc="right", fontsize=SMALL, color=MUTED)
    return colours


def draw_bands(panel: Axes, values: Floats, ranges: Floats, colours: dict[int, str]) -> None:
    """Shade the leading lines' ranges, of two ends × values × features."""
    for feature, colour in list(colours.items())[:MOST_BANDS]:
        panel.fill_between(values, *ranges[..., feature], color=colour, alpha=0.15, linewidth=0)


def draw_lines(panel: Axes, values: Floats, lines: Floats, colours: dict[int, str], *, marked: bool) -> None:
    rest = [np.column_stack([values, lines[:, at]]) for at in np.flatnonzero(lines.any(axis=0)) if at not in colours]
    panel.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
    many = len(rest) > MOST_VECTOR_LINES
    panel.add_collection(LineCollection(rest, colors=FAINT, linewidths=0.7, zorder=1, rasterized=many))
    for feature, colour in colours.items():
        panel.plot(values, lines[:, feature], color=colour, linewidth=1.6, marker="o" * marked, ms=3.5)


def name_line_ends(panel: Axes, ends: Sequence[tuple[float, str, str]]) -> None:
    """Write each (height, name, colour) in the right margin, moved as little as keeps the names apart."""
    if not ends:
        return
    (bottom, top), ends = panel.get_ylim(), sorted(ends)
    heights, room = (np.array([end[0] for end in ends]) - bottom) / (top - bottom), NAME_HEIGHT * np.arange(len(ends))
    places = np.clip(isotonic_regression(heights - room).x, 0, 1 - room[-1]) + room
    for (height, name, colour), place in zip(ends, places, strict=True):
        leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.6, "relpos": (0, 0.5), "shrinkB": 1}
        style = {
            "color": colour,
            "fontsize": SMALL,
            "va": "center",
            "arrowprops": leader,
            "annotation_clip": False,
            **LITERAL,
        }
        panel.annotate(
            shortened(name), (1, height), (1.035, place), ("axes fraction", "data"), "axes fraction", **style
        )


def draw_tuning(panel: Axes, cv: CrossValidation, stack: StackReport | None) -> None:
    held_out = len(cv.scores) > 1
    marker = "o" * (len(cv.mean) <= MOST_MARKED)
    label = f"{'this stack' if stack else 'mean'} ± 1 se"
    (line,) = panel.plot(cv.lambdas, cv.mean, color=INK, linewidth=1.6, marker=marker, ms=3.5)
    panel.set_ylabel(f"held-out\n{METRICS[cv.metric]}" if held_out else METRICS[cv.metric])
    entries: dict[str, tuple[Artist, ...]] = {}
    if held_out:
        band = panel.fill_between(cv.lambdas, cv.mean - cv.se, cv.mean + cv.se, color=INK, alpha=0.1, linewidth=0)
        entries[label] = band, line
    if stack and held_out:
        bottom, top = panel.get_ylim()
        best = f"best single: {shortened(stack.best_candidate)}"
        for name, level, dashes in ("equal weights", stack.equal_weights, "-."), (best, stack.best_score, ":"):
            near = max(bottom - level, level - top) <= FARTHEST_LEVEL * (top - bottom)
            (drawn,) = panel.plot(cv.lambdas[[0, -1]], [level if near else np.nan] * 2, dashes, color=INK, linewidth=1)
            entries[name if near else f"{name} ({level:.4g}, off the scale)"] = (drawn,)
    for rule, value in cv.picks.items():
        shape, colour = PICK_STYLES[rule]
        size = 55 if rule == "min" else 25  # where both rules agree, the diamond sits inside the circle
        point = panel.scatter(value, cv.mean[cv.position(value)], size, colour, marker=shape, zorder=3, clip_on=False)
        entries[f"{RULES[rule]}: {greek(cv.name)} = {value:.3g}"] = (point,)
    legend = panel.legend(
        entries.values(),
        entries,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=1 if panel.bbox.width < WIDE_INCHES * panel.figure.dpi else 2 if stack else 3,
        frameon=False,
        fontsize=SMALL,
        borderaxespad=0,
        columnspacing=1.2,
        handletextpad=0.4,
    )
    for text in legend.get_texts():
        text.set(**LITERAL)
