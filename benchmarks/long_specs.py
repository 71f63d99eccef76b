"""CPU seconds to parse, explain and fit specs with a statement for each of 1,000 and 10,000 features."""

from functools import partial

import numpy as np
from meters import timed

import pensolve

STATEMENTS = {
    "penalties": "penalty: lasso(0.2) on x{0}",
    "bounds": "constraint: x{0} >= 0",
    "relations": "constraint: x{0} + x{1} <= 5",
}
# Relations keep every feature in play, so their fit is far from linear.
MOST_FITTED = {"relations": 1000}


def measure(name, count):
    statement, calls = STATEMENTS[name], [pensolve.explain] + [pensolve.fit] * (count <= MOST_FITTED.get(name, count))
    X = np.random.default_rng(0).normal(size=(50, count))
    spec = "\n".join(["penalty: lasso(0.3)", *(statement.format(at, (at + 1) % count) for at in range(count))])
    calls = [partial(call, spec, X, X[:, 0] + X[:, 1] ** 2) for call in calls]
    # The parse is cached for the others.
    return [timed(work)["cpu"] for work in (partial(pensolve.parse, spec), *calls)]


if __name__ == "__main__":
    for name in STATEMENTS:
        measure(name, 100)  # this compiles the kernels
        for count in 1000, 10_000:
            print(name, count, *(f"{taken:.2f}" for taken in measure(name, count)), flush=True)
