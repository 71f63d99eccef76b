"""Make coefficients exactly equal, in the user's units, where a term that compares them has left them nearly so."""

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats
from pensolve_backends.coordinate import Description
from pensolve_backends.problem import Problem
from pensolve_backends.terms import Coupled
from pensolve_backends.tolerances import CONSTRAINT_TOLERANCE


def close_ties(problem: Problem, coef: Floats) -> None:
    """Each tied run takes the value of a member on a corner, or else of the member that is known best."""
    unit, links = problem.loss.units.coef, []
    for term in problem.terms:
        if isinstance(term, Coupled) and (rows := np.flatnonzero(np.diff(term.matrix.indptr) == 2)).size:
            cells = term.matrix.indptr[rows] + np.array([[0], [1]])
            pairs = term.matrix.indices[cells]
            pairs = pairs[:, ((term.matrix.data[cells] / unit[pairs]).sum(axis=0) == 0) & (term.offset[rows] == 0)]
            first, second = (coef[:, side] * unit[side] for side in pairs)
            floor = unit[pairs].max(axis=0) * (not term.table.is_constraint)
            points, tied = np.nonzero(np.abs(first - second) <= CONSTRAINT_TOLERANCE * (np.abs(first) + floor))
            links.append(points * problem.size + pairs[:, tied])
    if not links:
        return
    from scipy.sparse.csgraph import connected_components

    ends = np.hstack(links)
    runs = connected_components(sp.coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(coef.size,) * 2))[1]
    pieces = Description.of(problem.layout.pieces, coef)
    order = np.lexsort((np.tile(unit, len(coef)), (pieces.below < pieces.above).ravel(), runs))
    leaders = order[np.searchsorted(runs[order], runs)]
    coef[:] = (coef * unit).ravel()[leaders].reshape(coef.shape) / unit
