"""Other people's backends: found through the entry-point group `pensolve.backends`, or passed as objects."""

from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from pensolve.errors import BackendError
from pensolve_backends.problem import Problem, Solution

GROUP = "pensolve.backends"


class Solver(Protocol):
    """What another package provides. It may also have a `name`."""

    def declines(self, problem: Problem) -> str | None:
        """Return the reason why it cannot take the problem, or None if it can."""

    def solve(self, problem: Problem) -> ArrayLike:
        """Return approximate coefficients in solver units, points × size, with NaN at any point that failed."""


def installed_names() -> list[str]:
    return sorted({entry.name.lower() for entry in entry_points(group=GROUP)})


@dataclass(frozen=True)
class Plugin:
    """Implements `Backend`. Only coefficients are taken from the solver, and those are finished and certified."""

    name: str
    given: Any = None

    def declines(self, problem: Problem) -> str | None:
        try:
            return self._solver().declines(problem) or None
        except Exception as error:  # one broken package must not stop `explain` or `compare`
            return f"it raised {type(error).__name__}: {error}"

    def solve(self, problem: Problem) -> Solution:
        try:
            coef = np.array(self._solver().solve(problem), dtype=float)
        except Exception as error:
            raise BackendError(f"the backend {self.name} raised {type(error).__name__}: {error}") from error
        if coef.shape != (shape := (problem.points, problem.size)):
            raise BackendError(f"the backend {self.name} must return an array of shape {shape}, not {coef.shape}")
        return Solution(coef)

    def _solver(self) -> Any:
        found = self.given
        if found is None:
            found = next(entry for entry in entry_points(group=GROUP) if entry.name.lower() == self.name).load()
        return found() if isinstance(found, type) else found
