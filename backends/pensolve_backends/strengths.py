"""The range of a penalty's strength over which the fit moves."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.coordinate import Description, rest
from pensolve_backends.finish.clusters import Clusters
from pensolve_backends.groups import Groups
from pensolve_backends.layout import lay_out
from pensolve_backends.pipeline import NotCertified
from pensolve_backends.problem import Problem
from pensolve_backends.table import Table
from pensolve_backends.table_algebra import added, scaled
from pensolve_backends.terms import Convex, GroupNorms, Piecewise, Separable, Term
from pensolve_backends.tolerances import ROUNDING

ProblemAt = Callable[[Floats], Problem]
Solve = Callable[[Problem], Floats]
# Distances of some fits from the first, in one or more senses, each with how much it counts.
Measure = Callable[[Floats], list[tuple[float, Floats]]]

# A fit that only approaches its limits counts as moving until it is within this share of the way from them.
NEAR_LIMIT = 1e-3
# Weights, which can drift without changing the fit, need come only a tenth as near.
WEIGHTS_COUNT = 0.1
# Fits closer than this share of the whole way are the same fit.
FROZEN = 1e-8
# Fits closer than this, on a response of size 1, differ only by the solver's last digits.
STILL = 1e-10
# Newton's method leaves gradients a little off, and the grid's first model must be empty all the same.
NEWTON_ERROR = 1e-10
# Groups are solved less exactly than single coefficients.
GROUP_MARGIN, MOST_NEWTON_STEPS = 1e-7, 100
PROBES_PER_DECADE = 4
DECADES_PER_EXTENSION, MOST_EXTENSIONS = 4, 3


@dataclass(frozen=True)
class Reach:
    """Past `top` the fit is frozen, if `bottom` is None; otherwise it does nearly all its moving between the two."""

    top: float
    bottom: float | None = None


def find_reach(problem_at: ProblemAt, solve: Solve, *, as_weights: bool) -> Reach:
    """`problem_at` maps strengths to a path whose tables are linear in the strength.

    Coefficients that count `as_weights` must settle too: one awful candidate can account for all the fit's movement.
    """

    def convex_at(strengths: Floats) -> Problem:
        problem = problem_at(strengths)
        return replace(problem, terms=tuple(map(_as_lasso, problem.terms)))

    ends = convex_at(np.array([0.0, 1.0]))
    growth = [grown for term in ends.piecewise if (grown := _growth(term))]
    natural = np.concatenate([_steepness(growth), *map(_norm_steepness, ends.norms)])
    if not natural.size:
        return Reach(1.0)
    if ends.is_sorted_norm and not ends.sorted_norms[0].weight[0]:
        unit = Clusters.of(ends.at(np.ones(1, np.int64)))
        pin = _pinned(unit.term.columns.ravel(), np.zeros(ends.size))
        limit = solve(Problem(ends.loss, (*unit.problem.piecewise, pin), 1))
        return Reach(unit.overload(limit[0]) * (1 + GROUP_MARGIN) or 1.0)
    if not (ends.layout.rows or ends.balls or ends.why_conic):
        top = _freezing_strength(ends, growth, solve)
        if top < np.inf:
            return Reach(top or 1.0)  # at 0, every strength gives the same fit

    def measure(fits: Floats) -> list[tuple[float, Floats]]:
        moved = ends.user_coef(fits - fits[0]).reshape(len(fits), -1)
        by_weights = [(WEIGHTS_COUNT, np.linalg.norm(moved, axis=1))] if as_weights else []
        return [(1.0, ends.loss.distances(fits[:1], fits)), *by_weights]

    return _search(convex_at, solve, measure, (1 / natural.max(), ends.size / natural.min()))


def _as_lasso(term: Term) -> Term:
    """A penalty that is not convex empties the model where its tangent at 0 does."""
    if not isinstance(term, Separable) or term.table.is_convex:
        return term
    return replace(term, table=Table.elastic(term.table.l1_strength, 0 * term.table.l1_strength))


def _growth(term: Piecewise) -> Piecewise | None:
    """Return what one unit of strength adds to a term, if anything."""
    if term.table.is_constraint:
        return None
    table = added(term.table.at(np.array([1])), scaled(term.table.at(np.array([0])), -1.0))
    return replace(term, table=table) if table.slope.any() or table.curvature.any() else None


@np.errstate(invalid="ignore", divide="ignore")  # the slopes at a bound are infinite
def _freezing_strength(ends: Problem, growth: list[Piecewise], solve: Solve) -> float:
    """Return the least strength at which the fit under an infinite strength is optimal; +∞ if there is none."""
    weakest = ends.at(np.zeros(1, np.int64))
    bounds = [term for term in weakest.piecewise if term.table.is_constraint]
    limit, penalized = np.zeros((1, ends.size)), np.zeros(ends.size, np.bool_)
    rest(lay_out(growth + bounds, ends.size, 1).pieces, limit[0])
    for term in growth:
        assert isinstance(term, Separable)
        penalized[term.columns] = True
    if groups := ends.groups:
        penalized[groups.member] |= np.repeat(groups.strength[1] > groups.strength[0], groups.sizes)
    if bounds or not penalized.all():
        limit = solve(replace(weakest, terms=(*weakest.terms, _pinned(np.flatnonzero(penalized), limit[0]))))
    gradient = ends.loss.evaluate(limit)[1][0]
    fixed = Description.of(weakest.layout.pieces, limit)
    grown = Description.of(lay_out(growth, ends.size, 1).pieces, limit)
    pulls = np.concatenate([-gradient - fixed.right[0], gradient + fixed.left[0]])
    resistance = np.concatenate([grown.right[0], -grown.left[0]])
    pulled = np.tile(penalized, 2) & (pulls > ROUNDING * (1 + np.abs(limit).sum()))
    pulls += 0 if ends.loss.is_quadratic else NEWTON_ERROR
    top, pulls, resistance = 0.0, np.where(pulled, pulls, 0).reshape(2, -1), resistance.reshape(2, -1)
    if groups:
        reached = np.logical_or.reduceat(penalized[groups.member], groups.start[:-1])
        if np.any(reached & np.logical_or.reduceat(limit[0, groups.member] != 0, groups.start[:-1])):
            return np.inf
        top = _group_strength(groups, pulls[:, groups.member], resistance[:, groups.member])
        pulls[:, groups.member] = 0
    return float(np.max(pulls[pulls > 0] / np.abs(np.maximum(resistance[pulls > 0], 0)), initial=top))


def _pinned(columns: Indices, coef: Floats) -> Separable:
    ones = np.ones(len(columns))
    return Separable(columns, ones, coef[columns], ones, Table.elastic(np.array([np.inf]), np.zeros(1)), None)


def _group_strength(groups: Groups, pulls: Floats, resistance: Floats) -> float:
    """Return the least strength that holds every group at 0, given its members' pulls and their own resistance.

    What a group cannot hold is convex in the strength, so Newton's method climbs to its root from below.
    """
    (fixed, unit), first = groups.strength, groups.start[:-1]
    pulls, resistance, strength = pulls / groups.scale, resistance / groups.scale, 0.0
    for _ in range(MOST_NEWTON_STEPS):
        left = np.maximum(pulls - strength * resistance, 0)
        push, relief = (np.add.reduceat(np.sum(left * part, axis=0), first) for part in (left, resistance))
        push = np.sqrt(push)
        unheld = push - fixed - strength * (unit - fixed)
        step = np.max(unheld / (relief / push + unit - fixed), where=unheld > 0, initial=0)
        if not ROUNDING * strength < step < np.inf:
            break
        strength += step
    return float((strength + step) * (1 + GROUP_MARGIN))


def _steepness(growth: list[Piecewise]) -> Floats:
    """Return how steep or how curved one unit of strength makes each row's penalty, where the loss has 1."""
    sizes = [np.empty(0)]
    for term in growth:
        lengths = term.scale if isinstance(term, Separable) else np.sqrt(term.matrix.power(2).sum(axis=1))
        slope, curvature = np.abs(term.table.slope).max(), term.table.curvature.max()
        sizes.append(term.weight * lengths * (slope + curvature * lengths))
    return np.concatenate(sizes)


def _norm_steepness(term: GroupNorms | Convex) -> Floats:
    """The same for other terms, from their cost along a few directions."""
    count, sizes = term.columns.max() + 1, []
    for coef in np.full((1, count), 2.0), 2 + np.cos(np.arange(count))[None]:
        far, near = (np.diff(term.value(np.repeat(at, 2, axis=0)))[0] for at in (coef, coef / 2))
        sizes.append(abs(far - near) / term.columns.size)
    return np.array([size for size in sizes if 0 < size < np.inf])


def _search(problem_at: ProblemAt, solve: Solve, measure: Measure, natural: tuple[float, float]) -> Reach:
    """Solve a coarse path, widened until the fit is still at both ends, and read the range off it."""
    decade = PROBES_PER_DECADE
    low, high = (round(decade * np.log10(strength)) for strength in natural)

    def probe(start: int, stop: int, least_share: float = 1) -> tuple[Floats, Floats]:
        """Return exponents and their fits. Those that fail are left out, if enough others pass."""
        exponents = np.arange(start, stop, -1) / decade
        try:
            return exponents, solve(problem_at(10**exponents))
        except NotCertified as failure:
            if np.mean(passed := failure.result.verdict.passed) < least_share:
                raise
            return exponents[passed], failure.result.coef[passed]

    def way_from_start(fits: Floats) -> Floats:
        """Return how far each fit is from the first, as a share of the last one's distance: by the most of measures."""
        distances = [(weight, found) for weight, found in measure(fits) if found[-1] > STILL]
        return np.asarray(
            np.max([np.zeros(len(fits)), *(weight * found / found[-1] for weight, found in distances)], axis=0)
        )

    high, low = high + 4 * decade, low - 2 * decade
    exponents, fits = probe(high, low, 0.5)
    was_still, extension = not way_from_start(fits).any(), DECADES_PER_EXTENSION * decade
    try:
        for _ in range(MOST_EXTENSIONS):
            if not (way := way_from_start(fits)).any() or way[decade] > NEAR_LIMIT / 10:
                exponents, fits = map(
                    np.concatenate, zip(probe(high + extension, high), (exponents, fits), strict=True)
                )
                high += extension
        for _ in range(MOST_EXTENSIONS):
            if way_from_start(fits[::-1])[decade] > NEAR_LIMIT / 10:
                exponents, fits = map(np.concatenate, zip((exponents, fits), probe(low, low - extension), strict=True))
                low -= extension
    except NotCertified:
        pass  # strengths this extreme are past what rounding allows, so the range ends before them

    from_top, from_bottom = way_from_start(fits), way_from_start(fits[::-1])
    drift = ROUNDING * 10 ** exponents[0] / natural[1]  # how far rounding alone can move a fit at such strengths
    if not from_top.any() or (was_still and measure(fits)[0][1][-1] < drift):
        return Reach(natural[0])
    frozen = int(np.argmax(from_top > FROZEN))
    if frozen > decade and from_top[frozen] > 100 * FROZEN:
        return Reach(10 ** exponents[frozen - 1])
    top, bottom = _crossing(exponents, from_top), _crossing(exponents[::-1], from_bottom)
    return Reach(10**top, 10 ** min(bottom, top - 1))


def _crossing(exponents: Floats, shares: Floats) -> float:
    """Return the exponent at which the share of the way from a limit first reaches NEAR_LIMIT."""
    rising = np.maximum.accumulate(np.maximum(shares, FROZEN))
    return float(np.interp(np.log(NEAR_LIMIT), np.log(rising), exponents))
