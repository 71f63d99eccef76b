"""One fitted model."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from pensolve.data.encoding import Encoding
from pensolve.data.new_rows import linear_predictor
from pensolve.errors import PensolveError
from pensolve.results.cross_validation import CrossValidation
from pensolve_backends.arrays import Floats

if TYPE_CHECKING:
    from pensolve.results.coef_path import CoefPath

PredictionType = Literal["response", "link"]


@dataclass(frozen=True)
class Certificate:
    """What the check of a solution found. Both errors are shares of what is allowed, so at most 1.

    `conditions` is the worst optimality condition, and `excess` the objective's distance from the optimum.
    `unique` is False if other coefficients were found to be just as good.
    """

    kind: str
    conditions: float
    excess: float
    unique: bool


@dataclass(frozen=True)
class Training:
    """What the summary says of a fit, apart from its numbers: enough to do without the spec and the rows."""

    response: str
    terms: list[str]
    rows: int
    rows_left_out: int
    has_intercept: bool
    standardized: bool
    loss: float
    null_loss: float
    notes: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """`coef` is in the data's own units; `coef_std` is what the penalty read. A loaded model has no `path`."""

    spec: str
    coef: Floats
    coef_std: Floats
    intercept: float
    params: dict[str, float]
    objective: float
    backend: str
    certificate: Certificate
    encoding: Encoding
    training: Training
    cv: CrossValidation | None = None
    path: "CoefPath | None" = None
    classes: None = None

    @property
    def feature_names(self) -> list[str]:
        return list(self.encoding.feature_names)

    def predict(self, data: Any, offset: Any = None, type: PredictionType = "response") -> Floats:
        """Predict new rows, matching columns by name. `offset` is values or a column's name."""
        check_type(type)
        return linear_predictor(self.encoding, self.coef[:, None], np.array([self.intercept]), data, offset)[:, 0]

    def summary(self) -> str:
        from pensolve.results.summary import summarize

        return summarize(self)

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `pensolve.load`. No training row is saved."""
        from pensolve.results.storage import save

        save(self, file)

    def __repr__(self) -> str:
        return self.summary()


def check_type(type: str) -> None:
    if type not in ("response", "link"):
        raise PensolveError(f"this model predicts with type 'response' or 'link', not {type!r}")
