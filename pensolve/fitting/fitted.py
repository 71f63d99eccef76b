"""A path of fits in the user's units, and the one thing that tuning asks of a method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pensolve.fitting.sample import Sample
from pensolve.language.arithmetic import Values
from pensolve.results.model import Certificate
from pensolve_backends.arrays import Floats, Mask


class Details(Protocol):
    """What is worked out only for a point that becomes a model."""

    def certificate(self, point: int) -> Certificate: ...

    def components(self, point: int) -> Floats | None: ...


@dataclass(frozen=True)
class Fitted:
    """`coef` is points × features × outputs, and `intercept` points × outputs; both are NaN where there is no fit."""

    values: Values
    coef: Floats
    intercept: Floats
    objective: Floats
    backends: list[str]
    details: Details

    @staticmethod
    def joined(values: Values, parts: Sequence["Fitted"]) -> "Fitted":
        """Make one path of fits that have one point each."""
        coef, intercept = np.concatenate([fit.coef for fit in parts]), np.concatenate([fit.intercept for fit in parts])
        objective, backends = np.concatenate([fit.objective for fit in parts]), [fit.backends[0] for fit in parts]
        return Fitted(values, coef, intercept, objective, backends, _Joined([fit.details for fit in parts]))

    @property
    def exists(self) -> Mask:
        return np.isfinite(self.intercept[:, 0])


@dataclass(frozen=True)
class _Joined:
    parts: list[Details]

    def certificate(self, point: int) -> Certificate:
        return self.parts[point].certificate(0)

    def components(self, point: int) -> Floats | None:
        return self.parts[point].components(0)


class Method(Protocol):
    def fit(self, sample: Sample, values: Values, *, trial: bool = False) -> Fitted:
        """Fit a path on some rows. A `trial` is only used to predict, so it may stop on its way to infinity."""
