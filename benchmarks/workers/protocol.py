"""The Python workers' side of the exchange described in timing.py."""

import sys
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Job:
    folder: Path
    cv: bool
    threads: int
    gram: bool
    family: str
    X: np.ndarray | sparse.csc_matrix
    y: np.ndarray
    grid: np.ndarray
    alpha: float
    folds: np.ndarray


def load_job():
    folder = Path(sys.argv[1])
    cv, threads = map(int, sys.argv[2:4])
    gram = sys.argv[4] == "Gram"
    family = (folder / "family").read_text().strip()

    def read(name):
        return np.fromfile(folder / name)

    shape = tuple(map(int, read("shape")))
    if (folder / "indptr").exists():
        X = sparse.csc_matrix((read("x"), read("indices").astype(np.int32), read("indptr").astype(np.int32)), shape)
    else:
        X = read("x").reshape(shape, order="F")
    folds = read("folds").astype(int)
    return Job(folder, bool(cv), threads, gram, family, X, read("y"), read("grid"), read("alpha").item(), folds)


def serve_stack(package, job, fit):
    """Time a `fit()` that returns the weights at each λ."""
    serve(package, job, fit, lambda weights: (job.grid, weights, np.zeros(len(weights)), len(weights)))


def serve(package, job, fit, unpack):
    """Time `fit()` on request. `unpack` turns its result into λs, coefficients, intercepts and a count of λs solved."""
    # Whatever a tool prints must not be taken for a reply.
    replies, sys.stdout = sys.stdout, sys.stderr
    print(package, version(package), file=replies, flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        latest = fit()
        print(time.perf_counter() - start, file=replies, flush=True)
        # Rebinding only now keeps the freeing of the previous result out of the time.
        result, latest = latest, None
    for name, values in zip(("lambdas", "coef", "intercept", "solved"), unpack(result), strict=True):
        np.asarray(values, dtype=float).tofile(job.folder / name)
