"""Cox's negative log partial likelihood, with ties by Efron's rule or Breslow's."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.losses import risk_sets
from pensolve_backends.losses.likelihood import differences
from pensolve_backends.losses.predictor import Predictor


class Cox:
    """Implements `Likelihood`.

    Each event adds log(R − fraction·D), times the mean weight of the events tied with it. R sums weight·e^η over
    the rows at risk and D over those tied events; the fractions are 0, 1/d, 2/d, … for Efron and 0 for Breslow.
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
        self._starts = np.cumsum(counts) - counts
        self._time = np.repeat(np.arange(len(times)), counts)
        self._fraction = efron * (np.arange(counts.sum()) - self._starts[self._time]) / counts[self._time]
        tied = np.bincount(self._last[event], shares[event], len(times))
        self._weight = (tied / counts)[self._time]
        self._sets = risk_sets.RiskSets(self._last, event.copy(), shares, self._time, self._fraction, self._weight)
        # Scaling the weights to sum to 1 shifts the likelihood, and its perfect fit alike, by a constant.
        self._saturated = self._weight @ np.log(tied[self._time] * (1 - self._fraction))
        self.perfect = float(self._saturated + self._weight.sum() * np.log(weights.sum()))

    def take(self, rows: slice, dtype: DTypeLike = float) -> None:
        """Risk sets tie the rows together, so they cannot be split."""

    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]:
        values, expected, _ = self._sums(eta[:, 0])
        expected -= self.shares * self._event
        return values - self._saturated, expected[:, None]

    def row_curvatures(self, eta: Floats) -> Floats:
        return np.asarray(self._sums(eta)[1][0])

    def hessian(self, eta: Floats, predictor: Predictor, columns: Indices) -> Floats:
        (_, expected, found), matrix = self._sums(eta), predictor.root(columns).dense()
        means = np.empty((len(columns), len(self._time)))
        risk_sets.sum_each(self._sets, found, np.multiply(matrix.T, found.risks, order="C"), means)
        means *= np.sqrt(self._weight) / found.sums
        matrix *= np.sqrt(np.maximum(expected, 0)).T
        return np.asarray(matrix.T @ matrix - means @ means.T)

    def margins(self, eta: Floats) -> tuple[sp.csr_array, Floats]:
        """One event at each time against the rows that leave the risk set then, and against one at the next time."""
        events = np.flatnonzero(self._event)
        leaders = events[np.unique(self._last[events], return_index=True)[1]]
        rows = np.setdiff1d(np.flatnonzero(self._at_risk), leaders)
        higher, lower = np.append(leaders[self._last[rows]], leaders[1:]), np.append(rows, leaders[:-1])
        # A pair pulls at least as hard as the lower row's part in the higher one's risk set.
        found, times = self._sums(eta)[2], self._last[higher]
        parts = self.shares[lower] * np.exp(eta[0, lower] - found.levels[times]) / found.sums[self._starts[times]]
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
            joined += self._by_time(others) @ cp.exp(logs[others] - survived[self._last[others]])
        if count > 1:
            joined += later @ (cp.exp(survived[:-1] - survived[1:]) + cp.exp(died[:-1] - survived[1:]))
        remaining = died[self._time] + np.log(1 - self._fraction)
        constraints = [
            self._by_time(events) @ cp.exp(logs[events] - died[self._last[events]]) <= 1,
            joined + cp.exp(died - 50 - survived) <= 1,  # the last term keeps an empty set's log finite
            cp.exp(survived[self._time] - at_risk) + cp.exp(remaining - at_risk) <= 1,
        ]
        return self._weight @ at_risk - (self.shares * self._event) @ eta[:, 0] - self._saturated, constraints

    def _by_time(self, rows: Indices) -> sp.csr_array:
        """Return the matrix that sums some rows' values by their last event time."""
        cells = self._last[rows], np.arange(len(rows))
        return sp.csr_array((np.ones(len(rows)), cells), shape=(len(self._counts), len(rows)))

    def _sums(self, eta: Floats) -> tuple[Floats, Floats, risk_sets.Sums]:
        values, expected, found = np.empty(len(eta)), np.empty(eta.shape), risk_sets.Sums.of(self._sets)
        risk_sets.evaluate(self._sets, np.array(eta, order="C"), found, values, expected)
        return values, expected, found
