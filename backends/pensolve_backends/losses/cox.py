"""Cox's negative log partial likelihood, with ties by Efron's rule or Breslow's."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.compiled import kernel
from pensolve_backends.losses.likelihood import differences
from pensolve_backends.losses.predictor import Predictor


class _Sums(NamedTuple):
    """For each point: each row's weight·e^η and each event's sum, both over e^level of their time.

    `decay` takes a sum from the level of one time to that of the next.
    """

    risks: Floats
    levels: Floats
    decay: Floats
    sums: Floats


class Cox:
    """Implements `Likelihood`.

    Each event adds log(R − fraction·D), times the mean weight of the events tied with it. R sums weight·e^η over
    the rows at risk and D over those tied events; the fractions are 0, 1/d, 2/d, … for Efron and 0 for Breslow.
    Each time's sums are measured from the largest η then at risk, so none overflows or vanishes.
    """

    outputs, is_steady = 1, True

    def __init__(self, time: Floats, event: Mask, weights: Floats, *, efron: bool) -> None:
        self.shares = shares = weights / weights.sum()
        self._event = event
        times, counts = np.unique(time[event], return_counts=True)
        # A row is at risk up to its last event time. Times are numbered from the latest, so risk sets grow.
        self._last = len(times) - np.searchsorted(times, time, side="right")
        self._at_risk = self._last < len(times)
        self._counts = counts = counts[::-1]
        self._joins, self._dies = (self._by_time(rows) for rows in (self._at_risk, event))
        self._starts = np.cumsum(counts) - counts
        self._time = np.repeat(np.arange(len(times)), counts)
        self._fraction = efron * (np.arange(counts.sum()) - self._starts[self._time]) / counts[self._time]
        tied = self._dies @ shares
        self._weight = (tied / counts)[self._time]
        # Scaling the weights to sum to 1 shifts the likelihood, and its perfect fit alike, by a constant.
        self._saturated = self._weight @ np.log(tied[self._time] * (1 - self._fraction))
        self.perfect = float(self._saturated + self._weight.sum() * np.log(weights.sum()))

    def take(self, rows: slice, dtype: DTypeLike = float) -> None:
        """Risk sets tie the rows together, so they cannot be split."""

    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]:
        found, died = self._sums(eta[:, 0]), self.shares * self._event
        shortfall = found.levels[:, self._last[self._event]] - eta[:, 0, self._event]
        values = np.log(found.sums) @ self._weight + shortfall @ died[self._event] - self._saturated
        return values, (self._expected(found) - died)[:, None]

    def row_curvatures(self, eta: Floats) -> Floats:
        return np.asarray(self._expected(self._sums(eta))[0])

    def hessian(self, eta: Floats, predictor: Predictor, columns: Indices) -> Floats:
        found, matrix = self._sums(eta), predictor.root(columns).dense()
        means = self._per_event(matrix.T * found.risks, found.decay) * (np.sqrt(self._weight) / found.sums)
        matrix *= np.sqrt(np.maximum(self._expected(found), 0)).T
        return np.asarray(matrix.T @ matrix - means @ means.T)

    def margins(self, eta: Floats) -> tuple[sp.csr_array, Floats]:
        """One event at each time against the rows that leave the risk set then, and against one at the next time."""
        leaders = self._dies.indices[self._dies.indptr[:-1]].astype(np.int64)
        rows = np.setdiff1d(np.flatnonzero(self._at_risk), leaders)
        higher, lower = np.append(leaders[self._last[rows]], leaders[1:]), np.append(rows, leaders[:-1])
        # A pair pulls at least as hard as the lower row's part in the higher one's risk set.
        found, times = self._sums(eta), self._last[higher]
        parts = self.shares[lower] * np.exp(eta[0, lower] - found.levels[0, times]) / found.sums[0, self._starts[times]]
        tied = np.append(self._event[rows], np.zeros(len(leaders) - 1, np.bool_))
        return differences(higher, lower, eta.size), np.where(tied, np.inf, self.shares[higher] * parts)

    def constants(self, offset: Floats) -> Floats:
        return np.zeros(1)

    def expression(self, eta: Any) -> tuple[Any, list[Any]]:
        """Each log sum is a variable, bounded by the one before it, which keeps the size linear in the rows."""
        import cvxpy as cp

        logs, count = eta[:, 0] + np.log(self.shares), len(self._counts)
        died, survived, at_risk = cp.Variable(count), cp.Variable(count), cp.Variable(len(self._time))
        events, others = np.flatnonzero(self._event), np.flatnonzero(self._at_risk & ~self._event)
        later = sp.eye_array(count, count - 1, k=-1)
        joined = 0
        if others.size:
            joined += self._joins[:, others] @ cp.exp(logs[others] - survived[self._last[others]])
        if count > 1:
            joined += later @ (cp.exp(survived[:-1] - survived[1:]) + cp.exp(died[:-1] - survived[1:]))
        remaining = died[self._time] + np.log(1 - self._fraction)
        constraints = [
            self._dies[:, events] @ cp.exp(logs[events] - died[self._last[events]]) <= 1,
            joined + cp.exp(-50 - survived) <= 1,  # the last term keeps an empty set's log finite
            cp.exp(survived[self._time] - at_risk) + cp.exp(remaining - at_risk) <= 1,
        ]
        return self._weight @ at_risk - (self.shares * self._event) @ eta[:, 0] - self._saturated, constraints

    def _by_time(self, rows: Mask) -> sp.csr_array:
        """Return the matrix that sums these rows by their last event time."""
        cells = self._last[rows], np.flatnonzero(rows)
        return sp.csr_array((np.ones(rows.sum()), cells), shape=(len(self._counts), len(rows)))

    def _per_event(self, values: Floats, decay: Floats) -> Floats:
        """Return R − fraction·D for each event, for each row of values."""
        at_risk = _running_sums(values @ self._joins.T, decay)
        return np.asarray(at_risk[:, self._time] - self._fraction * (values @ self._dies.T)[:, self._time])

    def _sums(self, eta: Floats) -> _Sums:
        highest = np.maximum.reduceat(eta[:, self._joins.indices], self._joins.indptr[:-1], axis=1)
        levels = np.maximum.accumulate(highest, axis=1)
        own = levels[:, np.minimum(self._last, len(self._counts) - 1)]
        risks, decay = self.shares * np.exp(np.where(self._at_risk, eta - own, -np.inf)), np.exp(-np.diff(levels))
        return _Sums(risks, levels, decay, self._per_event(risks, decay))

    def _expected(self, found: _Sums) -> Floats:
        """Return each row's expected share of the events."""
        hazards = self._weight / found.sums
        total, spared = (np.add.reduceat(part, self._starts, axis=1) for part in (hazards, hazards * self._fraction))
        cumulative = _running_sums(total[:, ::-1], found.decay[:, ::-1])[:, ::-1]
        return np.asarray(found.risks * (cumulative @ self._joins - spared @ self._dies))


def _running_sums(values: Floats, decay: Floats) -> Floats:
    """Accumulate along each row, scaling by `decay` at each step. One row of `decay` may serve them all."""
    sums = np.array(values, order="C")
    _accumulate(sums, np.array(decay, order="C"))
    return sums


@kernel
def _accumulate(sums: Floats, decay: Floats) -> None:
    for row in range(len(sums)):
        line, factors = sums[row], decay[row % len(decay)]
        for step in range(len(factors)):
            line[step + 1] += line[step] * factors[step]
