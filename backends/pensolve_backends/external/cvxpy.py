"""CVXPY: one parametrized problem, compiled once per path, for any installed solver."""

import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeVar

import numpy as np

from pensolve_backends.arrays import Floats
from pensolve_backends.external import osqp
from pensolve_backends.external.lifting import Lifted, lift
from pensolve_backends.losses.streamed import StreamedLoss
from pensolve_backends.problem import NOT_CONVEX, Problem, Solution
from pensolve_backends.sharing import free_at_fork
from pensolve_backends.sorted_norm import LONGEST_FOR_CVXPY
from pensolve_backends.terms import Ball, Convex, GroupNorms, Term
from pensolve_backends.threads import checkpoint

Result = TypeVar("Result")

# Interior-point solvers fail on a bound that leaves this much room, beside coefficients of size 1.
FARTHEST = 1e5
PATIENCE_SECONDS = 0.1
# On a singular problem, Clarabel's own rescaling can break its first factorization.
ATTEMPTS: dict[str, list[dict[str, Any]]] = {
    "CLARABEL": [{}, {"equilibrate_enable": False, "warm_start": False}],
    "OSQP": [osqp.SETTINGS],
}

# CVXPY compiles with global state, and warning filters are global too, so folds take turns.
_turn = free_at_fork(threading.RLock())


class ConvexProgram:
    """The terms of a path in CVXPY. Each number that changes along it is one parameter, which keeps it DPP."""

    def __init__(self, terms: tuple[Term, ...], coef: Any) -> None:
        import cvxpy

        self._cp, self._coef = cvxpy, coef
        self._parameters: dict[bytes, tuple[Any, Floats]] = {}
        self.costs: list[Any] = []
        self.constraints: list[Any] = []
        for term in terms:
            if isinstance(term, Ball):
                self._add_ball(term)
            elif isinstance(term, GroupNorms):
                self._add_groups(term)
            elif isinstance(term, Convex):
                self._add_convex(term)
            else:
                self._add_piecewise(lift(term, coef.size))

    def move_to(self, point: int) -> None:
        for parameter, values in self._parameters.values():
            parameter.save_value(np.array(values[point]))  # its sign is known, and is slow to check

    def _number(self, values: Floats) -> Any:
        if np.all(values == values[0]):
            return values[0]
        if (key := values.tobytes()) not in self._parameters:
            self._parameters[key] = self._cp.Parameter(nonneg=bool(values.min() >= 0), value=values[0]), values
        return self._parameters[key][0]

    def _add_ball(self, ball: Ball) -> None:
        scaled = self._cp.multiply(ball.scale, self._coef[ball.columns])
        self.constraints.append(self._cp.norm(scaled, ball.power) <= self._number(ball.radius ** (1 / ball.power)))

    def _add_groups(self, term: GroupNorms) -> None:
        """Groups of one size are the rows of one matrix, which compiles far faster than a norm for each."""
        sizes, largest = np.diff(term.starts), term.weight.max()
        strength = self._number(term.strength * largest)
        for size in np.unique(sizes):
            entries = term.starts[:-1][sizes == size, None] + np.arange(size)
            scaled = self._cp.multiply(term.scale[entries], self._coef[term.columns[entries]])
            self.costs.append(strength * (term.weight[sizes == size] / largest @ self._cp.norm(scaled, 2, axis=1)))

    def _add_convex(self, term: Convex) -> None:
        for columns in term.columns if term.weight.any() else ():
            unit, size, level = term.functions[0].expression(self._coef[columns], term.scale)
            self.costs += [self._number(term.weight * size) * unit, self._number(term.weight * level)]

    def _add_piecewise(self, lifted: Lifted) -> None:
        table, rows = lifted.term.table, lifted.matrix @ self._coef - lifted.offset
        if lifted.constant.any():
            self.costs.append(self._number(lifted.constant))
        if table.is_quadratic:
            self._add_cost(lifted, rows, table.slope[:, 0], table.curvature[:, 0])
        elif table.is_constraint:
            self._confine(lifted, rows, *table.domain)
        else:
            for stretch in lifted.stretches:
                variable = self._cp.Variable(len(lifted.size))
                rows = rows - stretch.direction * variable
                self._add_cost(lifted, variable, stretch.slope, stretch.curvature)
                self._confine(lifted, variable, np.zeros_like(stretch.length), stretch.length)
            self._confine(lifted, rows, table.knots[:, 0], table.knots[:, 0])

    def _add_cost(self, lifted: Lifted, variable: Any, slope: Floats, curvature: Floats) -> None:
        """Add the cost of z = size·variable. CVXPY makes a variable of what it squares, so that is kept near 1."""
        first, second = lifted.term.weight * lifted.size, lifted.term.weight * lifted.size**2
        if slope.any():
            self.costs.append(self._number(slope) * (first @ variable))
        if curvature.any():
            squares = self._cp.sum_squares(self._cp.multiply(np.sqrt(second / second.max()), variable))
            self.costs.append(self._number(curvature * second.max() / 2) * squares)

    def _confine(self, lifted: Lifted, variable: Any, lower: Floats, upper: Floats) -> None:
        """Keep z = size·variable between two ends. An end that is ever too far for a solver is left to the finish."""
        if np.array_equal(lower, upper):
            self.constraints.append(variable == self._number(lower) * (1 / lifted.size))
            return
        for sign, end in (1, upper), (-1, -lower):
            if (rows := np.flatnonzero(end.max() < FARTHEST * lifted.size)).size:
                self.constraints.append(sign * variable[rows] <= self._number(end) * (1 / lifted.size[rows]))


def compile_path(problem: Problem, *, with_loss: bool = True) -> tuple[Any, Any, ConvexProgram]:
    """Return the CVXPY problem at the first point, its variable of coefficients, and what moves it along the path."""
    import cvxpy as cp

    coef = cp.Variable(problem.size, name="coef")
    loss, definitions = problem.loss.expression(coef) if with_loss else (np.zeros(problem.size) @ coef, [])
    program = ConvexProgram(problem.with_loss_table, coef)
    return cp.Problem(cp.Minimize(sum(program.costs, loss)), definitions + program.constraints), coef, program


def compiled_points(problem: Problem, *, with_loss: bool = True) -> Iterator[tuple[Any, Any]]:
    """Yield the CVXPY problem at each point, and its variable. Points share one unless a term's function changes."""
    convex = [term for term in problem.terms if isinstance(term, Convex)]

    def shape(point: int) -> list[object]:
        return [term.weight[point] > 0 and id(term.functions[point]) for term in convex]

    for _, run in groupby(range(problem.points), shape):
        part = problem.at(np.array(list(run)))
        with _turn:
            compiled, variable, program = compile_path(part, with_loss=with_loss)
        for point in range(part.points):
            checkpoint()
            program.move_to(point)
            yield compiled, variable


def in_turn(work: Callable[[], Result]) -> Result:
    """Run a solver while no other runs. It cannot be interrupted, so Ctrl-C abandons its thread."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(_alone(work))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([outcome], timeout=PATIENCE_SECONDS).done:
        checkpoint()
    return outcome.result()


def _alone(work: Callable[[], Result]) -> Result:
    with _turn, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="cvxpy")  # of accuracy, which is checked anyway
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        warnings.filterwarnings("ignore", module="osqp")  # of the way that CVXPY 1.6 calls it
        return work()


def solve_quietly(compiled: Any, solver: str) -> str:
    """Run a solver and return CVXPY's status. OSQP heeds Ctrl-C itself, so it needs no thread of its own."""
    return (_alone if solver == "OSQP" else in_turn)(lambda: _solve(compiled, solver))


def _solve(compiled: Any, solver: str) -> str:
    import cvxpy as cp

    reuse = bool(compiled.parameters())
    for options in ATTEMPTS.get(solver, [{}]):
        with suppress(cp.SolverError), osqp.keeping_ctrl_c:
            compiled.solve(solver=solver, enforce_dpp=reuse, ignore_dpp=not reuse, **options)
            return str(compiled.status)
        if kept := compiled._solver_cache.get(cp.OSQP):  # CVXPY reports an interruption as any other failure
            osqp.pass_on_ctrl_c(kept[-1])
    return str(cp.SOLVER_ERROR)


@dataclass(frozen=True)
class Cvxpy:
    solver: str | None = None
    name = "cvxpy"

    def in_order(self, problem: Problem) -> "list[Cvxpy]":
        """Return the solvers to try. OSQP starts each point from the last, and the finish needs only its face."""
        is_smooth_qp = problem.loss.is_quadratic and not problem.loss.has_kink and not osqp.Osqp().declines(problem)
        return [Cvxpy("OSQP"), self] if self.solver is None and is_smooth_qp else [self]

    def declines(self, problem: Problem) -> str | None:
        if not problem.is_convex:
            return NOT_CONVEX
        if any(term.columns.shape[1] > LONGEST_FOR_CVXPY for term in problem.sorted_norms):
            return f"it takes a sorted norm of at most {LONGEST_FOR_CVXPY} features, as its size is their square"
        if isinstance(problem.loss, StreamedLoss):
            return "it needs this loss's rows in memory"
        if self.solver is None:
            return None
        import cvxpy as cp

        if self.solver not in cp.installed_solvers():
            return f"it has no solver {self.solver}; those installed are {', '.join(cp.installed_solvers())}"
        try:
            with _turn:
                compile_path(problem.at(np.zeros(1, np.int64)))[0].get_problem_data(self.solver)
        except cp.SolverError:
            return f"its solver {self.solver} cannot take this kind of problem"
        return None

    def solve(self, problem: Problem) -> Solution:
        import cvxpy as cp

        coef, solver = np.full((problem.points, problem.size), np.nan), self.solver or cp.CLARABEL
        if problem.why_conic and solver == cp.CLARABEL:  # the finish of such a problem is Clarabel's own solve
            return Solution(coef)
        for point, (compiled, variable) in enumerate(compiled_points(problem)):
            if (status := solve_quietly(compiled, solver)) in cp.settings.SOLUTION_PRESENT:
                coef[point] = variable.value
            elif status == cp.SOLVER_ERROR:  # exponential cones can stall it where the finish needs no help
                coef[point] = problem.loss.start
        return Solution(coef)
