"""Hand a problem to a tool that runs in a process of its own, and take its answers.

A problem's arrays travel as raw float64 files, which R reads with no package, and its other fields as `name=value`
arguments. The worker loads them and prints its tool's version. It then answers each request with one line:

    fit TOLERANCE   fit once, at the default tolerance if this is 0, and print the seconds
    rehearse        run the worker once more, to load and fit the small problem in the folder's `rehearsal`
    save            write the last fit's λs, coefficients, intercepts and count of λs solved
    tidy            drop the last fit, and give free memory back to the system
"""

import os
import re
import signal
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse


class ToolFailed(Exception):
    pass


class CutOff(Exception):
    pass


@contextmanager
def saved(problem, rehearsal=None):
    """A temporary folder that holds the problem's arrays, and those of a small one like it."""
    with tempfile.TemporaryDirectory() as folder:
        write(problem, Path(folder))
        if rehearsal:
            write(rehearsal, Path(folder, "rehearsal"))
        yield Path(folder)


def write(problem, folder):
    X = problem.X
    arrays = {name: value for name, value in vars(problem).items() if isinstance(value, np.ndarray) and name != "X"}
    arrays |= {"x": X.data, "indices": X.indices, "indptr": X.indptr} if sparse.issparse(X) else {"x": X.T}
    folder.mkdir(exist_ok=True)
    for name, values in (arrays | {"shape": X.shape}).items():
        np.asarray(values, dtype=float).tofile(folder / f"{name}.in")
    if problem.task == "command":
        pl.DataFrame(X, orient="row").with_columns(y=problem.y).write_csv(folder / "data.csv")


@contextmanager
def started(command, problem, folder, setting, variables):
    fields = vars(problem) | {"threads": setting.threads, "method": setting.method}
    words = [f"{name}={value}" for name, value in fields.items() if isinstance(value, str)]
    numbers = [f"{name}={value:g}" for name, value in fields.items() if isinstance(value, int | float)]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            [*command, folder, *words, *numbers],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=environment(setting) | variables,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield Worker(process, log, folder)
        finally:
            if process.poll() is None:
                kill(process)


class Worker:
    def __init__(self, process, log, folder):
        self.process, self.log, self.folder = process, log, folder
        self.version = self.reply()

    def fit(self, limit, tolerance=0):
        return float(self.ask_within(limit, f"fit {tolerance}"))

    def rehearse(self, limit):
        self.ask_within(limit, "rehearse")

    def ask_within(self, limit, request):
        alarm = threading.Timer(limit, kill, [self.process])
        alarm.start()
        try:
            return self.ask(request)
        except ToolFailed:
            # The pipe closes a moment before the alarm's thread ends.
            if self.process.returncode == -signal.SIGKILL and alarm.finished.wait(1):
                raise CutOff from None
            raise
        finally:
            alarm.cancel()

    def weighed_fit(self, limit, tolerance):
        """One fit's seconds, and the bytes that it adds to the process at its peak: None where Linux cannot say."""
        self.ask("tidy")
        try:
            # This code resets the peak to what the process holds now.
            Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")
        except OSError:
            return self.fit(limit, tolerance), None
        before = self.peak()
        return self.fit(limit, tolerance), max(self.peak() - before, 0)

    def peak(self):
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1])

    def answer(self, problem):
        """The last fit's λs, coefficients and intercepts, and the number of λs that the tool solved."""
        self.ask("save")
        lambdas, coef, intercept, solved = (
            np.fromfile(self.folder / name) for name in ("lambdas", "coef", "intercept", "solved")
        )
        classes = [-1] if problem.family == "multinomial" else []
        coef = coef.reshape(len(lambdas), problem.X.shape[1], *classes)
        return (lambdas, coef, intercept.reshape(len(lambdas), *classes)), int(solved[0])

    def messages(self):
        self.log.seek(0)
        return self.log.read()

    def ask(self, request):
        print(request, file=self.process.stdin, flush=True)
        return self.reply()

    def reply(self):
        if line := self.process.stdout.readline():
            return line.strip()
        status = self.process.wait()
        lines = self.messages().strip().splitlines()
        raise ToolFailed(lines[-1].strip() if lines and status > 0 else f"exit status {status}")


def environment(setting):
    # These two pin OpenBLAS to a CPU type, which can switch its widest vector instructions off.
    inherited = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    return inherited | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(setting.threads))


def kill(process):
    # The whole group, because R forks to run folds in parallel.
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
