"""Measure fits that start from a file: a large CSV file, a column with many levels, and a whole small run.

    python benchmarks/files.py [--megabytes 500] [--rows 1000000] [--levels 10000] [--repeats 3]

It needs pandas and scikit-learn, and writes its files to a temporary folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import meters
import numpy as np
import polars as pl

import pensolve

EXAMPLES = Path(__file__).parent.parent / "examples"
ONE_FIT = "penalty: lasso(0.01)"
FEATURES, ROWS_AT_ONCE = 50, 20_000
# A process of a second or so varies more from run to run than a long fit does.
PROCESS_RUNS = 10
LASSO_CV = """
import sys
import pandas as pd
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import scale

data = pd.read_csv(sys.argv[1])
print(LassoCV(cv=10).fit(scale(data.drop(columns="y")), data["y"]).coef_)
"""


def write_numbers(path, megabytes, decimals):
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        while file.tell() < megabytes * 1e6:
            X = rng.normal(size=(ROWS_AT_ONCE, FEATURES))
            rows = pl.DataFrame(X).with_columns(y=X[:, :5].sum(axis=1) + rng.normal(size=len(X)))
            rows.write_csv(file, include_header=not file.tell(), float_precision=decimals)
        os.fsync(file)


def write_levels(path, rows, levels):
    rng = np.random.default_rng(0)
    X, codes = rng.normal(size=(rows, 5)), rng.integers(levels, size=rows)
    y = X.sum(axis=1) + rng.normal(size=levels)[codes] + rng.normal(size=rows)
    pl.DataFrame(X).with_columns(shop="shop " + pl.Series(codes).cast(pl.String), y=y).write_csv(path)


def best_times(calls, repeats):
    """Each call's best time after a discarded run. The calls take turns, so that a busy spell slows them alike."""
    return np.min([[meters.timed(call)["seconds"] for call in calls] for _ in range(repeats + 1)][1:], axis=0)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout


def large_file(path, megabytes, decimals, repeats):
    write_numbers(path, megabytes, decimals)
    frame = pl.read_csv(path)
    X, y = frame.drop("y").to_numpy(), frame["y"].to_numpy()
    calls = [lambda: pl.read_csv(path), lambda: pensolve.fit(ONE_FIT, X, y), lambda: pensolve.fit(ONE_FIT, path)]
    read, on_arrays, on_file = best_times(calls, repeats)
    print(
        f"{path.stat().st_size / 1e6:.0f} MB, {len(X):,} × {FEATURES}, {decimals} decimals: fit {on_file:.2f} s; "
        f"Polars {read:.2f} s + fit on arrays {on_arrays:.2f} s; ratio {on_file / (read + on_arrays):.2f}"
    )


def many_levels(path, rows, levels):
    write_levels(path, rows, levels)
    for command, spec in [("fit", ONE_FIT), ("path", "penalty: lasso(λ)")]:
        # A child's own peak counts its parent's memory at the fork, so a small process in between starts the fit.
        run = meters.timed(partial(python, meters.__file__, sys.executable, "-m", "pensolve", command, spec, path))
        peak, seconds = int(run["result"]), run["seconds"]
        print(f"{rows:,} rows, {levels:,} levels, {command} '{spec}': peak {peak / 1e9:.2f} GB, {seconds:.1f} s")


def whole_process():
    spec, data = EXAMPLES / "diabetes.pen", EXAMPLES / "diabetes.csv"
    calls = [lambda: python("-m", "pensolve", "fit", spec, data), lambda: python("-c", LASSO_CV, data)]
    ours, theirs = best_times(calls, PROCESS_RUNS)
    print(f"diabetes, whole process: pensolve {ours:.2f} s; pandas and LassoCV {theirs:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=float, default=500)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--levels", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    whole_process()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.csv"
        for decimals in (4, 15):
            large_file(path, options.megabytes, decimals, options.repeats)
        many_levels(path, options.rows, options.levels)


if __name__ == "__main__":
    main()
