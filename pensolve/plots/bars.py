"""Panels with a row for each coefficient."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from pensolve.plots.canvas import COLOURS, FAINT, INK, LITERAL, MUTED, SMALL, shortened
from pensolve_backends.arrays import Floats, Indices

MOST_ROWS = 25


def rows_height(count: int) -> float:
    """Return the inches that so many rows take."""
    return 0.4 + 0.22 * max(count, 3)


def name_rows(panel: Axes, names: Sequence[str], shown: Indices) -> None:
    panel.set_yticks(range(len(shown)), [shortened(names[at]) for at in shown], **LITERAL)
    _lay_out_rows(panel, len(shown))
    panel.axvline(0, color=MUTED, linewidth=0.8, zorder=1)
    if len(shown) < len(names):
        note = f"{len(shown)} of {len(names):,} shown" if shown.size else "every coefficient is 0"
        panel.set_title(note, loc="right", fontsize=SMALL, color=MUTED)


def draw_bars(panel: Axes, values: Floats) -> None:
    panel.barh(range(len(values)), values, height=0.65, color=[COLOURS[int(value < 0)] for value in values])


def draw_ranges(panel: Axes, estimates: Floats, lower: Floats, upper: Floats) -> None:
    rows = np.arange(len(estimates))
    panel.hlines(rows, lower, upper, color=COLOURS[0], alpha=0.45, linewidth=6)
    panel.plot(estimates, rows, "o", color=INK, markersize=4)


def draw_rates(panel: Axes, rates: Floats) -> None:
    panel.barh(range(len(rates)), rates, height=0.65, color=FAINT)
    panel.set(xlim=(0, 1), xticks=[0, 0.5, 1], yticks=[], xlabel="selected")
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    _lay_out_rows(panel, len(rates))


def _lay_out_rows(panel: Axes, count: int) -> None:
    panel.set_ylim(max(count, 1) - 0.4, -0.6)
    panel.spines["left"].set_visible(False)
    panel.tick_params(axis="y", length=0)
