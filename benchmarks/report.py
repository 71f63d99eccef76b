"""Format measurements as Markdown."""

import platform
import re
from pathlib import Path

import numpy as np
from layout import bold, table_line
from tools import CORES

COMPARISON_TITLES = ["row", "n × p", "tool", "time", "ratio", "off by", "objective", "memory", "setting"]
COST_TITLES = ["row", "n × p", "measured", "ceiling", "detail"]
# Objectives that differ by more than this share call the ratio into doubt.
SAME_OBJECTIVE = 0.01
LEGEND = (
    "Time: the best run, in the tool's fastest setting. Ratio: the peer's time over pensolve's. Off by: the worst"
    " optimality violation as a share of λα; for a stack, the duality gap as a share of the objective. Objective: the"
    " peer's against pensolve's, at the λ where they differ most. Memory: the peak over the loaded data."
    " On a dense path, scikit-learn, skglm, and adelie with a Gram matrix fit no intercept, and get centred data."
    " Times include forming a Gram matrix and compiling a CVXPY problem."
)


def comparison_lines(name, record):
    absent = {tool: outcome.status for tool, outcome in record["outcomes"].items() if outcome.seconds is None}
    without = "".join(f" **without {tool} ({status})**" for tool, status in absent.items())
    ratios = dict.fromkeys(absent, "**none**") | {
        ratio["peer"]: ratio_cell(ratio) + without for ratio in record["ratios"]
    }
    leading = [name, shape(record["shape"])]
    for tool, outcome in record["outcomes"].items():
        shortfall = f" **only {outcome.solved} λs**" if 0 < outcome.solved < record["lambdas"] else ""
        gap = record["objective_gaps"].get(tool)
        yield table_line(
            [
                *leading,
                tool,
                time_cell(outcome) + shortfall,
                ratios.get(tool, ""),
                "" if outcome.violation is None else percent(outcome.violation),
                "" if gap is None else bold(percent(gap, sign=True), not abs(gap) <= SAME_OBJECTIVE),
                "" if outcome.memory is None else megabytes(outcome.memory),
                str(outcome.setting or ""),
            ]
        )
        leading = ["", ""]


def cost_lines(name, record):
    if "reason" in record:
        return [table_line([name, "", record["reason"], "", ""])]
    value, ceiling = (rounded(record[key], 3) + record["unit"] for key in ("value", "ceiling"))
    cells = [bold(value, record["value"] > record["ceiling"]), ceiling, record["detail"]]
    return [table_line([name, shape(record["shape"]), *cells])]


def time_cell(outcome):
    if outcome.seconds is None:
        return f"{outcome.status}: {outcome.reason}"
    return f"{'over ' * (outcome.status == 'cut off')}{rounded(outcome.seconds, 3)} s"


def ratio_cell(ratio):
    text = f"{'over ' * ratio['at_least']}{rounded(ratio['ratio'], 3)}×"
    if ratio["target"] is None:
        return text
    return f"{bold(text, ratio['ratio'] < ratio['target'])} (target {rounded(ratio['target'], 3)})"


def rounded(number, digits, sign=False):
    return np.format_float_positional(number, digits, fractional=False, trim="-", sign=sign)


def percent(share, sign=False):
    return "<0.0001%" if abs(share) < 1e-6 else f"{rounded(100 * share, 2, sign)}%"


def megabytes(size):
    return f"{size / 1e6:,.1f} MB"


def shape(sizes):
    return "{:,} × {:,}".format(*sizes)


def machine():
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    return f"{model[1] if model else platform.machine()}, {CORES} cores, {platform.system()}"


def footer(records, seed, scale):
    versions = {outcome.version for record in records for outcome in record.get("outcomes", {}).values()} - {""}
    software = ", ".join([f"Python {platform.python_version()}", f"NumPy {np.__version__}", *sorted(versions)])
    legend = f"{LEGEND} " if versions else ""
    return f"\n{legend}Bold marks a miss.\n\nSeed {seed}, scale {scale:g}. {machine()}; {software}."
