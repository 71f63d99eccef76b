"""Problems beyond the main workloads. Each maker takes a seed and a scale."""

from dataclasses import replace
from functools import partial

import numpy as np
from workloads import WORKLOADS, Workload, chained, factored, word_counts

SMALL = 300, 20
CHAINED, FACTORED = partial(chained, correlation=0.5), partial(factored, shared=0.3)


def varied(workload, *edits, **fields):
    """A maker of the workload's problem with these fields, and with those that each `edit(problem, rng)` returns."""

    def make(seed, scale):
        problem = replace(workload.draw(seed, scale), **fields)
        for edit in edits:
            problem = replace(problem, **edit(problem, np.random.default_rng([seed, 1])))
        return problem

    return make


def shaped(rows, columns, design=CHAINED, **options):
    return Workload(rows, columns, design, 1e-3 if rows > columns else 1e-2, **options)


def own_units(problem, rng):
    units = 10 ** rng.uniform(-3, 3, problem.X.shape[1])
    return {"X": (problem.X + rng.normal(0, 10, len(units))) * units, "standardize": True}


def weighted(problem, rng):
    return {"weights": rng.exponential(size=len(problem.y))}


def one_lambda(problem, rng):
    return {"lambdas": problem.lambdas[:1] / 20}


def ridge(problem, rng):
    return {"alpha": 0.0, "lambdas": problem.lambdas * 100}


def scenario(peers, large, *edits, small=SMALL, workload=None, **fields):
    """The tools that a user would pick, and a maker for each of two sizes."""
    shapes = {"small": small, "large": large}
    return peers, {size: varied(shaped(*shape, **workload or {}), *edits, **fields) for size, shape in shapes.items()}


def by_hand(backend, peer):
    short, median = {"length": 20}, {"length": 10, "family": "quantile"}
    return {
        f"quantile-{backend}": scenario([peer], (1_000, 30), workload=median, constant=0.5, backend=backend),
        f"zero-sum-{backend}": scenario([peer], (5_000, 200), workload=short, zero_sum=True, backend=backend),
        f"fused-{backend}": scenario([peer], (5_000, 200), workload=short, penalty="fused", backend=backend),
    }


def documents(rng, rows, columns):
    return word_counts(rng, rows, columns, density=100 / max(columns, 1_000))


SKLEARN, GLMNET = ["scikit-learn"], ["glmnet"]
DOCUMENTS = {"design": documents, "family": "binomial", "length": 20, "true_among": 200}

SCENARIOS = {
    **{form: scenario(SKLEARN, (40_000, 250), form=form) for form in ("row-major", "float32", "dataframe")},
    "unstandardized": scenario(GLMNET, (700, 6_000), own_units),
    "correlated": scenario(GLMNET, (2_000, 500), workload={"design": partial(chained, correlation=0.99)}),
    "weights": scenario(GLMNET, (20_000, 250), weighted),
    "single": scenario(GLMNET + SKLEARN, (500, 10_000), one_lambda, task="fit"),
    "ridge": scenario(GLMNET, (500, 3_000), ridge),
    "multinomial": scenario(GLMNET, (4_000, 80), workload={"family": "multinomial"}),
    "cox": scenario(GLMNET, (5_000, 80), workload={"family": "cox"}),
    "gamma": scenario(["glum"], (8_000, 80), workload={"family": "gamma"}),
    "group-logit": scenario(["adelie"], (4_000, 150), workload={"family": "binomial", "group_size": 5}),
    "bounds": scenario(GLMNET, (5_000, 600), bounds=np.array([0, 0.1])),
    "sparse-logit": scenario(GLMNET, (10_000, 1_000_000), small=(500, 5_000), workload=DOCUMENTS),
    "sparse-pls": scenario(
        ["spls"], (500, 5_000), one_lambda, task="fit", penalty="sparse_pls", components=5, constant=0.7
    ),
    "stability": scenario(SKLEARN, (5_000, 100), one_lambda, task="stability", resamples=200),
    "predict": scenario(SKLEARN, (100_000, 100), one_lambda, task="predict"),
    "regressor": scenario(SKLEARN, (40_000, 250), one_lambda, task="regressor", form="row-major"),
    "command": scenario(SKLEARN, (50_000, 50), one_lambda, task="command"),
}
BY_HAND = by_hand("osqp", "OSQP") | by_hand("cvxpy", "tuned CVXPY")

# δ is well below the larger coefficients, so that both of the penalty's pieces are in use.
BERHU = varied(WORKLOADS["medium"], penalty="berhu", constant=0.1)
TALL_AND_WIDE = {"tall": (20_000, 300, CHAINED), "wide": (400, 10_000, FACTORED)}
GROUP_LASSO = {name: shaped(*shape, group_size=5).draw for name, shape in TALL_AND_WIDE.items()}
MCP = {name: varied(shaped(*shape), penalty="mcp", constant=3.0) for name, shape in TALL_AND_WIDE.items()}
