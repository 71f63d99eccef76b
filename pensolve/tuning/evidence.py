"""What a search asks of a tuning rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from pensolve.language.arithmetic import Values
from pensolve_backends.arrays import Floats


@dataclass(frozen=True)
class Scored:
    """A path's scores, folds × points: NaN in a fold that cannot score, and at a point that has no fit.

    `predictions` gives every row's held-out prediction at a point.
    """

    scores: Floats
    predictions: Callable[[int], Floats | None]


class Evidence(Protocol):
    @property
    def weights(self) -> Floats:
        """Each fold's weight."""

    def score(self, paths: Sequence[Values]) -> list[Scored]: ...
