"""Format timings as Markdown."""

import platform
import re
from pathlib import Path

import numpy as np
from timing import MOST_SECONDS, Timing, ToolFailed
from tools import CORES
from workloads import FOLDS, PATH_LENGTH

CENTRING = "Every tool fits an intercept, except that scikit-learn, and adelie with a Gram matrix, get centred data."


def table_line(cells):
    return f"| {' | '.join(cells)} |"


def header(names):
    titles = ["workload", "n × p", *names, "fastest peer / pensolve"]
    return f"{table_line(titles)}\n{table_line(['---'] * len(titles))}"


def row(workload, shape, outcomes):
    return table_line([workload, "{:,} × {:,}".format(*shape), *map(cell, outcomes.values()), ratio(outcomes)])


def rounded(number, digits):
    return np.format_float_positional(number, digits, fractional=False, trim="-")


def cell(outcome):
    match outcome:
        case Timing(seconds, violation, solved, setting):
            share = "<0.0001%" if violation < 1e-6 else f"{rounded(100 * violation, 2)}%"
            shortfall = f" **only {solved} λs**" if solved < PATH_LENGTH else ""
            return f"{rounded(seconds, 3)} s ({share}; {setting}){shortfall}"
        case TimeoutError():
            return f"cut off: {outcome}"
        case ToolFailed():
            return f"failed: {outcome}".replace("|", r"\|")
        case None:
            return "skipped: not installed"


def ratio(outcomes):
    seconds = {name: outcome.seconds for name, outcome in outcomes.items() if isinstance(outcome, Timing)}
    ours = seconds.pop("pensolve", None)
    if ours is None or not seconds:
        return "–"
    fastest = min(seconds, key=seconds.get)
    return f"{seconds[fastest] / ours:.2f}× ({fastest})"


def processor():
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    return model[1] if model else platform.machine()


def footer(versions, *, cv, seed, repeats):
    task = f"{FOLDS}-fold cross-validation over" if cv else "a path of"
    software = ", ".join([f"Python {platform.python_version()}", f"NumPy {np.__version__}", *versions])
    return (
        f"\nTime for {task} {PATH_LENGTH} λs, seed {seed}: the best of at least {repeats} warm runs"
        f" (fewer once they total {MOST_SECONDS} s). In brackets: the worst optimality violation"
        f" {'at the chosen λ' if cv else 'on the path'} as a share of λα, and the tool's fastest setting."
        + (" Every tool fits an intercept." if cv else f" {CENTRING}")
        + f"\n\n{processor()}, {CORES} cores, {platform.system()}; {software}."
    )
