"""Draw the ratios that `run.py paths --json FILE` and `run.py cv --json FILE` saved."""

import argparse
from pathlib import Path

import results
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullLocator
from report import rounded
from workloads import WORKLOADS

PANELS = {"paths": "A path of 100 λs", "cv": "10-fold cross-validation"}
FASTER, SLOWER, INK, FAINT = "#3b7cb8", "#d9822b", "#222222", "#e4e4e4"
TARGET = {"marker": "|", "markersize": 15, "markeredgewidth": 2, "color": INK, "linestyle": ""}


def bars(rows):
    """For each row, the ratio that has a target, or else its first."""
    return {
        name: min(record["ratios"], key=lambda ratio: ratio["target"] is None)
        for name, record in rows.items()
        if record["ratios"]
    }


def draw_panel(axes, title, ratios, names):
    for name, bar in ratios.items():
        at, ratio = names.index(name), bar["ratio"]
        axes.barh(at, ratio - 1, left=1, height=0.55, color=FASTER if ratio >= 1 else SLOWER)
        if bar["target"]:
            axes.plot(bar["target"], at, **TARGET)
        label = f"{'over ' * bar['at_least']}{rounded(ratio, 2)}× {bar['peer']}"
        end = max(ratio, bar["target"] or 1, 1)
        axes.annotate(label, (end, at), xytext=(6, 0), textcoords="offset points", va="center", fontsize=9, color=INK)
    values = [1, *(value for bar in ratios.values() for value in (bar["ratio"], bar["target"]) if value)]
    low, high = min(values) / 1.3, max(values)
    # The right third is kept free for the labels.
    axes.set(xscale="log", xlim=(low, high * (high / low) ** 0.5), yticks=range(len(names)), yticklabels=names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.set_title(title, loc="left", fontweight="bold", fontsize=11)
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5) if high / low < 50 else (1,)), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.grid(axis="x", color=FAINT)
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def draw(panels, machines):
    names = [name for name in WORKLOADS if any(name in ratios for ratios in panels.values())]
    figure = Figure(figsize=(5.5 * len(panels), 1.6 + 0.33 * len(names)), layout="constrained")
    figure.get_layout_engine().set(wspace=0.06)
    for axes, part in zip(figure.subplots(1, len(panels), sharey=True, squeeze=False)[0], panels, strict=True):
        draw_panel(axes, PANELS[part], panels[part], names)
    keys = [Patch(color=FASTER), Patch(color=SLOWER), Line2D([], [], **TARGET)]
    labels = ["pensolve is faster", "pensolve is slower", "target"]
    figure.legend(keys, labels, loc="outside upper right", ncols=3, frameon=False)
    figure.supxlabel(f"The peer's time over pensolve's, with the peer at its default tolerance\n{machines}", fontsize=9)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).parent.parent / "docs" / "performance.png")
    arguments = parser.parse_args()
    saved = results.load(arguments.file)
    panels = {part: ratios for part in PANELS if (ratios := bars(saved.get(part, {})))}
    if not panels:
        parser.error(f"{arguments.file} holds no ratio of the parts {' or '.join(PANELS)}")
    machines = {record["machine"] for part in panels for record in saved[part].values()}
    draw(panels, "; ".join(sorted(machines))).savefig(arguments.output, dpi=130)


if __name__ == "__main__":
    main()
