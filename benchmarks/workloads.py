"""The seeded problems that the tools solve."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from optimality import root_mean_squares
from scipy import signal, sparse, special

PATH_LENGTH = 100
FOLDS = 10
MOST_TRUE_FEATURES = 40
SIGNAL_TO_NOISE = 3
FACTORS = 5
STACK_FACTORS = 4
CLASSES = 4
EVENT_SHARE = 0.7
LEAST_SHAPE = 100, 10


@dataclass(frozen=True)
class Problem:
    """What every tool is asked. Each field reaches the workers under its own name."""

    family: str
    X: np.ndarray | sparse.csc_array
    y: np.ndarray
    lambdas: np.ndarray
    alpha: float = 1.0
    penalty: str = "elastic_net"
    # Berhu's δ, MCP's γ, the quantile's τ or sparse PLS's η.
    constant: float = 0.0
    components: int = 0
    standardize: bool = False
    zero_sum: bool = False
    task: str = "path"
    resamples: int = 0
    # How a Python tool is handed X, if not as column-major float64.
    form: str = ""
    backend: str = "auto"
    folds: np.ndarray | None = None
    weights: np.ndarray | None = None
    events: np.ndarray | None = None
    groups: np.ndarray | None = None
    bounds: np.ndarray | None = None


@dataclass(frozen=True)
class Workload:
    rows: int
    columns: int
    design: Callable
    smallest_lambda_share: float
    alpha: float = 1.0
    family: str = "gaussian"
    length: int = PATH_LENGTH
    group_size: int = 1
    # The true features are among this many leading columns.
    true_among: int | None = None

    def draw(self, seed, scale):
        rng = np.random.default_rng(seed)
        X = self.design(rng, *scaled_shape(self, scale))
        rows, columns = X.shape
        y = response(rng, X[:, : self.true_among] if self.true_among else X, self.family)
        folds = rng.permutation(rows) % FOLDS + 1
        events = rng.binomial(1, EVENT_SHARE, rows) if self.family == "cox" else None
        groups = np.arange(columns) // self.group_size
        pulls = np.abs(X.T @ null_residuals(self.family, y, events)).reshape(columns, -1).max(axis=1) / rows
        largest = root_mean_squares(groups, pulls).max() / self.alpha
        lambdas = np.geomspace(largest, largest * self.smallest_lambda_share, self.length)
        grouping = {"penalty": "group_lasso", "groups": groups} if self.group_size > 1 else {}
        return Problem(self.family, X, y, lambdas, self.alpha, folds=folds, events=events, **grouping)


@dataclass(frozen=True)
class Stack:
    """Candidate predictions of one outcome, with errors that are partly shared, to be weighted on the simplex."""

    rows: int
    columns: int
    family = "stack"

    def draw(self, seed, scale):
        rng = np.random.default_rng(seed)
        rows, columns = scaled_shape(self, scale)
        truth = rng.standard_normal(rows)
        shared = rng.standard_normal((rows, STACK_FACTORS)) @ rng.normal(0, 0.2, (STACK_FACTORS, columns))
        own = rng.normal(0, rng.uniform(0.05, 0.4, columns), shared.shape)
        X = np.asfortranarray(np.outer(truth, rng.uniform(0.6, 1, columns)) + shared + own)
        return Problem(
            self.family, X, rng.normal(truth, 0.5), np.geomspace(1e2, 1e-4, PATH_LENGTH), penalty="uniform_shrink"
        )


def scaled_shape(workload, scale):
    sizes = workload.rows, workload.columns
    return [max(round(size * scale), min(size, least)) for size, least in zip(sizes, LEAST_SHAPE, strict=True)]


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


def word_counts(rng, rows, columns, density):
    """Sparse positive columns whose frequencies fall off as those of words do."""
    entries = round(rows * columns * density)
    frequency = 1 / np.arange(50, 50 + columns)
    column = rng.choice(columns, entries, p=frequency / frequency.sum()).astype(np.int32)
    row = rng.integers(rows, size=entries, dtype=np.int32)
    return sparse.csc_array((rng.exponential(size=entries), (row, column)), shape=(rows, columns))


def wordlike(rng, rows, columns, density):
    """Word counts that are scaled, but not centred. Columns that drew no entry cannot be scaled, and are left out."""
    X = word_counts(rng, rows, columns, density)
    X = X[:, np.diff(X.indptr) > 0]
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
    if family == "gamma":
        return rng.gamma(2, np.exp(0.5 * truth) / 2)
    if family == "cox":
        return rng.exponential(np.exp(-truth))
    if family == "multinomial":
        others = standardized(X[:, support] @ rng.standard_normal((len(support), CLASSES - 1)))
        return (np.column_stack([truth, others]) + rng.gumbel(size=(rows, CLASSES))).argmax(axis=1)
    # glmnet rescales y, which changes an elastic net's ridge term unless y has variance 1 already.
    return standardized(truth + rng.normal(0, SIGNAL_TO_NOISE**-0.5, rows))


def null_residuals(family, y, events):
    """Minus the slope of the loss in each row's linear predictor, at the best constant."""
    if family == "cox":
        ranks = y.argsort().argsort()
        return events - np.cumsum(events[y.argsort()] / np.arange(len(y), 0, -1))[ranks]
    if family == "gamma":
        return y / y.mean() - 1
    if family == "quantile":
        return np.sign(y - np.median(y)) / 2
    outcomes = np.eye(CLASSES)[y] if family == "multinomial" else y
    return outcomes - outcomes.mean(axis=0)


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
