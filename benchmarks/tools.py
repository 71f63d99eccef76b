"""The tools that are timed: where each is found, and the settings among which its fastest is taken."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from scipy import sparse

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
WORKERS = Path(__file__).parent / "workers"
GLMS = ("gaussian", "binomial", "poisson")


@dataclass(frozen=True)
class Setting:
    threads: int = 1
    method: str = ""

    def __str__(self):
        return f"{self.threads} thread{'s' * (self.threads > 1)}{self.method and ', '}{self.method}"


@dataclass(frozen=True)
class Tool:
    interpreter: Path
    worker: Path
    installed: bool
    settings: Callable
    families: tuple


def gram_choices(problem):
    rows, columns = problem.X.shape
    return ["Gram", ""] if problem.family == "gaussian" and rows > columns and not sparse.issparse(problem.X) else [""]


def default_settings(problem, cv):
    return [Setting(CORES)]


def glmnet_settings(problem, cv):
    # glmnet's only parallelism is over folds.
    counts = dict.fromkeys([CORES, 1]) if cv else [1]
    methods = ["", "modified Newton"] if problem.family == "binomial" else gram_choices(problem)
    return [Setting(threads, method) for method in methods for threads in counts]


def threaded_settings(problem, cv):
    return [Setting(threads, method) for method in gram_choices(problem) for threads in dict.fromkeys([CORES, 1])]


def find_tools(peers, cv):
    def beside_pensolve(package):
        return Path(sys.executable), WORKERS / f"time_{package}.py", bool(find_spec(package))

    def among_peers(interpreter, worker):
        return peers / interpreter, WORKERS / worker, (peers / interpreter).exists()

    tools = {
        "pensolve": Tool(*beside_pensolve("pensolve"), default_settings, (*GLMS, "stack")),
        "glmnet": Tool(*among_peers("r/bin/Rscript", "time_glmnet.R"), glmnet_settings, GLMS),
        "adelie": Tool(*among_peers("adelie/bin/python", "time_adelie.py"), threaded_settings, GLMS),
        "scikit-learn": Tool(*beside_pensolve("sklearn"), threaded_settings, ("gaussian",)),
        "CVXPY": Tool(*beside_pensolve("cvxpy"), default_settings, ("stack",)),
        "DAQP": Tool(*among_peers("daqp/bin/python", "time_daqp.py"), threaded_settings, ("stack",)),
    }
    if cv:
        # adelie's cv_grpnet takes neither given folds nor a given λ grid.
        del tools["adelie"]
    return tools
