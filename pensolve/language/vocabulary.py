"""The words of the language, other than losses. Checking, suggestions, `explain` and lowering all read these tables."""

import numpy as np

from pensolve.language.arguments import Choice, Column, PerFeature, Real, Whole
from pensolve.language.scope import Scope
from pensolve.language.word import Word, by_name
from pensolve_backends.arrays import Floats
from pensolve_backends.sorted_norm import SortedNorm
from pensolve_backends.table import Table
from pensolve_backends.terms import Term


def _elastic_net(scope: Scope, strength: Floats, mix: Floats | float, *per_feature: Floats) -> list[Term]:
    return scope.standardized(Table.elastic(strength * mix, strength * (1 - mix)), *per_feature)


def _uniform_shrink(scope: Scope, strength: Floats) -> list[Term]:
    return scope.raw(Table.elastic(0 * strength, strength), target=1 / len(scope.columns))


def _mcp(scope: Scope, strength: Floats, gamma: Floats) -> list[Term]:
    zero = scope.constant(0)
    knots, slopes, curvatures = [zero, gamma * strength], [strength, zero], [-1 / gamma, zero]
    return scope.standardized(Table.even(*map(np.column_stack, (knots, slopes, curvatures))))


def _scad(scope: Scope, strength: Floats, gamma: Floats) -> list[Term]:
    zero, bend = scope.constant(0), 1 / (gamma - 1)
    knots, slopes = [zero, strength, gamma * strength], [strength, gamma * strength * bend, zero]
    return scope.standardized(Table.even(*map(np.column_stack, (knots, slopes, [zero, -bend, zero]))))


def _slope(scope: Scope, strength: Floats, rates: Floats) -> list[Term]:
    norms = {rate: SortedNorm.for_rate(rate, len(scope.columns)) for rate in set(rates.tolist())}
    return scope.convex("slope", strength, [norms[rate] for rate in rates.tolist()])


def _nonnegative(scope: Scope) -> list[Term]:
    return scope.within(scope.constant(0), scope.constant(np.inf))


def _simplex(scope: Scope) -> list[Term]:
    one = scope.constant(1)
    return _nonnegative(scope) + scope.sliding(Table.interval(one, one), np.ones(len(scope.columns)))


def _monotone(scope: Scope, sign: float) -> list[Term]:
    return scope.sliding(Table.interval(scope.constant(0), scope.constant(np.inf)), np.array([-1.0, 1.0]) * sign)


STRENGTH = Real("λ", strength=True)
RADIUS = Real("t", radius=True)
PER_FEATURE = (PerFeature("factors", default=1), PerFeature("toward", low=-np.inf, default=0))
NOISE = Real("noise", strict=True, default=1)
RULE = Choice("rule", "min", ("min", "1se"))
METRIC = Choice("metric", None, ("mse", "mae", "deviance", "loss", "auc", "error_rate"))
COMPONENTS = Real("k", low=1, count=True, candidates=tuple(range(1, 11)))

PENALTIES = by_name(
    Word(
        "lasso",
        "{λ}·Σ|bⱼ|",
        (STRENGTH, *PER_FEATURE),
        lambda scope, strength, *per_feature: _elastic_net(scope, strength, 1, *per_feature),
        is_elastic_net=True,
        help="Selects features, by setting coefficients to exactly 0",
    ),
    Word(
        "ridge",
        "({λ}/2)·Σbⱼ²",
        (STRENGTH, *PER_FEATURE),
        lambda scope, strength, *per_feature: _elastic_net(scope, strength, 0, *per_feature),
        is_elastic_net=True,
        help="Shrinks all coefficients, and shares weight among correlated features",
    ),
    Word(
        "elastic_net",
        "{λ}·({α}·Σ|bⱼ| + (1 − {α})/2·Σbⱼ²)",
        (STRENGTH, Real("α", high=1), *PER_FEATURE),
        _elastic_net,
        is_elastic_net=True,
        help="Selects as the lasso does, but keeps correlated features together",
    ),
    Word(
        "uniform_shrink",
        "({λ}/2)·Σ(βⱼ − 1/M)²",
        (STRENGTH,),
        _uniform_shrink,
        combines=True,
        help="Pulls a stack's M weights toward equal ones",
    ),
    Word(
        "group_lasso",
        "{λ}·Σ √|g|·‖b_g‖₂ over the groups g",
        (STRENGTH, PerFeature("groups", low=-1, default=-1)),
        Scope.group_norms,
        reads_groups=True,
        help="Selects whole groups of features, such as all levels of a categorical",
    ),
    Word(
        "fused",
        "{λ}·Σ|βⱼ₊₁ − βⱼ|",
        (STRENGTH,),
        lambda scope, strength: scope.sliding(Table.elastic(strength, 0 * strength), np.array([-1.0, 1.0])),
        ordered=True,
        fewest_features=2,
        help="Makes runs of neighbouring coefficients exactly equal",
    ),
    Word(
        "smooth",
        "({λ}/2)·Σ(βⱼ₊₁ − 2βⱼ + βⱼ₋₁)²",
        (STRENGTH,),
        lambda scope, strength: scope.sliding(Table.elastic(0 * strength, strength), np.array([1.0, -2.0, 1.0])),
        ordered=True,
        fewest_features=3,
        help="Pulls neighbouring coefficients toward a straight line",
    ),
    Word(
        "slope",
        "{λ}·Σ Φ⁻¹(1 − {q}·j/(2M))·|b|₍ⱼ₎, largest first",
        (STRENGTH, Real("q", high=1, strict=True, default=0.1)),
        _slope,
        help="Penalizes the largest coefficients most, and gives correlated features one size",
    ),
    Word(
        "mcp",
        "Σ({λ}·|bⱼ| − bⱼ²/(2·{γ}) up to |bⱼ| = {γ}·{λ}, and level from there)",
        (STRENGTH, Real("γ", low=1, strict=True, default=3)),
        _mcp,
        levels_off=True,
        help="Selects as the lasso does, but leaves large coefficients unshrunk. Not convex",
    ),
    Word(
        "scad",
        "Σ({λ}·|bⱼ| up to |bⱼ| = {λ}, bending to level at {γ}·{λ})",
        (STRENGTH, Real("γ", low=2, strict=True, default=3.7)),
        _scad,
        levels_off=True,
        help="Is the lasso for small coefficients, and leaves large ones unshrunk. Not convex",
    ),
)

PRIORS = by_name(
    Word(
        "normal",
        "{noise}²/(2·Σw·{sd}²)·Σbⱼ²",
        (Real("sd", strict=True, spread=True), NOISE),
        lambda scope, sd, noise: _elastic_net(scope, (noise / sd) ** 2 / scope.total_weight, 0),
        is_elastic_net=True,
        help="Ridge, stated as a Gaussian prior",
    ),
    Word(
        "laplace",
        "{noise}²/(Σw·{scale})·Σ|bⱼ|",
        (Real("scale", strict=True, spread=True), NOISE),
        lambda scope, scale, noise: _elastic_net(scope, noise**2 / scale / scope.total_weight, 1),
        is_elastic_net=True,
        help="The lasso, stated as a Laplace prior",
    ),
)

CONSTRAINTS = by_name(
    Word(
        "simplex",
        "βⱼ ≥ 0 and Σβⱼ = 1",
        (),
        _simplex,
        combines=True,
        sums_to_one=True,
        help="Makes the coefficients the weights of an average",
    ),
    Word("nonnegative", "βⱼ ≥ 0", (), _nonnegative, is_bound=True, help="Rules out negative effects"),
    Word(
        "between",
        "{lo} ≤ βⱼ ≤ {hi}",
        (Real("lo", low=-np.inf, finite=False), Real("hi", low=-np.inf, finite=False)),
        Scope.within,
        is_bound=True,
        help="Bounds each coefficient",
    ),
    Word(
        "increasing",
        "βⱼ ≤ βⱼ₊₁",
        (),
        lambda scope: _monotone(scope, 1),
        ordered=True,
        fewest_features=2,
        help="Keeps effects from falling, in the order written",
    ),
    Word(
        "decreasing",
        "βⱼ ≥ βⱼ₊₁",
        (),
        lambda scope: _monotone(scope, -1),
        ordered=True,
        fewest_features=2,
        help="Keeps effects from rising, in the order written",
    ),
    Word(
        "l1_ball",
        "Σ|bⱼ| ≤ {t}",
        (RADIUS,),
        lambda scope, radius: scope.ball(1, radius),
        help="The lasso, stated as a budget",
    ),
    Word(
        "l2_ball",
        "Σbⱼ² ≤ {t}",
        (RADIUS,),
        lambda scope, radius: scope.ball(2, radius),
        help="Ridge, stated as a budget",
    ),
)

TUNING_RULES = by_name(
    Word(
        "cv",
        "cross-validation",
        (Whole("k", None, low=2), RULE, METRIC, Whole("seed", 0), Column("by"), Column("folds")),
        help="Holds out each of k folds in turn: 10, unless `folds` gives them",
    ),
    Word("loo", "leave-one-out cross-validation", (RULE, METRIC), help="Holds out each row in turn"),
    Word(
        "rolling",
        "validation on a rolling origin",
        (Whole("k", 5, low=2), Whole("gap", 0), Whole("window", None, low=1), Column("time"), RULE, METRIC),
        help="Trains on the past and scores the periods that follow",
    ),
    Word("aic", "deviance + 2·df", help="Needs no folds, and aims at prediction"),
    Word("bic", "deviance + log(Σw)·df", help="Needs no folds, and favours smaller models"),
)

METHODS = by_name(
    Word(
        "pls",
        "partial least squares with {k} components",
        (COMPONENTS,),
        help="Regresses on a few directions that covary with the response",
    ),
    Word(
        "sparse_pls",
        "sparse partial least squares with {k} components and threshold {η}",
        (COMPONENTS, Real("η", high=1, candidates=tuple(np.arange(1, 10) / 10))),
        help="Builds those directions from a few features",
    ),
)

# In the order that `auto` tries them. Each is the address of its class, so that parsing loads no solver.
BUILT_IN_BACKENDS = {
    "native": "pensolve_backends.native:Native",
    "osqp": "pensolve_backends.external.osqp:Osqp",
    "cvxpy": "pensolve_backends.external.cvxpy:Cvxpy",
}
BACKENDS = ("auto", *BUILT_IN_BACKENDS)

RELAX = Word("relax", "{γ} × the penalized fit + (1 − {γ}) × the refit on its features", (Real("γ", high=1),))
