"""Go past every limit under a cap on memory and time: `python tests/limits.py` prints each refusal as JSON."""

import json
import os
import re
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import pensolve

SPARE_BYTES, CPU_SECONDS = 2**30, 120
LASSO = "penalty: lasso(λ)"
MANY = f"{LASSO}; λ = logspace(0.01, 1, 100000)"


def numbers(rows, columns):
    X = np.random.default_rng(0).normal(size=(rows, columns))
    return X, X[:, 0] + X[:, -1] ** 2


def wide(columns):
    return sp.eye_array(20, columns, format="csc"), np.arange(20.0)


def lines(template, count):
    return "\n".join(template.format(at=at, next=at + 1) for at in range(count))


def chain_of_files(count, last="", padding=0):
    for at in range(count):
        Path(f"{at}.pen").write_text(f'use "{at + 1}.pen" #{"." * padding}')
    Path(f"{count}.pen").write_text(last or "# the end")
    return pensolve.parse("0.pen")


def doubling(levels, calls):
    """Each level calls the one below it twice."""
    below = lines("define penalty p{next}(b) = p{at}(b) + p{at}(b)", levels)
    return f"define penalty p0(b) = sum(abs(b)) + sum(b^2)\n{below}\n" + lines(
        f"define penalty q{{at}}(b) = p{levels}(b)", calls
    )


def many_classes():
    return pensolve.fit("loss: multinomial; penalty: ridge(1)", numbers(60_000, 2)[0], np.arange(60_000) // 3)


def many_levels():
    codes = np.arange(200_000) // 2
    return pensolve.path(f"categorical: x0; {MANY}", codes[:, None], codes % 7)


def many_terms():
    return pensolve.fit(lines("penalty: lasso(1)", 2000), *wide(100_000))


# What the refusal must say, and what draws it.
CASES = {
    "characters": ("at most 1,000,000 characters", lambda: pensolve.parse("#" * 10**7)),
    "nesting": ("more than 100 deep", lambda: pensolve.parse(f"penalty: lasso({'-' * 20_000}1)")),
    "groups": (
        "over 50 deep",
        lambda: pensolve.fit(lines("group g{at} = g{next}", 500) + f"\n{LASSO} on g0", *numbers(9, 2)),
    ),
    "use cycle": ("uses itself", lambda: chain_of_files(3, 'use "1.pen"')),
    "used files": ("at most 100 files", lambda: chain_of_files(200)),
    "used characters": ("1,000,000 characters in all", lambda: chain_of_files(5, padding=600_000)),
    "recursion": ("calls itself", lambda: pensolve.parse("define penalty p(b) = p(b)")),
    "expansion": ("5,000 parts", lambda: pensolve.parse(doubling(60, 1))),
    "all expansions": ("200,000 parts in all", lambda: pensolve.parse(doubling(8, 200))),
    "candidates": ("at most 100,000 candidates", lambda: pensolve.parse("λ = linspace(0, 1, 1e12)")),
    "all candidates": (
        "1,000,000 candidates in all",
        lambda: pensolve.parse(lines("a{at} = linspace(0, 1, 1e5)", 3000)),
    ),
    "combinations": (
        "100,000 combinations",
        lambda: pensolve.explain("penalty: elastic_net(λ, α); λ = logspace(1, 2, 1e5); α = linspace(0, 1, 1e5)"),
    ),
    "path": ("100,000 values and 100,000 coefficients would take", lambda: pensolve.path(MANY, *wide(100_000))),
    "one-hot path": ("would take at least", many_levels),
    "tables": (
        "2,001 terms at 100,000 values would take",
        lambda: pensolve.explain(lines("constraint: a >= -{at}", 2000) + f"\n{MANY}"),
    ),
    "terms on features": ("terms would take", many_terms),
    "folds × candidates": (
        "100,000 candidates in 10 folds would take",
        lambda: pensolve.fit(f"{MANY}; loss: huber(1)", *numbers(100_000, 2)),
    ),
    "loo": ("100,001 folds, and the limit", lambda: pensolve.fit(f"{LASSO}; tune: loo", *numbers(100_001, 2))),
    "resamples": ("from 2 to 100,000", lambda: pensolve.stability(LASSO, *numbers(20, 2), resamples=10**12)),
    "resamples × features": (
        "100,000 resamples would take",
        lambda: pensolve.stability(LASSO, *wide(100_000), λ=100, resamples=100_000),
    ),
    "classes": ("20,000 classes would take", many_classes),
    "Gram matrix": (
        "needs more memory",
        lambda: pensolve.fit("penalty: ridge(1); constraint: sum(all) == 1", *numbers(20, 50_000)),
    ),
}


def cap():
    pensolve.fit(LASSO, *numbers(20, 2))  # libraries and threads take their address space first
    in_use = 1024 * int(re.search(r"VmSize:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    resource.setrlimit(resource.RLIMIT_AS, (in_use + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + CPU_SECONDS,) * 2)


def main(names):
    cap()
    for name in names or CASES:
        start, message = time.process_time(), "accepted"
        try:
            CASES[name][1]()
        except pensolve.PensolveError as error:
            message = str(error).splitlines()[0]
        seconds = round(time.process_time() - start, 2)
        print(json.dumps({"case": name, "seconds": seconds, "message": message}, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(sys.argv[1:])
