"""Run seeded random specs on awkward data through every backend, and judge them by objectives written apart.

`python tests/study.py 5000` prints each fault, and then the counts.
"""

import argparse
import warnings
from collections import Counter
from multiprocessing import Pool

import numpy as np
from draws import draw
from draws_general import draw_general
from draws_structured import StructuredDraw, draw_structured

import pensolve

PROMISE = 1e-7


class SquaredDraw:
    """Gives a squared draw the methods of the others. Its objective has the best intercept built in."""

    def __init__(self, base):
        self.base, self.depth = base, base.null_loss

    def fit(self, **options):
        return pensolve.fit(self.base.spec, self.base.data, self.base.y, weights=self.base.weights, **options)

    def objective(self, coef, intercept):
        return self.base.objective(coef)

    def reference(self):
        coef = self.base.reference()
        return np.inf if coef is None or self.base.violation(coef) > 1e-11 else self.base.objective(coef)


def problem_of(seed):
    number, family = divmod(seed, 5)
    if family == 4:
        return draw_structured(number)
    number = 2 * number + family % 2
    return SquaredDraw(draw(number)) if family < 2 else StructuredDraw(*draw_general(number), [])


def outcomes(seed):
    """Return what became of one draw under `auto`, and on each other backend that accepts it."""
    problem, models, found = problem_of(seed), {}, {}
    for backend in "auto", "native", "osqp", "cvxpy":
        if "auto" in models and models["auto"].backend == backend:
            continue
        try:
            with warnings.catch_warnings(action="error"):
                warnings.simplefilter("ignore", pensolve.PensolveWarning)
                models[backend] = problem.fit(backend=backend, n_jobs=1)
        except pensolve.BackendError:
            continue
        except pensolve.SolveError as error:
            found[backend] = "no finite solution" if "no finite solution" in str(error) else "SolveError"
        except Exception as error:
            found[backend] = f"foreign exception: {error!r}"
    objectives = {backend: problem.objective(model.coef, model.intercept) for backend, model in models.items()}
    # CVXPY written by hand is a rival where it is quick, and where one backend stands alone.
    has_rival = len(models) == 1 or isinstance(problem, SquaredDraw)
    with warnings.catch_warnings(action="ignore"):
        best = min([*objectives.values(), problem.reference() if has_rival else np.inf])
    for backend, model in models.items():
        allowed, objective = PROMISE * problem.depth, objectives[backend]
        is_right = (
            objective - best <= allowed + 1e-12 * abs(best)
            and abs(model.objective - objective) <= allowed + 1e-9 * abs(best)
            and problem.base.worst_violation(model.coef) <= 1e-9
        )
        found[backend] = "right" if is_right and "no finite solution" not in found.values() else "wrong"
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--processes", type=int)
    arguments, counts = parser.parse_args(), Counter()
    seeds = range(arguments.first, arguments.first + arguments.count)
    with Pool(arguments.processes) as pool:
        for seed, found in zip(seeds, pool.imap(outcomes, seeds, chunksize=5), strict=True):
            counts.update(found.items())
            if set(found.values()) - {"right", "no finite solution"}:
                print(seed, found, flush=True)
    for (backend, outcome), count in sorted(counts.items()):
        print(f"{backend:8}{count:6}  {outcome}")


if __name__ == "__main__":
    main()
