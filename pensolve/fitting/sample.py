"""Some rows, as a fit sees them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from pensolve.data.response import Response
from pensolve.language.losses import Loss
from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.data.rows import Marginals, Rows, Survey, survey
from pensolve_backends.losses.formula import form_of
from pensolve_backends.losses.general import GeneralLoss, MixtureLoss
from pensolve_backends.losses.likelihood import Likelihood
from pensolve_backends.losses.squared import SquaredLoss
from pensolve_backends.losses.table_loss import KinkedLoss, TableLoss
from pensolve_backends.problem import Smooth

FORMS = {"smooth": GeneralLoss, "table": TableLoss, "kinked": KinkedLoss, "mixture": MixtureLoss}


class Sample(Protocol):
    """`memo` lets a method keep work that several values of a hyperparameter share."""

    @property
    def marginals(self) -> Marginals: ...

    @property
    def total_weight(self) -> float: ...

    @property
    def count(self) -> int:
        """How many rows have any weight."""

    @property
    def memo(self) -> dict[Any, Any]: ...

    def loss(self, arguments: list[Any]) -> Smooth: ...

    def select(self, features: Indices) -> "Sample":
        """Return the same rows with only some features."""

    def lack_of_fit(self, arguments: list[Any], coef: Floats, intercept: Floats) -> tuple[Floats, float]:
        """Return the mean loss less a perfect fit's, for each of some fits and for the best constant."""


@dataclass(frozen=True)
class SquaredSample:
    """`marginals` describe the user's own columns, even where the loss was made from their errors."""

    squared: SquaredLoss
    marginals: Marginals
    total_weight: float
    count: int
    memo: dict[Any, Any] = field(default_factory=dict)

    def loss(self, arguments: list[Any]) -> Smooth:
        return self.squared

    def select(self, features: Indices) -> "SquaredSample":
        squared, marginals = self.squared.with_features(features), self.marginals.select(features)
        return SquaredSample(squared, marginals, self.total_weight, self.count)

    def lack_of_fit(self, arguments: list[Any], coef: Floats, intercept: Floats) -> tuple[Floats, float]:
        units = self.squared.units
        return self.squared.evaluate(coef[..., 0] / units.coef)[0] * units.objective, self.marginals.variances[-1] / 2


@dataclass(frozen=True)
class GeneralSample:
    family: Loss
    rows: Rows
    response: Response
    offset: Floats
    intercept: bool
    memo: dict[Any, Any] = field(default_factory=dict)

    @property
    def marginals(self) -> Marginals:
        return self._survey.marginals

    @property
    def total_weight(self) -> float:
        return float(self.rows.weights.sum())

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.rows.weights))

    def likelihood(self, arguments: list[Any]) -> Likelihood:
        return self.family.build(self.response, self.rows.weights, *arguments)

    def loss(self, arguments: list[Any]) -> GeneralLoss:
        if self.memo.get("arguments") != arguments:
            likelihood, centred = self.likelihood(arguments), self.intercept or self.family.ignores_shift
            loss = (FORMS.get(self.family.form) or form_of(likelihood))(
                likelihood,
                self.rows,
                self._survey,
                self.offset,
                intercept=self.intercept,
                centred=centred,
            )
            self.memo.update(arguments=arguments, loss=loss)
        found: GeneralLoss = self.memo["loss"]
        return found

    def select(self, features: Indices) -> "GeneralSample":
        return replace(self, rows=replace(self.rows, matrix=self.rows.matrix[:, features]), memo={})

    def eta(self, coef: Floats, intercept: Floats) -> Floats:
        """Map points × features × outputs to points × outputs × rows."""
        return linear_predictors(self.rows, slice(None), coef, intercept) + self.offset

    def lack_of_fit(self, arguments: list[Any], coef: Floats, intercept: Floats) -> tuple[Floats, float]:
        with np.errstate(all="ignore"):
            return self.likelihood(arguments).evaluate(self.eta(coef, intercept))[0], self.loss(
                arguments
            ).user_null_loss

    @cached_property
    def _survey(self) -> Survey:
        return survey(self.rows)


def linear_predictors(rows: Rows, members: Indices | slice, coef: Floats, intercept: Floats) -> Floats:
    """Return points × outputs × members, without any offset."""
    used, matrix = np.flatnonzero(coef.any(axis=(0, 2))), rows.matrix
    if isinstance(matrix, np.ndarray) and not isinstance(members, slice):
        part = matrix[np.ix_(members, used)]
    else:
        part = (matrix if len(used) == matrix.shape[1] else matrix[:, used])[members]
    by_output = coef[:, used].transpose(0, 2, 1).reshape(intercept.size, -1)
    return np.asarray((by_output @ part.T).reshape(*intercept.shape, -1) + intercept[..., None])
