"""Problems built straight from the backends' primitives, with no spec."""

import numpy as np
import scipy.sparse as sp

from pensolve_backends.data.moments import Moments
from pensolve_backends.data.rows import Rows
from pensolve_backends.losses.squared import SquaredLoss
from pensolve_backends.problem import Problem
from pensolve_backends.table import Table
from pensolve_backends.terms import Ball, Coupled, Separable


def problem_of(X, y, *terms, points=1, keep="both"):
    """`keep` is what the loss holds: "moments", "rows" or "both"."""
    rows = Rows(X, y, np.ones(len(y)))
    moments = None if keep == "rows" else Moments.of(rows)
    loss = SquaredLoss(moments, None if keep == "moments" else rows, intercept=True)
    return Problem.from_user_units(loss, terms, points)


def _each(table, source, size):
    return Separable(np.arange(size), np.ones(size), np.zeros(size), np.ones(size), table, source)


def penalty(l1, l2=0.0, size=6):
    return _each(Table.elastic(*np.broadcast_arrays(np.atleast_1d(l1).astype(float), l2)), "penalty", size)


def bounds(lower, upper, size=6):
    return _each(Table.interval(np.array([lower], float), np.array([upper], float)), "bounds", size)


def total(lower, upper, size=6):
    table = Table.interval(np.array([lower], float), np.array([upper], float))
    return Coupled(sp.csr_array(np.ones((1, size))), np.zeros(1), np.ones(1), table, "total")


def ball(power, radius, size=6):
    return Ball(np.arange(size), np.ones(size), power, np.array([radius], float), "ball")
