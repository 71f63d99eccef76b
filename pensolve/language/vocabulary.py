"""The words of the language. Checking, suggestions, `explain` and lowering all read these tables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pensolve.language.arguments import Argument, Choice, Column, PerFeature, Real, Whole
from pensolve.language.scope import Scope
from pensolve_backends.arrays import Floats
from pensolve_backends.terms import Table, Term


@dataclass(frozen=True)
class Word:
    """One loss, penalty, prior, constraint or tuning rule.

    `formula` has a slot for each argument. `lower` takes a `Scope`, then the arguments with one value per path
    point. A word that `combines` treats features as models to average; one that is `ordered` reads their order.
    """

    name: str
    formula: str
    arguments: tuple[Argument, ...] = ()
    lower: Callable[..., list[Term]] = lambda scope: []
    combines: bool = False
    ordered: bool = False


def _table(*words: Word) -> dict[str, Word]:
    return {word.name: word for word in words}


def _elastic_net(scope: Scope, strength: Floats, mix: Floats | float, *per_feature: Floats) -> list[Term]:
    return scope.standardized(Table.elastic(strength * mix, strength * (1 - mix)), *per_feature)


def _uniform_shrink(scope: Scope, strength: Floats) -> list[Term]:
    return scope.raw(Table.elastic(0 * strength, strength), target=1 / len(scope.columns))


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
NOISE = Real("noise", positive=True)
RULE = Choice("rule", "min", ("min", "1se"))
METRIC = Choice("metric", None, ("mse", "mae", "deviance"))

LOSSES = _table(Word("squared", "(yᵢ − ηᵢ)²/2"))

PENALTIES = _table(
    Word(
        "lasso",
        "{λ}·Σ|bⱼ|",
        (STRENGTH, *PER_FEATURE),
        lambda scope, strength, *per_feature: _elastic_net(scope, strength, 1, *per_feature),
    ),
    Word(
        "ridge",
        "({λ}/2)·Σbⱼ²",
        (STRENGTH, *PER_FEATURE),
        lambda scope, strength, *per_feature: _elastic_net(scope, strength, 0, *per_feature),
    ),
    Word(
        "elastic_net", "{λ}·({α}·Σ|bⱼ| + (1 − {α})/2·Σbⱼ²)", (STRENGTH, Real("α", high=1), *PER_FEATURE), _elastic_net
    ),
    Word("uniform_shrink", "({λ}/2)·Σ(βⱼ − 1/M)²", (STRENGTH,), _uniform_shrink, combines=True),
)

PRIORS = _table(
    Word(
        "normal",
        "{noise}²/(2·Σw·{sd}²)·Σbⱼ²",
        (Real("sd", positive=True), NOISE),
        lambda scope, sd, noise: _elastic_net(scope, (noise / sd) ** 2 / scope.total_weight, 0),
    ),
    Word(
        "laplace",
        "{noise}²/(Σw·{scale})·Σ|bⱼ|",
        (Real("scale", positive=True), NOISE),
        lambda scope, scale, noise: _elastic_net(scope, noise**2 / scale / scope.total_weight, 1),
    ),
)

CONSTRAINTS = _table(
    Word("simplex", "βⱼ ≥ 0 and Σβⱼ = 1", (), _simplex, combines=True),
    Word("nonnegative", "βⱼ ≥ 0", (), _nonnegative),
    Word(
        "between",
        "{lo} ≤ βⱼ ≤ {hi}",
        (Real("lo", low=-np.inf, finite=False), Real("hi", low=-np.inf, finite=False)),
        Scope.within,
    ),
    Word("increasing", "βⱼ ≤ βⱼ₊₁", (), lambda scope: _monotone(scope, 1), ordered=True),
    Word("decreasing", "βⱼ ≥ βⱼ₊₁", (), lambda scope: _monotone(scope, -1), ordered=True),
    Word("l1_ball", "Σ|bⱼ| ≤ {t}", (RADIUS,), lambda scope, radius: scope.ball(1, radius)),
    Word("l2_ball", "Σbⱼ² ≤ {t}", (RADIUS,), lambda scope, radius: scope.ball(2, radius)),
)

TUNING_RULES = _table(
    Word(
        "cv",
        "cross-validation",
        (Whole("k", None, low=2), RULE, METRIC, Whole("seed", 0), Column("by"), Column("folds")),
    ),
    Word("loo", "leave-one-out cross-validation", (RULE, METRIC)),
)
