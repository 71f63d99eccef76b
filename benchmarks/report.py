"""Format timings as Markdown."""

import platform
import re
from pathlib import Path

import numpy as np
from timing import MOST_SECONDS, CutOff, Timing, ToolFailed
from tools import CORES
from workloads import FOLDS, PATH_LENGTH

CENTRING = "Every tool fits an intercept, except that scikit-learn, and adelie with a Gram matrix, get centred data."
STACKS = (
    "Stacks have no intercept, and their violation is the duality gap as a share of the objective, or the miss of a"
    " constraint if that is more. CVXPY's time includes compiling, and DAQP's includes forming the Gram matrix."
)


def table_line(cells):
    return f"| {' | '.join(cells)} |"


def header(names):
    titles = ["workload", "n × p", *names, "peer / pensolve"]
    return f"{table_line(titles)}\n{table_line(['---'] * len(titles))}"


def row(workload, problem, names, outcomes):
    cells = [cell(outcomes[name]) if name in outcomes else "–" for name in names]
    ratios = ratio(outcomes, every_peer=problem.family == "stack")
    return table_line([workload, "{:,} × {:,}".format(*problem.X.shape), *cells, ratios])


def rounded(number, digits):
    return np.format_float_positional(number, digits, fractional=False, trim="-")


def cell(outcome):
    match outcome:
        case Timing(seconds, violation, solved, setting):
            share = "<0.0001%" if violation < 1e-6 else f"{rounded(100 * violation, 2)}%"
            shortfall = f" **only {solved} λs**" if solved < PATH_LENGTH else ""
            return f"{rounded(seconds, 3)} s ({share}; {setting}){shortfall}"
        case CutOff():
            return f"cut off: {outcome}"
        case ToolFailed():
            return f"failed: {outcome}".replace("|", r"\|")
        case None:
            return "skipped: not installed"


def ratio(outcomes, every_peer):
    ours = outcomes.get("pensolve")
    peers = {name: peer for name, peer in outcomes.items() if peer is not ours and isinstance(peer, Timing | CutOff)}
    if not isinstance(ours, Timing) or not peers:
        return "–"
    shown = peers if every_peer else [min(peers, key=lambda name: peers[name].seconds)]
    return ", ".join(
        f"{'over ' * isinstance(peers[name], CutOff)}{peers[name].seconds / ours.seconds:,.2f}× ({name})"
        for name in shown
    )


def processor():
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    return model[1] if model else platform.machine()


def footer(versions, families, *, cv, seed, repeats):
    task = f"{FOLDS}-fold cross-validation over" if cv else "a path of"
    notes = [CENTRING if "gaussian" in families and not cv else "Every tool fits an intercept."]
    if "stack" in families:
        notes = [STACKS] if len(families) == 1 else [*notes, STACKS]
    software = ", ".join([f"Python {platform.python_version()}", f"NumPy {np.__version__}", *versions])
    return (
        f"\nTime for {task} {PATH_LENGTH} λs, seed {seed}: the best of at least {repeats} warm runs"
        f" (fewer once they total {MOST_SECONDS} s). In brackets: the worst optimality violation"
        f" {'at the chosen λ' if cv else 'on the path'} as a share of λα, and the tool's fastest setting."
        " The ratio is to the fastest peer, or to each peer of a stack."
        + "".join(f" {note}" for note in notes)
        + f"\n\n{processor()}, {CORES} cores, {platform.system()}; {software}."
    )
