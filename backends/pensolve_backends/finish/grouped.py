"""Minimize a quadratic model, group norms and the other terms over a working set."""

import numpy as np

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.coordinate import Description, l1_strengths
from pensolve_backends.finish import allowance
from pensolve_backends.finish.anderson import Trail
from pensolve_backends.finish.block_descent import Blocks, fill_bound, follow_groups
from pensolve_backends.finish.exact import Exact, model_hessian
from pensolve_backends.problem import Curved, Problem
from pensolve_backends.threads import checkpoint, follow_in_turns
from pensolve_backends.tolerances import ROUNDING

# Descent gets this many rounds of sweeps at a point, and then takes turns with Newton's method.
FIRST_ROUNDS, LATER_ROUNDS, SWEEPS_PER_ROUND = 30, 3, 6
# With no more coefficients than this, further digits cost next to nothing, and a second thread gains nothing.
FEW = 128
# Limits for input on which the solver fails. The certificate then rejects the result.
MOST_TURNS, MOST_CUTS = 100, 30


class Grouped:
    """Implements `Solver`, to `accuracy` × what the certificate allows, for problems without coupled rows."""

    def __init__(self, problem: Problem, working: Indices, accuracy: float) -> None:
        assert problem.groups is not None
        self._problem, self._working, self._accuracy = problem, working, accuracy
        self._groups, self._pieces = problem.groups.within(working), problem.layout.pieces

    def prepare(self, loss: Curved, coef: Floats, columns: Indices, damping: float) -> None:
        hessian = model_hessian(loss, coef, columns, damping * self._problem.loss.diagonal[self._working])
        self._model = Blocks(hessian, np.empty(len(columns)), self._groups, self._pieces, np.empty((3, len(columns))))
        fill_bound(hessian, self._groups, self._model.bound)

    def allowed(self, points: Indices, x: Floats) -> Floats:
        strength = self._groups.l1_strengths(points, x.shape[1])
        strength += l1_strengths(self._pieces, points, self._working)
        loss = self._problem.loss
        if loss.holds_hessian and loss.is_quadratic and x.shape[1] > FEW:  # one factor then bounds many points
            return allowance.scaled(allowance.by_conditions(self._problem, self._working, strength), self._accuracy / 2)
        return allowance.scaled(allowance.by_model_size(self._problem, self._working, strength, x[-1]), self._accuracy)

    def solve(self, points: Indices, x: Floats, gradients: Floats) -> tuple[Floats, Floats]:
        solutions = np.empty((len(points), x.shape[1]))

        def follow(turns: Indices, given: slice) -> None:
            solutions[turns] = self._follow(points[turns], x[given], gradients[given])

        follow_in_turns(follow, len(points), len(x), apart=x.shape[1] > FEW)
        return solutions, np.empty((len(points), 0))

    def _follow(self, points: Indices, x: Floats, gradients: Floats) -> Floats:
        model = self._model._replace(local=np.empty_like(self._model.local))
        size, done, turns = x.shape[1], 0, 0
        states, allowed, trail = (
            np.empty((len(points), 2 * size)),
            self.allowed(points, x),
            Trail.of(SWEEPS_PER_ROUND, 2 * size),
        )
        states[: len(x)] = np.hstack([x, gradients])
        while done < len(points):
            checkpoint()
            given, rounds = max(len(x) - done, 1), LATER_ROUNDS if turns else FIRST_ROUNDS
            solved = follow_groups(model, points[done:], states[done:], given, allowed[done:], rounds, trail)
            done, turns = done + solved, 1 if solved else turns + 1
            if done < len(points) and turns < MOST_TURNS:
                self._newton(points[[done]], states[done, :size], states[done, size:])
            elif done < len(points):
                allowed[done] = np.inf
        return states[:, :size]

    def _newton(self, point: Indices, x: Floats, gradient: Floats) -> None:
        """Take one step, in place, in the groups that are off 0. Descent is slow where columns correlate."""
        groups, hessian = self._groups, self._model.hessian
        state = groups.state(self._pieces, point, x[None], gradient[None])
        live = np.flatnonzero(groups.spread((state.norms > 0) | (groups.strength[point] == 0), len(x)))
        if not live.size:
            return
        exact = Exact(self._problem, self._working[live])
        exact.hessian = hessian[np.ix_(live, live)] + groups.curvature(int(point[0]), x, live)
        goal = x.copy()
        goal[live] = exact.solve(point, x[None, live], (gradient + state.forces)[:, live])[0]
        shares, every = np.append(0.5 ** np.arange(MOST_CUTS), 0), np.repeat(point, MOST_CUTS + 1)
        step, change = goal - x, (goal - x) @ hessian
        trials = np.vstack([goal, x + shares[1:, None] * step])
        costs = shares * (gradient @ step) + shares**2 * (change @ step) / 2
        costs += groups.state(self._pieces, every, trials, trials).value
        costs += Description.of(self._pieces, trials, self._working, every).total
        best = int(np.argmax(costs <= np.nanmin(costs) + ROUNDING / 100))
        x[:], gradient[:] = trials[best], gradient + shares[best] * change
