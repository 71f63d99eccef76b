"""Rows that measure pensolve against a ceiling of its own: growth, memory, compile time and a busy core."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

import report
from comparisons import BACKENDS, CV, GLMS, PATHS, PENALTIES, WIDEN
from exchange import saved
from faults import faults_of
from scenarios import shaped
from scipy import sparse
from timing import time_tool
from tools import OURS, TOOLS
from workloads import WORKLOADS

# Small data keep the fit's own time, and its noise, out of the compile time.
COMPILE_SCALE = 0.02
# It ends by itself if the benchmark is killed.
SPIN = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): sum(range(100_000))"


class Unmeasured(Exception):
    pass


class Faulty(Exception):
    pass


@dataclass(frozen=True)
class Cost:
    """`find(seed, scale, rules)` returns the problem, the value that must stay under the ceiling, and some detail."""

    find: Callable
    ceiling: float
    unit: str = "×"

    def measure(self, seed, scale, rules, only):
        try:
            problem, value, detail = self.find(seed, scale, rules)
        except Unmeasured as error:
            return {"reason": str(error)}
        except Faulty as error:
            return {"reason": str(error), "faults": error.args}
        return {"shape": problem.X.shape, "value": value, "ceiling": self.ceiling, "unit": self.unit, "detail": detail}

    lines = staticmethod(report.cost_lines)
    titles = report.COST_TITLES
    tools = (OURS,)


def time_ours(problem, rules):
    with saved(problem) as folder:
        outcome = time_tool(TOOLS[OURS], problem, folder, rules)
    if fault := next(faults_of(problem, {OURS: outcome}), None):
        raise Faulty(fault)
    return outcome


def growth(workload, dimension, seed, scale, rules):
    grown = replace(workload, **{dimension: 10 * getattr(workload, dimension)})
    problems = workload.draw(seed, scale), grown.draw(seed, scale)
    before, after = (time_ours(problem, rules).seconds for problem in problems)
    return problems[1], after / before, f"{after:.3g} s, and {before:.3g} s at {report.shape(problems[0].X.shape)}"


def memory(make, seed, scale, rules):
    problem = make(seed, scale)
    extra, X = time_ours(problem, rules).memory, problem.X
    if extra is None:
        raise Unmeasured("skipped: this system does not report a peak")
    copy = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sparse.issparse(X) else X.nbytes
    copy /= 2 if problem.form == "float32" else 1
    result = len(problem.lambdas) * X.shape[1] * 8
    detail = "{} extra; X takes {}, and the coefficients {}".format(*map(report.megabytes, (extra, copy, result)))
    return problem, extra / (copy + result), detail


def compiling(make, seed, scale, rules):
    problem = make(seed, min(scale, COMPILE_SCALE))
    with tempfile.TemporaryDirectory() as cache:
        outcome = time_ours(problem, replace(rules, variables={"NUMBA_CACHE_DIR": cache}))
    notice = "says so" if "compil" in outcome.messages.lower() else "does not say so"
    return problem, outcome.warm_up_seconds - outcome.seconds, f"{notice}; later fits take {outcome.seconds:.3g} s"


def contention(make, seed, scale, rules):
    problem = make(seed, scale)
    # Medians, because the best run is the one that was disturbed least.
    idle = median(time_ours(problem, rules).times)
    with subprocess.Popen([sys.executable, "-c", SPIN, str(os.getpid())]) as spinner:
        try:
            busy = median(time_ours(problem, rules).times)
        finally:
            spinner.kill()
    return problem, busy / idle, f"{busy:.3g} s, and {idle:.3g} s when idle"


ROWS = PATHS | PENALTIES | WIDEN | BACKENDS | {f"cv-{name}": row for name, row in CV.items()}


def costs(find, names, *limits):
    return {name: Cost(partial(find, ROWS[name].make), *limits) for name in names}


GROWTH = {
    "rows": Cost(partial(growth, shaped(20_000, 200), "rows"), 12),
    "logit-rows": Cost(partial(growth, shaped(10_000, 100, family="binomial"), "rows"), 12),
    "sparse-columns": Cost(partial(growth, replace(WORKLOADS["sparse"], columns=20_000), "columns"), 12),
}
LARGE_GLMS = [name for name in GLMS if name not in ("small", "medium")]
MEMORY = costs(memory, [*LARGE_GLMS, "stack-large", "row-major-large", "float32-large", "dataframe-large"], 1)
KINDS = ["small", "wide", "sparse", "logit-tall", "stack-small", "group-tall", "mcp-tall"]
COMPILE = costs(compiling, [*KINDS, "multinomial-small", "cox-small", "fused-osqp-small"], 15, " s")
CONTENTION = costs(contention, ["small", *LARGE_GLMS, "stack-large", "cv-tall", "cv-wide"], 2.5)
