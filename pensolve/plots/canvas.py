"""Figures that owe nothing to pyplot, in one style."""

import io
import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pensolve.text import printable

WIDTH_INCHES = 7.5
TITLE_CHARACTERS, NAME_CHARACTERS = 90, 32
INK, MUTED, FAINT = "#222222", "#707070", "#cccccc"
# Okabe and Ito's colours, which colour-blind readers can tell apart, with darker ones in place of their yellow.
COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#8c6d31", "#882255", "#999933"
SMALL = 9
# For any text that holds a user's name, in which $x$ is not a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


class Picture(Figure):
    def _repr_png_(self) -> bytes:
        """Let a notebook show the figure, which it otherwise does only once pyplot has been used."""
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


def new_figure(title: str, heights: list[float], widths: tuple[float, ...] = (1,)) -> tuple[Figure, list[Axes]]:
    """Return a figure and its panels, row by row. `heights` are in inches."""
    lines = [textwrap.shorten(printable(line), TITLE_CHARACTERS, placeholder=" …") for line in title.split("\n", 1)]
    figure = Picture(figsize=(WIDTH_INCHES, sum(heights) + (1 if title else 0.5)), layout="constrained")
    if title:
        figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize=11, color=INK, **LITERAL)
    figure.subplots(len(heights), len(widths), height_ratios=heights, width_ratios=widths)
    return figure, list(map(styled, figure.axes))


def styled(panel: Axes) -> Axes:
    panel.spines[["top", "right"]].set_visible(False)
    panel.spines[["left", "bottom"]].set_color(MUTED)
    panel.tick_params(which="both", color=MUTED, labelsize=SMALL)
    return panel


def one_panel(title: str, height: float, ax: Axes | None) -> tuple[Figure, Axes]:
    """Return the user's panel and its whole figure, or else a new one."""
    if ax is None:
        figure, (panel,) = new_figure(title, [height])
        return figure, panel
    return ax.figure.figure, styled(ax)  # the panel's own figure may be a subfigure


def shortened(name: str) -> str:
    """Cut out the middle of a long name, since names in a family differ at one end or the other."""
    name, half = printable(name), NAME_CHARACTERS // 2
    return name if len(name) <= NAME_CHARACTERS else f"{name[: half - 1]}…{name[-half:]}"
