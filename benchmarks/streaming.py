"""Measure fits that stream from Parquet files: a cross-validated lasso, and logistic fits beside dask-glm.

    python benchmarks/streaming.py [--rows 20000000] [--logistic-rows 500000] [--scratch DIR] [--peers DIR]

The files take 400 bytes a row, and are deleted afterwards. Each step runs in a process of its own, so that its peak
memory is its own. The logistic fits need the dask extra, and install_peers.sh installs dask-glm.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from layout import bold, header, table_line
from meters import timed

FEATURES, ROWS_A_FILE = 50, 1_000_000
CORRELATION = 0.3
LASSO_CV = "penalty: lasso(λ)"
# dask-glm penalizes an intercept and has no other way to standardize, so neither side does either.
LOGISTIC = "loss: logistic; intercept: no; standardize: no; penalty: "
STRENGTH = 0.002
# pensolve's promise: the objective's excess, as a share of the null loss.
ACCURACY = 1e-7
# Each of dask-glm's solvers is tried at these tolerances, loosest first, until it is as accurate.
LADDERS = {
    "lasso": {"proximal_grad": [1e-7, 1e-9, 1e-14], "admm": [3e-3, 1e-4]},
    "ridge": {"lbfgs": [1e3, 1e2, 1e1, 1e0, 1e-2]},
}
ADMM_STEP = 0.05
# Every tool first runs on this many rows, so that loading its code does not count.
WARM_UP_ROWS = 2000


def write(folder, rows, loss):
    import polars as pl

    rng = np.random.default_rng(0)
    coef = np.where(np.arange(FEATURES) < 15, rng.normal(size=FEATURES) / 3, 0)
    Path(folder).mkdir()
    for start in range(0, rows, ROWS_A_FILE):
        X = rng.standard_normal((FEATURES, height := min(ROWS_A_FILE, rows - start)))
        X += np.sqrt(CORRELATION / (1 - CORRELATION)) * rng.standard_normal(height)
        y = coef @ X + rng.logistic(size=height)
        columns = {f"x{at}": column for at, column in enumerate(X)} | {"y": y if loss == "squared" else 1.0 * (y > 0)}
        pl.DataFrame(columns).write_parquet(Path(folder, f"{start:012}.parquet"))
    return {}


def read(folder):
    import polars as pl

    pl.read_parquet(min(Path(folder).iterdir()), n_rows=WARM_UP_ROWS)

    def work():
        for file in sorted(Path(folder).iterdir()):
            pl.read_parquet(file)

    return timed(work)


def fit(folder, spec, function="fit"):
    import polars as pl

    import pensolve
    from pensolve.streaming.local import LocalPartitions

    call, total, passes = getattr(pensolve, function), LocalPartitions.total, []
    call(spec, pensolve.scan(pl.scan_parquet(folder).head(WARM_UP_ROWS)))
    LocalPartitions.total = lambda self, *given, **named: passes.append(given[1]) or total(self, *given, **named)
    found = timed(lambda: call(spec, pensolve.scan(folder)).coef.tolist())
    return found | {"passes": len(passes) - passes.count("Counting")}


def in_dask(folder):
    """Return X and y in memory, which suits dask-glm best."""
    import dask
    import dask.dataframe as dd

    rows = dd.read_parquet(folder, split_row_groups=True).to_dask_array().persist().compute_chunk_sizes()
    return dask.persist(rows[:, :-1].map_blocks(np.ascontiguousarray), rows[:, -1])


def fit_in_dask(folder, spec):
    import pensolve

    X, y = in_dask(folder)
    pensolve.fit(spec, X[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
    return timed(lambda: pensolve.fit(spec, X, y).coef.tolist())


def peer(folder, penalty, solver, tolerance):
    """Its loss is a sum and not a mean, so its strength and ADMM's step are scaled to match."""
    from dask_glm import algorithms

    warnings.simplefilter("ignore")  # its first steps overflow
    X, y = in_dask(folder)
    options = {"regularizer": "l1" if penalty == "lasso" else "l2", "lamduh": STRENGTH * len(y), "max_iter": 10_000}
    admm = {"abstol": tolerance / 100, "reltol": tolerance, "rho": ADMM_STEP * X.chunksize[0]}
    options |= admm if solver == "admm" else {"tol": tolerance}
    solve = partial(getattr(algorithms, solver), normalize=False, **options)
    solve(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS], max_iter=2)
    return timed(lambda: np.asarray(solve(X, y)).tolist())


def objective(folder, penalty, coef):
    """As a share of the null loss."""
    import polars as pl
    from objective import null_loss, objectives
    from workloads import Problem

    rows = pl.read_parquet(folder).to_numpy()
    problem = Problem("binomial", rows[:, :-1], rows[:, -1], np.array([STRENGTH]), alpha=float(penalty == "lasso"))
    return objectives(problem, problem.lambdas, np.array([coef]), np.zeros(1))[0] / null_loss(problem)


def apart(step, *arguments, python=sys.executable, limit=None):
    """Run a step in a new process. Return nothing if it takes longer than the limit."""
    command = [python, __file__, "--step", json.dumps([step.__name__, *arguments])]
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=limit)
    except subprocess.TimeoutExpired:
        return None
    return json.loads(done.stdout.splitlines()[-1])


def show(name, found, last):
    cells = f"{found['seconds']:.1f}", f"{found['cpu']:.1f}", f"{found['peak'] / 1e9:.2f}"
    print(table_line([name, *cells, last]), flush=True)


def heading(title, last):
    print(f"\n{title}\n\n{header(['', 'seconds', 'CPU seconds', 'peak GB', last])}", flush=True)


def lasso_beside_reading(folder, rows, repeats):
    apart(write, folder, rows, "squared")
    runs = [(apart(read, folder), apart(fit, folder, LASSO_CV)) for _ in range(repeats)]
    reading, fitting = (min(found, key=lambda run: run["seconds"]) for found in zip(*runs, strict=True))
    heading(f"10-fold lasso, 100 λs, {rows:,} × {FEATURES} ({rows * FEATURES * 8 / 1e9:.1f} GB)", "against reading")
    show("Polars, reading each file", reading, "")
    ratios = (fitting[clock] / reading[clock] for clock in ("seconds", "cpu"))
    show("pensolve", fitting, "{:.2f}× (CPU {:.2f}×)".format(*ratios))


def logistic_beside_peer(folder, rows, python, limit):
    """Return whether each of pensolve's objectives is within its promise of the lowest that any fit reached."""
    apart(write, folder, rows, "logistic")
    heading(
        f"Logistic, {rows:,} × {FEATURES}, λ = {STRENGTH}, on a Dask Array in memory",
        "passes, or tolerance and excess objective",
    )
    excesses = []
    for penalty, solvers in LADDERS.items():
        spec, judge = f"{LOGISTIC}{penalty}({STRENGTH})", partial(apart, objective, folder, penalty)
        from_files, in_memory = apart(fit, folder, spec), apart(fit_in_dask, folder, spec)
        show(f"{penalty}: pensolve, from the files", from_files, f"{from_files['passes']} passes")
        show(f"{penalty}: pensolve", in_memory, "")
        ours = [judge(found["result"]) for found in (from_files, in_memory)]
        theirs = [climb(folder, penalty, solver, min(ours), python, limit) for solver in solvers if python.exists()]
        excesses.append(np.max(ours) - min(ours + theirs))
    path = apart(fit, folder, LOGISTIC + "lasso(λ)", "path")
    show("lasso path of 100 λs: pensolve, from the files", path, f"{path['passes']} passes")
    if not python.exists():
        print(f"\ndask-glm is not installed: there is no {python}.")
    return all(excess <= ACCURACY for excess in excesses)


def climb(folder, penalty, solver, ours, python, limit):
    """Tighten one of the peer's solvers until it comes close to our objective. Return the last one that it reaches."""
    name = f"{penalty}: dask-glm {solver}"
    for tolerance in LADDERS[penalty][solver]:
        if (found := apart(peer, folder, penalty, solver, tolerance, python=python, limit=limit)) is None:
            print(table_line([name, f"over {limit:g}", "", "", f"{tolerance:g}: cut off"]), flush=True)
            return np.inf
        excess = apart(objective, folder, penalty, found["result"]) - ours
        if excess <= ACCURACY:
            break
    show(name, found, bold(f"{tolerance:g}: {excess:.0e}", excess < -ACCURACY))
    return ours + excess


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=20_000_000, help="for the lasso; 0 leaves it out")
    parser.add_argument("--logistic-rows", type=int, default=500_000, help="0 leaves the logistic fits out")
    parser.add_argument("--repeats", type=int, default=2, help="runs of the lasso and of reading; the best counts")
    parser.add_argument("--limit", type=float, default=40, help="seconds after which a run of dask-glm is cut off")
    parser.add_argument("--scratch", type=Path, default=tempfile.gettempdir(), help="a folder on disk for the files")
    parser.add_argument("--peers", type=Path, default="~/.cache/pensolve-peers", help="install_peers.sh's folder")
    parser.add_argument("--step", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        name, *arguments = json.loads(options.step)
        print(json.dumps(globals()[name](*arguments)))
        return
    needed = (options.rows + options.logistic_rows) * (FEATURES + 1) * 8
    if needed > shutil.disk_usage(options.scratch).free:
        parser.error(f"the files need {needed / 1e9:.1f} GB in {options.scratch}. Choose another --scratch.")
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        if options.rows:
            lasso_beside_reading(f"{scratch}/squared", options.rows, options.repeats)
        if options.logistic_rows:
            python = options.peers.expanduser() / "dask-glm/bin/python"
            if not logistic_beside_peer(f"{scratch}/logistic", options.logistic_rows, python, options.limit):
                sys.exit("pensolve's objective misses its promise: another fit reaches a lower one.")


if __name__ == "__main__":
    main()
