"""Group norms as kernels meet them: disjoint groups, their slopes, and their curvature."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.compiled import inlined, kernel
from pensolve_backends.coordinate import around
from pensolve_backends.layout import Pieces
from pensolve_backends.terms import GroupNorms


class GroupState(NamedTuple):
    """For each point: every coefficient's slope from its group; each group's norm; the norms' total cost.

    A group at 0 gives the slopes that best balance the other forces, and `pulls` says by how much they fall short.
    """

    forces: Floats
    norms: Floats
    pulls: Floats
    value: Floats


class Groups(NamedTuple):
    """Group g has the entries `start[g]` to `start[g + 1]`, and at each point costs strength·‖scale·x[member]‖₂.

    `coordinate` is a member's place in the pieces, which differs from its place in x within a working set.
    """

    start: Indices
    member: Indices
    coordinate: Indices
    scale: Floats
    strength: Floats

    @staticmethod
    @np.errstate(over="ignore", invalid="ignore")  # no solution can then be certified
    def of(terms: Sequence[GroupNorms]) -> "Groups":
        sizes = np.concatenate([np.diff(term.starts) for term in terms])
        columns, scale = (
            np.concatenate([term.columns for term in terms]),
            np.concatenate([term.scale for term in terms]),
        )
        strength = np.hstack([np.outer(term.strength, term.weight) for term in terms])
        return Groups(np.append(0, np.cumsum(sizes)), columns, columns, scale, strength)

    @property
    def sizes(self) -> Indices:
        return self.start[1:] - self.start[:-1]

    def whole(self, columns: Indices) -> Indices:
        """Return some columns together with all others in their groups, ascending."""
        reached = np.logical_or.reduceat(np.isin(self.member, columns), self.start[:-1])
        return np.union1d(columns, self.member[np.repeat(reached, self.sizes)])

    def within(self, working: Indices) -> "Groups":
        """Return the groups of a working set that splits none. Any other coefficient is a group that is free."""
        inside = np.isin(self.member, working)
        kept, member = inside[self.start[:-1]], np.searchsorted(working, self.member[inside])
        alone = np.setdiff1d(np.arange(len(working)), member, assume_unique=True)
        start = np.cumsum(np.concatenate([[0], self.sizes[kept], np.ones(len(alone), np.int64)]))
        member, strength = np.append(member, alone), np.zeros((len(self.strength), len(start) - 1))
        strength[:, : kept.sum()] = self.strength[:, kept]
        return Groups(start, member, working[member], np.append(self.scale[inside], np.ones(len(alone))), strength)

    def spread(self, per_group: NDArray[Any], width: int) -> NDArray[Any]:
        """Give each coefficient its group's number, or 0."""
        spread = np.zeros((len(per_group), width), per_group.dtype)
        spread[:, self.member] = np.repeat(per_group, self.sizes, axis=1)
        return spread

    def are_in_use(self, x: Floats) -> Mask:
        """Return, for each coefficient, whether any in its group is off 0."""
        return self.spread(np.logical_or.reduceat(x[:, self.member] != 0, self.start[:-1], axis=1), x.shape[1])

    def l1_strengths(self, points: Indices, width: int) -> Floats:
        """Return each coefficient's part of its group's strength: λ·s, for the group lasso."""
        return self._per_member(self.strength[points], width)

    def spare(self, state: GroupState, width: int) -> Floats:
        """Return how much harder each coefficient of a group at 0 could be pulled, all at once, without moving it."""
        return self._per_member(np.maximum(-state.pulls, 0) * (state.norms == 0), width)

    def _per_member(self, norms: Floats, width: int) -> Floats:
        parts = self.spread(norms / np.sqrt(self.sizes), width)
        parts[:, self.member] *= self.scale
        return parts

    def state(self, pieces: Pieces, points: Indices, x: Floats, gradients: Floats) -> GroupState:
        norms, pulls = np.empty((2, len(x), len(self.start) - 1))
        state = GroupState(np.zeros(x.shape), norms, pulls, np.zeros(len(x)))
        _describe(self, pieces, points, np.ascontiguousarray(x), np.ascontiguousarray(gradients), state)
        return state

    def curvature(self, point: int, x: Floats, columns: Indices) -> Floats:
        """Return the norms' Hessian on some coefficients. Groups at 0 add nothing."""
        scale, group = np.zeros(len(x)), np.zeros(len(x), np.int64)
        scale[self.member], group[self.member] = self.scale, np.repeat(np.arange(len(self.sizes)), self.sizes)
        norms = np.sqrt(np.bincount(group, (scale * x) ** 2))
        scale, group = scale[columns], group[columns]
        inverse = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)[group]
        root, direction = scale * np.sqrt(self.strength[point, group] * inverse), scale * x[columns] * inverse
        return np.asarray(np.diag(root**2) - np.outer(root * direction, root * direction) * (group[:, None] == group))


@inlined
def norm_of(groups: Groups, group: int, x: Floats) -> float:
    total = 0.0
    for entry in range(groups.start[group], groups.start[group + 1]):
        total += (groups.scale[entry] * x[groups.member[entry]]) ** 2
    return float(np.sqrt(total))


@inlined
def unbalanced(pieces: Pieces, point: int, coordinate: int, gradient: float) -> float:
    """Return the part of a gradient at 0 that the coefficient's own terms cannot balance."""
    if pieces.first[coordinate] == pieces.first[coordinate + 1]:
        return gradient
    slopes = around(pieces, point, coordinate, 0.0)
    return min(max(gradient + slopes.left, 0.0), gradient + slopes.right)


@kernel
def _describe(groups: Groups, pieces: Pieces, points: Indices, x: Floats, gradients: Floats, state: GroupState) -> None:
    for t, point in enumerate(points):
        values, forces = x[t], state.forces[t]
        for group in range(len(groups.start) - 1):
            strength, norm, push = groups.strength[point, group], norm_of(groups, group, values), 0.0
            for entry in range(groups.start[group], groups.start[group + 1]):
                j, scale = groups.member[entry], groups.scale[entry]
                if norm:
                    forces[j] = strength * scale * (scale * values[j] / norm)
                else:
                    forces[j] = -unbalanced(pieces, point, groups.coordinate[entry], gradients[t, j])
                    push += (forces[j] / scale) ** 2
            push = np.sqrt(push)
            if push > strength:
                for entry in range(groups.start[group], groups.start[group + 1]):
                    j = groups.member[entry]
                    forces[j] = forces[j] * (strength / push) if push < np.inf else 0.0
            state.norms[t, group], state.pulls[t, group] = norm, push - strength
            state.value[t] += strength * norm
