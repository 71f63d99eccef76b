"""The seeded problems that the tools solve."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import signal, sparse, special

PATH_LENGTH = 100
FOLDS = 10
MOST_TRUE_FEATURES = 40
SIGNAL_TO_NOISE = 3
FACTORS = 5
STACK_FACTORS = 4


@dataclass(frozen=True)
class Problem:
    family: str
    X: np.ndarray | sparse.csc_array
    y: np.ndarray
    lambdas: np.ndarray
    alpha: float = 1.0
    folds: np.ndarray | tuple = ()


@dataclass(frozen=True)
class Workload:
    rows: int
    columns: int
    design: Callable
    smallest_lambda_share: float
    alpha: float = 1.0
    family: str = "gaussian"

    def draw(self, seed):
        rng = np.random.default_rng(seed)
        X = self.design(rng, self.rows, self.columns)
        y = response(rng, X, self.family)
        largest_lambda = np.abs((y - y.mean()) @ X).max() / (self.rows * self.alpha)
        lambdas = np.geomspace(largest_lambda, largest_lambda * self.smallest_lambda_share, PATH_LENGTH)
        return Problem(self.family, X, y, lambdas, self.alpha, folds=rng.permutation(self.rows) % FOLDS + 1)


@dataclass(frozen=True)
class Stack:
    """Candidate predictions of one outcome, with errors that are partly shared, to be weighted on the simplex."""

    rows: int
    columns: int
    family = "stack"

    def draw(self, seed):
        rng = np.random.default_rng(seed)
        truth = rng.standard_normal(self.rows)
        shared = rng.standard_normal((self.rows, STACK_FACTORS)) @ rng.normal(0, 0.2, (STACK_FACTORS, self.columns))
        own = rng.normal(0, rng.uniform(0.05, 0.4, self.columns), shared.shape)
        X = np.asfortranarray(np.outer(truth, rng.uniform(0.6, 1, self.columns)) + shared + own)
        return Problem(self.family, X, rng.normal(truth, 0.5), np.geomspace(1e2, 1e-4, PATH_LENGTH))


def standardized(values):
    # Column-major is the order that coordinate descent wants, so no tool pays for a copy.
    return np.asfortranarray((values - values.mean(axis=0)) / values.std(axis=0))


def chained(rng, rows, columns, correlation):
    """Gaussian columns; two that are k apart have correlation ** k."""
    shocks = rng.standard_normal((rows, columns))
    shocks[:, 1:] *= np.sqrt(1 - correlation**2)
    return standardized(signal.lfilter([1], [1, -correlation], shocks))


def factored(rng, rows, columns, shared):
    """Gaussian columns that owe, on average, the given share of their variance to a few common factors."""
    common = rng.standard_normal((rows, FACTORS)) @ rng.normal(0, np.sqrt(shared / FACTORS), (FACTORS, columns))
    return standardized(common + rng.normal(0, np.sqrt(1 - shared), (rows, columns)))


def wordlike(rng, rows, columns, density):
    """Sparse positive columns whose frequencies fall off as those of words do: scaled, but not centred."""
    entries = round(rows * columns * density)
    frequency = 1 / np.arange(50, 50 + columns)
    column = rng.choice(columns, entries, p=frequency / frequency.sum())
    # Renumbering leaves out the columns that drew no entry, which could not be scaled.
    column = np.unique(column, return_inverse=True)[1].astype(np.int32)
    row = rng.integers(rows, size=entries, dtype=np.int32)
    X = sparse.csc_array((rng.exponential(size=entries), (row, column)), shape=(rows, column.max() + 1))
    deviation = np.sqrt(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2)
    X.data /= np.repeat(deviation, np.diff(X.indptr))
    return X


def response(rng, X, family):
    rows, columns = X.shape
    support = rng.permutation(columns)[: min(MOST_TRUE_FEATURES, columns // 2)]
    truth = standardized(X[:, support] @ rng.standard_normal(len(support)))
    if family == "binomial":
        return rng.binomial(1, special.expit(2.5 * truth)).astype(float)
    if family == "poisson":
        return rng.poisson(np.exp(0.7 * truth)).astype(float)
    # glmnet rescales y, which changes an elastic net's ridge term unless y has variance 1 already.
    return standardized(truth + rng.normal(0, SIGNAL_TO_NOISE**-0.5, rows))


WORKLOADS = {
    "small": Workload(400, 12, partial(chained, correlation=0.6), 1e-4),
    "medium": Workload(1_000, 100, partial(chained, correlation=0.6), 1e-3),
    "tall": Workload(60_000, 400, partial(chained, correlation=0.6), 1e-4),
    "wide": Workload(400, 25_000, partial(factored, shared=0.4), 1e-2),
    "wide-enet": Workload(400, 25_000, partial(chained, correlation=0.8), 1e-2, alpha=0.5),
    "square": Workload(3_000, 1_500, partial(factored, shared=0.5), 1e-3),
    "sparse": Workload(12_000, 40_000, partial(wordlike, density=0.002), 1e-2),
    "logit-tall": Workload(30_000, 200, partial(factored, shared=0.4), 1e-3, family="binomial"),
    "logit-wide": Workload(400, 25_000, partial(factored, shared=0.4), 1e-2, family="binomial"),
    "poisson-tall": Workload(30_000, 200, partial(chained, correlation=0.6), 1e-3, family="poisson"),
    "stack-small": Stack(1_000, 12),
    "stack-large": Stack(20_000, 200),
}
