"""Measure pensolve, beside its peers or against its own ceilings, and print a Markdown table.

The exit status is 1 if pensolve fails, is cut off or misses its promised accuracy. A missed target leaves it 0.
"""

import argparse
import sys
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import comparisons
import costs
import report
import results
from layout import header
from threadpoolctl import threadpool_limits
from timing import Rules
from tools import TOOLS


@dataclass(frozen=True)
class Part:
    about: str
    rows: dict
    limit: float
    budget: float = 1.5


PARTS = {
    "paths": Part("a path of 100 λs, with the peers at their defaults", comparisons.PATHS, limit=4),
    "cv": Part("10-fold cross-validation over 100 λs", comparisons.CV, limit=15),
    "accuracy": Part("the paths, with each peer tightened to about our accuracy", comparisons.AT_OUR_ACCURACY, 4, 1),
    "penalties": Part("a defined penalty, the group lasso and MCP", comparisons.PENALTIES, limit=15),
    "widen": Part("other inputs, models and ways in, each small and large", comparisons.WIDEN, limit=6, budget=0.5),
    "backends": Part("the OSQP and CVXPY backends, beside the problem written by hand", comparisons.BACKENDS, 8, 0.5),
    "growth": Part("the time at ten times the size, as a multiple", costs.GROWTH, limit=20),
    "memory": Part("extra peak memory, over one copy of X plus the coefficients", costs.MEMORY, limit=10, budget=0),
    "compile": Part("what the first fit takes more, with an empty cache", costs.COMPILE, limit=30),
    "contention": Part("the time while another process holds a core, as a multiple", costs.CONTENTION, limit=15),
}


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:12}{part.about}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "names", nargs="*", metavar="[PART] ROW", help="a part (paths by default), then rows or patterns like '*-small'"
    )
    add("--list", action="store_true", help="print the rows' names, and measure nothing")
    add("--tools", nargs="+", choices=TOOLS, metavar="TOOL", help=f"only these: {', '.join(TOOLS)}")
    add("--json", type=Path, metavar="FILE", help="add the rows to this file, which chart.py reads")
    add("--scale", type=float, default=1, help="multiply the rows and the columns by this")
    add("--seed", type=int, default=0, help="seed of the data and the folds")
    add("--repeats", type=int, default=3, help="runs, of which the best counts (%(default)s)")
    add("--budget", type=float, help="seconds after which a setting is not repeated (by part)")
    add("--limit", type=float, help="seconds after which one fit is cut off (by part)")
    add("--warm-up", type=float, default=40, help="further seconds for a first fit that compiles (%(default)s)")
    add("--peers", type=Path, default="~/.cache/pensolve-peers", help="install_peers.sh's folder (%(default)s)")
    arguments = parser.parse_intermixed_args()

    patterns = list(arguments.names)
    arguments.part = patterns.pop(0) if patterns and patterns[0] in PARTS else "paths"
    rows, arguments.rows = PARTS[arguments.part].rows, {}
    for pattern in patterns or ["*"]:
        found = {name: row for name, row in rows.items() if fnmatchcase(name, pattern)}
        if not found:
            parser.error(f"{pattern!r} is no part, and matches no row of {arguments.part}: {', '.join(rows)}")
        arguments.rows |= found
    if arguments.tools and not any(set(arguments.tools) & set(row.tools) for row in arguments.rows.values()):
        parser.error(f"these rows of {arguments.part} measure none of: {', '.join(arguments.tools)}")
    return arguments


def main():
    arguments = parse_arguments()
    if arguments.list:
        print(*arguments.rows, sep="\n")
        return
    part = PARTS[arguments.part]
    rules = Rules(
        arguments.peers.expanduser(),
        arguments.repeats,
        budget=part.budget if arguments.budget is None else arguments.budget,
        limit=arguments.limit or part.limit,
        warm_up=arguments.warm_up,
        match_accuracy=arguments.part == "accuracy",
    )
    conditions = {"machine": report.machine(), "seed": arguments.seed, "scale": arguments.scale}
    print(f"{arguments.part}: {part.about}\n\n{header(next(iter(part.rows.values())).titles)}", flush=True)
    records, faults = [], []
    for name, row in arguments.rows.items():
        records.append(row.measure(arguments.seed, arguments.scale, rules, arguments.tools))
        faults += [f"{name}: {fault}" for fault in records[-1].pop("faults", ())]
        print(*row.lines(name, records[-1]), sep="\n", flush=True)
        if arguments.json:
            results.add(arguments.json, arguments.part, name, records[-1] | conditions)
    print(report.footer(records, arguments.seed, arguments.scale))
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    # BLAS threads spin for a while after a product, and would take a core from the tool that is being timed.
    with threadpool_limits(1):
        main()
