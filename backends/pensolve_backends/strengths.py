"""The range of a penalty's strength over which the fit moves."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pensolve_backends.arrays import Floats
from pensolve_backends.certificate import ROUNDING
from pensolve_backends.coordinate import Description, rest
from pensolve_backends.layout import lay_out
from pensolve_backends.pipeline import NotCertified
from pensolve_backends.problem import Problem
from pensolve_backends.terms import Piecewise, Separable, Table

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
    ends = problem_at(np.array([0.0, 1.0]))
    growth = [grown for term in ends.piecewise if (grown := _growth(term))]
    if not growth:
        return Reach(1.0)
    if all(isinstance(term, Separable) for term in ends.terms):
        top = _freezing_strength(ends, growth, solve)
        if top < np.inf:
            return Reach(top or 1.0)  # at 0, every strength gives the same fit

    def measure(fits: Floats) -> list[tuple[float, Floats]]:
        moved = ends.user_coef(fits - fits[0]).reshape(len(fits), -1)
        by_weights = [(WEIGHTS_COUNT, np.linalg.norm(moved, axis=1))] if as_weights else []
        return [(1.0, ends.loss.distances(fits[:1], fits)), *by_weights]

    return _search(problem_at, solve, measure, _natural_strengths(growth, ends.size))


def _growth(term: Piecewise) -> Piecewise | None:
    """Return what one unit of strength adds to a term, if anything."""
    table = term.table
    if table.is_constraint:
        return None
    added = [np.diff(part, axis=0) for part in (table.constant, table.slope, table.curvature)]
    return replace(term, table=Table(table.knots[1:], *added)) if np.any(added) else None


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
    if bounds or not penalized.all():
        columns, pin = np.flatnonzero(penalized), Table.elastic(np.array([np.inf]), np.zeros(1))
        ones = np.ones(len(columns))
        limit = solve(
            replace(weakest, terms=(*weakest.terms, Separable(columns, ones, limit[0, columns], ones, pin, None)))
        )
    gradient = ends.loss.evaluate(limit)[1][0]
    fixed = Description.of(weakest.layout.pieces, limit)
    added = Description.of(lay_out(growth, ends.size, 1).pieces, limit)
    pulls = np.concatenate([-gradient - fixed.right[0], gradient + fixed.left[0]])
    resistance = np.concatenate([added.right[0], -added.left[0]])
    pulled = np.tile(penalized, 2) & (pulls > ROUNDING * (1 + np.abs(limit).sum()))
    pulls += 0 if ends.loss.is_quadratic else NEWTON_ERROR
    return float(np.max(pulls[pulled] / np.abs(np.maximum(resistance[pulled], 0)), initial=0))


def _natural_strengths(growth: list[Piecewise], size: int) -> tuple[float, float]:
    """Return the least and greatest strength at which some row's penalty is as steep or as curved as the loss."""
    sizes = []
    for term in growth:
        lengths = np.sqrt(term.coupled(size).matrix.power(2).sum(axis=1))
        slope, curvature = np.abs(term.table.slope).max(), term.table.curvature.max()
        sizes.append(term.weight * lengths * (slope + curvature * lengths))
    every = np.concatenate(sizes)
    return 1 / every.max(), size / every.min()


def _search(problem_at: ProblemAt, solve: Solve, measure: Measure, natural: tuple[float, float]) -> Reach:
    """Solve a coarse path, widened until the fit is still at both ends, and read the range off it."""
    decade = PROBES_PER_DECADE
    low, high = (round(decade * np.log10(strength)) for strength in natural)

    def probe(start: int, stop: int) -> Floats:
        return solve(problem_at(10 ** (np.arange(start, stop, -1) / decade)))

    def way_from_start(fits: Floats) -> Floats:
        """Return how far each fit is from the first, as a share of the last one's distance: by the most of measures."""
        distances = [(weight, found) for weight, found in measure(fits) if found[-1] > STILL]
        return np.asarray(
            np.max([np.zeros(len(fits)), *(weight * found / found[-1] for weight, found in distances)], axis=0)
        )

    high, low = high + 4 * decade, low - 2 * decade
    fits = probe(high, low)
    extension = DECADES_PER_EXTENSION * decade
    try:
        for _ in range(MOST_EXTENSIONS):
            if not (way := way_from_start(fits)).any() or way[decade] > NEAR_LIMIT / 10:
                fits = np.concatenate([probe(high + extension, high), fits])
                high += extension
        for _ in range(MOST_EXTENSIONS):
            if way_from_start(fits[::-1])[decade] > NEAR_LIMIT / 10:
                fits = np.concatenate([fits, probe(low, low - extension)])
                low -= extension
    except NotCertified:
        pass  # strengths this extreme are past what rounding allows, so the range ends before them

    exponents = (high - np.arange(len(fits))) / decade
    from_top, from_bottom = way_from_start(fits), way_from_start(fits[::-1])
    if not from_top.any():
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
