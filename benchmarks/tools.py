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


@dataclass(frozen=True)
class Setting:
    threads: int = 1
    gram: bool = False

    def __str__(self):
        return f"{self.threads} thread{'s' * (self.threads > 1)}{', Gram' * self.gram}"


@dataclass(frozen=True)
class Tool:
    interpreter: Path
    worker: Path
    installed: bool
    settings: Callable


def gram_choices(problem):
    rows, columns = problem.X.shape
    return [True, False] if rows > columns and not sparse.issparse(problem.X) else [False]


def pensolve_settings(problem, cv):
    return [Setting(CORES)]


def glmnet_settings(problem, cv):
    # glmnet's only parallelism is over folds.
    counts = dict.fromkeys([CORES, 1]) if cv else [1]
    return [Setting(threads, gram) for gram in gram_choices(problem) for threads in counts]


def threaded_settings(problem, cv):
    return [Setting(threads, gram) for gram in gram_choices(problem) for threads in dict.fromkeys([CORES, 1])]


def find_tools(peers, cv):
    python, rscript, adelie_python = Path(sys.executable), peers / "r/bin/Rscript", peers / "adelie/bin/python"
    tools = {
        "pensolve": Tool(python, WORKERS / "time_pensolve.py", bool(find_spec("pensolve")), pensolve_settings),
        "glmnet": Tool(rscript, WORKERS / "time_glmnet.R", rscript.exists(), glmnet_settings),
        "adelie": Tool(adelie_python, WORKERS / "time_adelie.py", adelie_python.exists(), threaded_settings),
        "scikit-learn": Tool(python, WORKERS / "time_sklearn.py", bool(find_spec("sklearn")), threaded_settings),
    }
    if cv:
        # adelie's cv_grpnet takes neither given folds nor a given λ grid.
        del tools["adelie"]
    return tools
