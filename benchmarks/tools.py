"""The tools that are timed: where each is found, and the settings among which its fastest is taken."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from scipy import sparse

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
WORKERS = Path(__file__).parent / "workers"
OURS = "pensolve"
# With fewer entries in X than this, overheads decide which setting wins.
LARGE = 500_000


@dataclass(frozen=True)
class Setting:
    threads: int = 1
    method: str = ""
    # 0 leaves the tool's default.
    tolerance: float = 0

    def __str__(self):
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return ", ".join(filter(None, [threads, self.method, self.tolerance and f"tolerance {self.tolerance:.0e}"]))


@dataclass(frozen=True)
class Tool:
    package: str
    settings: Callable
    # Its interpreter, within install_peers.sh's folder. Without one, it runs beside pensolve.
    interpreter: str = ""
    # What it compiles depends on the data, so its discarded first fit is of the problem itself, and not of a small one.
    compiles: bool = False
    # Its default tolerance, and the power of the optimality violation that this bounds.
    tolerance: float = 0
    tolerance_power: int = 1
    # The fields in which its problem differs from the other tools'.
    changes: dict = field(default_factory=dict)

    def command(self, peers):
        worker = next(WORKERS.glob(f"time_{self.package}.*"))
        return [peers / self.interpreter if self.interpreter else Path(sys.executable), worker]


def is_large(problem):
    return problem.X.size >= LARGE


def favours_gram(problem):
    rows, columns = problem.X.shape
    return rows >= 10 * columns and gram_choices(problem)[0] == "Gram"


def gram_choices(problem):
    rows, columns = problem.X.shape
    if problem.family != "gaussian" or rows <= columns or sparse.issparse(problem.X) or problem.task == "predict":
        return [""]
    return ["Gram"] if is_large(problem) and rows >= 10 * columns else ["Gram", ""]


def combinations(methods, counts):
    return [Setting(threads, method) for method in methods for threads in dict.fromkeys(counts)]


def fixed(*methods):
    return lambda problem: combinations(methods or [""], [CORES])


def thread_counts(problem):
    if problem.task in ("cv", "stability"):
        return [CORES] if is_large(problem) else [1, CORES]
    return [CORES, 1] if problem.X.size >= LARGE / 10 else [1]


def threaded_settings(problem):
    return combinations(gram_choices(problem), thread_counts(problem))


def plain_settings(problem):
    return combinations([""], thread_counts(problem))


def glmnet_settings(problem):
    methods = ["", "modified Newton"] if problem.family == "binomial" else gram_choices(problem)
    # glmnet's only parallelism is over folds.
    return combinations(methods, thread_counts(problem) if problem.task == "cv" else [1])


def skglm_settings(problem):
    # Its Gram solver forms the matrix again at each λ, so the other one may win on any shape.
    return combinations(["", "Gram"] if favours_gram(problem) else [""], [CORES])


TOOLS = {
    OURS: Tool(OURS, fixed(), compiles=True),
    "our lasso": Tool(OURS, fixed(), compiles=True, changes={"penalty": "elastic_net"}),
    "glmnet": Tool("glmnet", glmnet_settings, "r/bin/Rscript", tolerance=1e-7, tolerance_power=2),
    "adelie": Tool("adelie", threaded_settings, "adelie/bin/python", tolerance=1e-7, tolerance_power=2),
    "scikit-learn": Tool("sklearn", threaded_settings, tolerance=1e-4),
    "skglm": Tool("skglm", skglm_settings, "skglm/bin/python", compiles=True),
    "glum": Tool("glum", plain_settings, "glum/bin/python"),
    "spls": Tool("spls", plain_settings, "spls/bin/Rscript"),
    "CVXPY": Tool("cvxpy", fixed()),
    "tuned CVXPY": Tool("cvxpy", fixed("Clarabel", "OSQP")),
    "OSQP": Tool("osqp", fixed()),
    "DAQP": Tool("daqp", plain_settings, "daqp/bin/python"),
}
