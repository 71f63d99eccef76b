"""The Python workers' side of the exchange described in exchange.py."""

import ctypes
import gc
import runpy
import sys
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import sparse

# Enough that a tightened tolerance, and not a count, ends a fit.
MANY_ITERATIONS = 10**9
REHEARSAL = "rehearsal"


def load_job():
    """The problem's fields, with `folder`, `threads`, `method`, `gram` and the current request's `tolerance`."""
    folder = Path(sys.argv[1])
    fields = {"folder": folder, "tolerance": 0} | dict.fromkeys(("weights", "events", "groups", "bounds"))
    for name, value in (argument.split("=") for argument in sys.argv[2:]):
        fields[name] = (int(value) if value.isdigit() else float(value)) if value[:1].isdigit() else value
    fields |= {file.stem: np.fromfile(file) for file in folder.glob("*.in")}
    for name in "shape", "indices", "indptr", "folds", "groups":
        if fields.get(name) is not None:
            fields[name] = fields[name].astype(np.int32)
    x, shape = fields.pop("x"), tuple(map(int, fields.pop("shape")))
    if "indptr" in fields:
        X = sparse.csc_matrix((x, fields["indices"], fields["indptr"]), shape)
    else:
        X = in_form(x.reshape(shape, order="F"), fields["form"])
    return SimpleNamespace(X=X, gram=fields["method"] == "Gram", **fields)


def in_form(X, form):
    if form == "dataframe":
        import pandas as pd

        return pd.DataFrame(X).add_prefix("x")
    return np.asarray(X, np.float32 if form == "float32" else float, order="C" if form == "row-major" else "F")


def checked(predictions, job, answer):
    """Return an unpacked fit at one λ, once the predictions prove to be its own."""
    _, coef, intercept, _ = answer
    if not np.allclose(predictions, job.X @ coef + intercept, rtol=0, atol=1e-9):
        raise RuntimeError("the predictions are not those of the model")
    return answer


def serve_rows(package, job, fit):
    """Time a `fit()` that returns the coefficients at each λ, for a model whose intercept is 0."""
    serve(package, job, fit, lambda coef: (job.lambdas, coef, np.zeros(len(coef)), len(coef)))


def serve(package, job, fit, unpack):
    """Time `fit()` on request. `unpack` turns its result into λs, coefficients, intercepts and a count of λs solved."""
    if job.folder.name == REHEARSAL:
        fit()
        return
    # Whatever a tool prints must not be taken for a reply.
    replies, sys.stdout = sys.stdout, sys.stderr
    print(package, version(package), file=replies, flush=True)
    for request, *words in map(str.split, sys.stdin):
        reply = "done"
        if request == "fit":
            # Dropping the last result now keeps its freeing out of the time.
            job.tolerance, result = float(words[0]), None
            start = time.perf_counter()
            result = fit()
            reply = time.perf_counter() - start
        elif request == "rehearse":
            sys.argv[1] = str(job.folder / REHEARSAL)
            runpy.run_path(sys.argv[0])
        elif request == "save":
            for name, values in zip(("lambdas", "coef", "intercept", "solved"), unpack(result), strict=True):
                np.asarray(values, dtype=float).tofile(job.folder / name)
        else:
            result = None
            release_memory()
        print(reply, file=replies, flush=True)


def release_memory():
    gc.collect()
    # Only glibc has this.
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
