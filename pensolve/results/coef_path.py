"""The fits along one hyperparameter."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Protocol

from pensolve.data.encoding import Encoding
from pensolve.data.new_rows import linear_predictor
from pensolve.language.names import greek
from pensolve.results.model import Model, PredictionType, check_type
from pensolve.text import counted
from pensolve_backends.arrays import Floats


class Refit(Protocol):
    def __call__(self, values: dict[str, float]) -> Model: ...


@dataclass(frozen=True, eq=False, repr=False)
class CoefPath:
    """`lambdas` holds the values of `name`, descending; `coef` is values × features. Every point is certified.

    `backends` names the solver of each point, which differ only where one had to take over.
    """

    name: str
    lambdas: Floats
    coef: Floats
    intercept: Floats
    objective: Floats
    backends: list[str]
    params: dict[str, float]
    encoding: Encoding
    scales: Floats
    refit: Refit = field(repr=False)

    @property
    def coef_std(self) -> Floats:
        return self.coef * self.scales

    @property
    def feature_names(self) -> list[str]:
        return list(self.encoding.feature_names)

    @property
    def backend(self) -> str:
        return Counter(self.backends).most_common(1)[0][0]

    def predict(self, data: Any, offset: Any = None, type: PredictionType = "response") -> Floats:
        """Predict new rows at every point: rows × values."""
        check_type(type)
        return linear_predictor(self.encoding, self.coef.T, self.intercept, data, offset)

    def at(self, value: float) -> Model:
        """Solve at one value, which need not be on the path. Nothing is interpolated."""
        return self.refit(self.params | {self.name: value})

    def __repr__(self) -> str:
        span = f"{greek(self.name)} from {self.lambdas[0]:.4g} to {self.lambdas[-1]:.4g}"
        return f"<CoefPath: {counted(self.coef.shape[1], 'feature')}, {counted(len(self.coef), 'value')} of {span}>"
