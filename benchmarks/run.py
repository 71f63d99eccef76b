"""Time pensolve beside glmnet, adelie and scikit-learn, and print a Markdown table."""

import argparse
import tempfile
from pathlib import Path

import report
from timing import Timing, save_problem, time_tool
from tools import find_tools
from workloads import WORKLOADS


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), metavar="WORKLOAD", help="what to solve")
    parser.add_argument("--cv", action="store_true", help="time cross-validation instead of one path")
    parser.add_argument("--tools", nargs="+", metavar="TOOL", help="only these: pensolve, glmnet, adelie, scikit-learn")
    parser.add_argument("--seed", type=int, default=0, help="seed of the data and the folds")
    parser.add_argument("--repeats", type=int, default=5, help="warm runs, of which the best counts")
    parser.add_argument("--limit", type=float, default=60, help="seconds after which one fit is cut off")
    parser.add_argument("--peers", type=Path, default="~/.cache/pensolve-peers", help="install_peers.sh's folder")
    arguments = parser.parse_args()

    tools = find_tools(arguments.peers.expanduser(), arguments.cv)
    names = arguments.tools or tools
    for asked, known in (arguments.workloads, WORKLOADS), (names, tools):
        if unknown := [name for name in asked if name not in known]:
            parser.error(f"{unknown[0]!r} is not one of {', '.join(known)}")
    arguments.tools = {name: tools[name] for name in names}
    return arguments


def time_tools(problem, arguments):
    options = {"cv": arguments.cv, "repeats": arguments.repeats, "limit": arguments.limit}
    with tempfile.TemporaryDirectory() as folder:
        save_problem(problem, Path(folder))
        return {
            name: time_tool(tool, problem, Path(folder), **options) if tool.installed else None
            for name, tool in arguments.tools.items()
        }


def main():
    arguments = parse_arguments()
    versions = {}
    print(report.header(arguments.tools), flush=True)
    for workload in arguments.workloads:
        problem = WORKLOADS[workload].draw(arguments.seed)
        outcomes = time_tools(problem, arguments)
        print(report.row(workload, problem.X.shape, outcomes), flush=True)
        versions |= {name: outcome.version for name, outcome in outcomes.items() if isinstance(outcome, Timing)}
    print(report.footer(versions.values(), cv=arguments.cv, seed=arguments.seed, repeats=arguments.repeats))


if __name__ == "__main__":
    main()
