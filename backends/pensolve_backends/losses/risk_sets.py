"""The kernels behind Cox's likelihood: sums over the rows at risk, which grow from the latest time to the earliest.

Each time's sums are measured from its `level`, the largest η then at risk, so none overflows or vanishes.
"""

from typing import NamedTuple

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.compiled import kernel, subroutine


class RiskSets(NamedTuple):
    """Each row's last time at risk (one past the others if it has none), its event and its share of the weight.

    Then each event's time, its fraction of the tied events to leave out, and its weight. Times count from the latest.
    """

    last: Indices
    event: Mask
    shares: Floats
    time: Indices
    fraction: Floats
    weight: Floats


class Sums(NamedTuple):
    """At one point: each row's weight·e^η, each event's sum, and each time's level.

    `decay` takes a sum from the level of the time before. `by_time` is room for two more numbers a time.
    """

    risks: Floats
    sums: Floats
    levels: Floats
    decay: Floats
    by_time: Floats

    @staticmethod
    def of(sets: RiskSets) -> "Sums":
        slots = sets.time[-1] + 2 if len(sets.time) else 1
        return Sums(*(np.empty(shape) for shape in (len(sets.last), len(sets.time), slots, slots, (slots, 2))))


@kernel
def evaluate(sets: RiskSets, eta: Floats, found: Sums, values: Floats, expected: Floats) -> None:
    """Fill each point's loss and its rows' expected shares of the events. `found` is left at the last point."""
    levels, decay, by_time, never = found.levels, found.decay, found.by_time, len(found.levels) - 1
    for point in range(len(eta)):
        for time in range(len(levels)):
            levels[time] = -np.inf
        for row, time in enumerate(sets.last):
            levels[time] = max(levels[time], eta[point, row])
        for time in range(1, never):
            rise = levels[time] - levels[time - 1]
            decay[time], levels[time] = np.exp(-rise) if rise > 0 else 1.0, max(levels[time], levels[time - 1])
        value = 0.0
        for row, time in enumerate(sets.last):
            shortfall = levels[time] - eta[point, row]
            found.risks[row] = sets.shares[row] * np.exp(-shortfall) if time < never else 0.0
            value += sets.shares[row] * shortfall if sets.event[row] else 0.0
        _per_event(sets, found, found.risks, found.sums)
        _clear(by_time)
        for event, time in enumerate(sets.time):
            value += sets.weight[event] * np.log(found.sums[event])
            hazard = sets.weight[event] / found.sums[event]
            by_time[time, 0] += hazard
            by_time[time, 1] += hazard * sets.fraction[event]
        for time in range(never - 1, 0, -1):
            by_time[time - 1, 0] += by_time[time, 0] * decay[time]
        for row, time in enumerate(sets.last):
            expected[point, row] = found.risks[row] * (by_time[time, 0] - sets.event[row] * by_time[time, 1])
        values[point] = value


@kernel
def sum_each(sets: RiskSets, found: Sums, lines: Floats, sums: Floats) -> None:
    for line in range(len(lines)):
        _per_event(sets, found, lines[line], sums[line])


@subroutine
def _per_event(sets: RiskSets, found: Sums, values: Floats, sums: Floats) -> None:
    """Sum the values of the rows at risk at each event, less its fraction of those of the tied events."""
    by_time = found.by_time
    _clear(by_time)
    for row, time in enumerate(sets.last):
        by_time[time, 0] += values[row]
        by_time[time, 1] += values[row] * sets.event[row]
    for time in range(1, len(by_time) - 1):
        by_time[time, 0] += by_time[time - 1, 0] * found.decay[time]
    for event, time in enumerate(sets.time):
        sums[event] = by_time[time, 0] - sets.fraction[event] * by_time[time, 1]


@subroutine
def _clear(by_time: Floats) -> None:
    for time in range(len(by_time)):
        by_time[time, 0] = by_time[time, 1] = 0.0
