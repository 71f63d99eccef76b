"""Time pensolve beside glmnet, adelie, scikit-learn, CVXPY and DAQP, and print a Markdown table."""

import argparse
import tempfile
from pathlib import Path

import report
from timing import Timing, save_problem, time_tool
from tools import find_tools
from workloads import WORKLOADS


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"only these: {', '.join(WORKLOADS)}")
    parser.add_argument("--cv", action="store_true", help="time cross-validation instead of one path")
    parser.add_argument("--tools", nargs="+", metavar="TOOL", help="only these, named as in the first line above")
    parser.add_argument("--seed", type=int, default=0, help="seed of the data and the folds")
    parser.add_argument("--repeats", type=int, default=5, help="warm runs, of which the best counts")
    parser.add_argument("--limit", type=float, default=60, help="seconds after which one fit is cut off")
    parser.add_argument("--peers", type=Path, default="~/.cache/pensolve-peers", help="install_peers.sh's folder")
    arguments = parser.parse_args()

    tools = find_tools(arguments.peers.expanduser(), arguments.cv)
    # Neither peer of the stacks has cross-validation.
    workloads = [name for name, workload in WORKLOADS.items() if not (arguments.cv and workload.family == "stack")]
    names = arguments.tools or tools
    arguments.workloads = arguments.workloads or workloads
    for asked, known in (arguments.workloads, workloads), (names, tools):
        if unknown := [name for name in asked if name not in known]:
            parser.error(f"{unknown[0]!r} is not one of {', '.join(known)}{' (with --cv)' * arguments.cv}")
    arguments.families = {WORKLOADS[name].family for name in arguments.workloads}
    arguments.tools = {name: tools[name] for name in names if arguments.families.intersection(tools[name].families)}
    return arguments


def time_tools(problem, arguments):
    options = {"cv": arguments.cv, "repeats": arguments.repeats, "limit": arguments.limit}
    with tempfile.TemporaryDirectory() as folder:
        save_problem(problem, Path(folder))
        return {
            name: time_tool(tool, problem, Path(folder), **options) if tool.installed else None
            for name, tool in arguments.tools.items()
            if problem.family in tool.families
        }


def main():
    arguments = parse_arguments()
    versions = {}
    print(report.header(arguments.tools), flush=True)
    for workload in arguments.workloads:
        problem = WORKLOADS[workload].draw(arguments.seed)
        outcomes = time_tools(problem, arguments)
        print(report.row(workload, problem, arguments.tools, outcomes), flush=True)
        versions |= {name: outcome.version for name, outcome in outcomes.items() if isinstance(outcome, Timing)}
    print(
        report.footer(
            versions.values(), arguments.families, cv=arguments.cv, seed=arguments.seed, repeats=arguments.repeats
        )
    )


if __name__ == "__main__":
    main()
