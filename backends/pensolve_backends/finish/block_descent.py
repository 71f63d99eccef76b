"""The kernel for group norms: descent on a Gram matrix, a group at a time, with Anderson's extrapolation."""

from typing import NamedTuple

import numpy as np

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.compiled import FALSE, inlined, kernel, merged, subroutine
from pensolve_backends.coordinate import around, minimize
from pensolve_backends.finish import cholesky
from pensolve_backends.finish.anderson import Trail, extrapolate
from pensolve_backends.groups import Groups, norm_of, unbalanced
from pensolve_backends.layout import Pieces

# Steps within a group cost far less than passing their effect on to all other groups.
STEPS_PER_VISIT = 3
# The norm's own slope is matched to this share of its strength. The secant method gets there in a few tries.
MATCHED, MOST_TRIES = 1e-13, 100
# A step that starts far from matched is followed by others, so it need remove only all but this share of the miss.
NEARLY_MATCHED = 0.01


class Blocks(NamedTuple):
    """A quadratic and the terms over a working set. `bound` is a diagonal above each group's own Hessian.

    `local` is room for one group's values, slopes and minimizer.
    """

    hessian: Floats
    bound: Floats
    groups: Groups
    pieces: Pieces
    local: Floats


@kernel
def fill_bound(hessian: Floats, groups: Groups, bound: Floats) -> None:
    """Sum each row of each group's block, scaled as a correlation matrix would be (Gershgorin)."""
    for group in range(len(groups.start) - 1):
        members = groups.member[groups.start[group] : groups.start[group + 1]]
        for j in members:
            bound[j] = 0.0
            for other in members:
                if hessian[other, other] > 0:
                    bound[j] += abs(hessian[j, other]) * np.sqrt(hessian[j, j] / hessian[other, other])


@kernel
def follow_groups(
    model: Blocks, points: Indices, states: Floats, given: int, allowed: Floats, rounds: int, trail: Trail
) -> int:
    """Solve points in turn, in place, and return how many were solved before one needed more rounds.

    A state is coefficients followed by their gradient, so that one sum extrapolates both.
    The first `given` states are starts. Each later point starts from those before it.
    """
    for at, point in enumerate(points):
        state = states[at]
        if at >= given:
            for i in range(len(state)):
                state[i] = states[at - 1, i]
                trail.goal[i] = 2 * state[i] - states[max(at - 2, 0), i]
            _leap(model, point, state, trail.goal)
        if not _descend(model, point, state, allowed[at], rounds, trail):
            return at
    return len(points)


@merged
def _descend(model: Blocks, point: int, state: Floats, allowed: Floats, rounds: int, trail: Trail) -> bool:
    """Each group meets its allowance when visited, but later steps can spoil that. So a last sweep only checks."""
    size, checks = len(allowed), FALSE
    for _ in range(rounds):
        for sweep in range(len(trail.steps)):
            still, step, result = True, trail.steps[sweep], trail.results[sweep]
            for i in range(size):
                step[i] = -state[i]
            for group in range(len(model.groups.start) - 1):
                still &= _visit(model, point, group, state[:size], state[size:], allowed, checks)
            if still and checks:
                return True
            checks = still
            for i in range(len(state)):
                step[i], result[i] = step[i] + state[i], state[i]
        extrapolate(trail, size, len(state))
        _leap(model, point, state, trail.goal)
    return False


@inlined
def _visit(model: Blocks, point: int, group: int, x: Floats, gradient: Floats, allowed: Floats, checks: bool) -> bool:
    """Take a few proximal steps in one group. Return whether it was within its allowance; a check then takes none."""
    local = model.local
    groups, first, last = model.groups, model.groups.start[group], model.groups.start[group + 1]
    members, values, slopes, best = groups.member[first:last], local[0], local[1], local[2]
    for slot, j in enumerate(members):
        values[slot], slopes[slot] = x[j], gradient[j]
    still, norm = True, norm_of(groups, group, x)
    for attempt in range(STEPS_PER_VISIT if len(members) > 1 else 1):
        norm, settled = _step(model, point, group, norm, local), True
        stiffness = groups.strength[point, group] / norm if norm else 0.0
        for slot, j in enumerate(members):
            step = best[slot] - values[slot]
            if step != 0:
                own = around(model.pieces, point, groups.coordinate[first + slot], best[slot]).left_curvature
                settled &= (
                    abs(step) * (model.bound[j] + own + stiffness * groups.scale[first + slot] ** 2) <= allowed[j]
                )
                values[slot] = best[slot]
                for other in range(len(members)):
                    slopes[other] += step * model.hessian[j, members[other]]
        if checks and settled and not attempt:
            return True
        still &= settled or attempt > 0
        if settled:
            break
    for slot, j in enumerate(members):
        if values[slot] != x[j]:
            cholesky.add_multiple(gradient, values[slot] - x[j], model.hessian[j], len(x))
            x[j] = values[slot]
    return still


@inlined
def _step(model: Blocks, point: int, group: int, norm: float, local: Floats) -> float:
    """Minimize the terms plus the diagonal bound on the loss, and return the norm of the minimizer.

    Given that norm, the group's cost acts as a ridge of strength/norm. So guess it, until the minimizer agrees.
    """
    groups, first = model.groups, model.groups.start[group]
    count, strength, push, widest = groups.start[group + 1] - first, groups.strength[point, group], 0.0, 0.0
    values, slopes, best = local[0], local[1], local[2]
    for slot in range(count):
        bound, scale, best[slot] = model.bound[groups.member[first + slot]], groups.scale[first + slot], 0.0
        at_zero = slopes[slot] - bound * values[slot]
        push += (unbalanced(model.pieces, point, groups.coordinate[first + slot], at_zero) / scale) ** 2
        widest = max(widest, bound / scale**2)
    push = np.sqrt(push)
    if push <= strength:
        return 0.0
    low, high, enough, before, miss_before = 0.0, np.inf, MATCHED, 0.0, -1.0 + strength / push
    guess = norm or ((push - strength) / widest if push < np.inf and widest else 1.0)
    for attempt in range(MOST_TRIES):
        found, stiffness = 0.0, strength / guess
        for slot in range(count):
            bound, scale = model.bound[groups.member[first + slot]], groups.scale[first + slot]
            at_zero, curvature = slopes[slot] - bound * values[slot], bound + stiffness * scale**2
            best[slot] = minimize(model.pieces, point, groups.coordinate[first + slot], 0.0, at_zero, curvature)
            found += (scale * best[slot]) ** 2
        found = np.sqrt(found)
        miss = guess / found - 1  # rises with the guess, and nearly in a straight line
        enough = enough if attempt else max(MATCHED, NEARLY_MATCHED * min(abs(miss), 1.0))
        if not (strength and abs(miss) > enough and miss != miss_before):
            break
        low, high = (guess, high) if miss < 0 else (low, guess)
        before, miss_before, guess = guess, miss, guess - miss * (guess - before) / (miss - miss_before)
        if not low < guess < high:
            guess = (low + high) / 2 if high < np.inf else 4 * low
    return float(found)


@subroutine
def _leap(model: Blocks, point: int, state: Floats, goal: Floats) -> None:
    """Move to a guessed state, with no group leaving 0 and no coefficient passing a corner, if that gains."""
    groups, size, rise = model.groups, len(state) // 2, 0.0
    for group in range(len(groups.start) - 1):
        norm, growth = norm_of(groups, group, state), 0.0
        for entry in range(groups.start[group], groups.start[group + 1]):
            j = groups.member[entry]
            x, guess, penalty = state[j], goal[j], around(model.pieces, point, groups.coordinate[entry], state[j])
            goal[j] = x if penalty.on_corner or not norm else min(max(guess, penalty.below), penalty.above)
            if goal[j] != guess:
                cholesky.add_multiple(goal[size:], goal[j] - guess, model.hessian[j], size)
            step = goal[j] - x
            if step != 0:
                rise += step * (penalty.left + penalty.left_curvature * step / 2)
                growth += groups.scale[entry] ** 2 * step * (2 * x + step)
        if growth != 0:
            rise += groups.strength[point, group] * growth / (norm + norm_of(groups, group, goal))
    for j in range(size):
        rise += (goal[j] - state[j]) * (goal[size + j] + state[size + j]) / 2
    if rise < 0:
        for i in range(len(state)):
            state[i] = goal[i]
