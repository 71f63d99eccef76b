"""Time one tool on one problem, each of its settings in a fresh process.

A worker loads the problem and prints its tool's version. For each line that it then reads, it fits once and prints the
seconds. When its input ends, it saves the last fit. Arrays travel as raw float64 files, which R reads with no package.
"""

import os
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from optimality import worst_violation
from scipy import sparse
from tools import Setting

# The best of a few millisecond-long runs is mostly noise, while further runs of a slow fit add nothing.
LEAST_SECONDS, MOST_SECONDS = 0.5, 10
# A cold run is allowed this many times the best setting's time, and a little for lazy loading, before it is dropped.
HOPELESS_FACTOR, HOPELESS_MARGIN = 3, 1


@dataclass(frozen=True)
class Timing:
    seconds: float
    violation: float
    solved: int
    setting: Setting
    version: str


class ToolFailed(Exception):
    pass


class CutOff(Exception):
    def __init__(self, seconds):
        super().__init__(f"over {seconds:g} s")
        self.seconds = seconds


def save_problem(problem, folder):
    X = problem.X
    arrays = {"shape": X.shape, "y": problem.y, "grid": problem.lambdas, "alpha": problem.alpha, "folds": problem.folds}
    arrays |= {"x": X.data, "indices": X.indices, "indptr": X.indptr} if sparse.issparse(X) else {"x": X.T}
    for name, values in arrays.items():
        np.asarray(values, dtype=float).tofile(folder / name)
    (folder / "family").write_text(f"{problem.family}\n")


def time_tool(tool, problem, folder, *, cv, repeats, limit):
    """The fastest setting's Timing, or else the first setting's ToolFailed or CutOff."""
    timings, errors = [], []
    for setting in tool.settings(problem, cv):
        fit_limit = min([limit, *(HOPELESS_FACTOR * timing.seconds + HOPELESS_MARGIN for timing in timings)])
        try:
            version, seconds = run_worker(tool, setting, folder, cv, repeats, fit_limit)
        except (ToolFailed, CutOff) as error:
            errors.append(error)
            continue
        lambdas, coef, intercept, solved = (
            np.fromfile(folder / name) for name in ("lambdas", "coef", "intercept", "solved")
        )
        violation = worst_violation(problem, lambdas, coef.reshape(len(lambdas), -1), intercept)
        timings.append(Timing(seconds, violation, int(solved[0]), setting, version))
    return min(timings, key=lambda timing: timing.seconds) if timings else errors[0]


def run_worker(tool, setting, folder, cv, repeats, limit):
    """The tool's version and its best time after a first, discarded fit."""
    command = [tool.interpreter, tool.worker, folder, str(int(cv)), str(setting.threads), setting.method]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=environment(setting),
            start_new_session=True,
        ) as worker,
    ):
        try:
            version = reply(worker, log)
            time_fit(worker, log, limit)
            times = [time_fit(worker, log, limit)]
            while sum(times) < (MOST_SECONDS if len(times) < repeats else LEAST_SECONDS):
                times.append(time_fit(worker, log, limit))
            worker.stdin.close()
            if worker.wait():
                raise failure(worker, log)
        finally:
            if worker.poll() is None:
                kill(worker)
    return version, min(times)


def environment(setting):
    # These two pin OpenBLAS to a CPU type, which can switch its widest vector instructions off.
    inherited = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    return inherited | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(setting.threads))


def time_fit(worker, log, limit):
    alarm = threading.Timer(limit, kill, [worker])
    alarm.start()
    try:
        print(file=worker.stdin, flush=True)
        return float(reply(worker, log))
    except ToolFailed:
        # The pipe closes a moment before the alarm's thread ends.
        if worker.returncode == -signal.SIGKILL and alarm.finished.wait(1):
            raise CutOff(limit) from None
        raise
    finally:
        alarm.cancel()


def reply(worker, log):
    if line := worker.stdout.readline():
        return line.strip()
    raise failure(worker, log)


def failure(worker, log):
    status = worker.wait()
    log.seek(0)
    lines = log.read().strip().splitlines()
    return ToolFailed(lines[-1].strip() if lines and status > 0 else f"exit status {status}")


def kill(worker):
    # The whole group, because R forks to run folds in parallel.
    with suppress(ProcessLookupError):
        os.killpg(worker.pid, signal.SIGKILL)
