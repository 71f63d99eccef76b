"""The fits along one hyperparameter."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pensolve.data.encoding import Encoding
from pensolve.data.new_rows import linear_predictor
from pensolve.errors import PensolveError
from pensolve.language.names import greek
from pensolve.results.model import Model
from pensolve.results.outcome import Outcome
from pensolve.text import counted
from pensolve_backends.arrays import Floats

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Refit(Protocol):
    def __call__(self, values: dict[str, float]) -> Model: ...


@dataclass(frozen=True, eq=False, repr=False)
class CoefPath:
    """`lambdas` holds the values of `name`, descending; `coef` is values × features [× classes].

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
    outcome: Outcome
    scales: Floats
    refit: Refit | None = field(repr=False)

    @property
    def coef_std(self) -> Floats:
        return self.coef * (self.scales if self.coef.ndim == 2 else self.scales[:, None])

    @property
    def feature_names(self) -> list[str]:
        return list(self.encoding.feature_names)

    @property
    def backend(self) -> str:
        return Counter(self.backends).most_common(1)[0][0]

    @property
    def classes(self) -> NDArray[Any] | None:
        return None if self.outcome.classes is None else np.array(self.outcome.classes)

    @property
    def extent(self) -> str:
        span = f"{greek(self.name)} from {self.lambdas[0]:.4g} to {self.lambdas[-1]:.4g}"
        return f"{counted(self.coef.shape[1], 'feature')}, {counted(len(self.coef), 'value')} of {span}"

    def predict(self, data: Any, offset: Any = None, type: str = "response") -> NDArray[Any]:
        """Predict new rows at every point: rows × values."""
        return self.outcome.predict(self._eta(data, offset), type)

    def predict_proba(self, data: Any, offset: Any = None) -> Floats:
        """Return rows × values × classes."""
        return self.outcome.probabilities(self._eta(data, offset))

    def _eta(self, data: Any, offset: Any) -> Floats:
        coef, intercept = np.atleast_3d(self.coef), self.intercept.reshape(len(self.coef), -1)
        return linear_predictor(self.encoding, len(self.outcome.classes or ()), coef, intercept, data, offset)

    def at(self, value: float) -> Model:
        """Solve at one value, which need not be on the path. Nothing is interpolated."""
        if self.refit is None:
            raise PensolveError("a path that was pickled or copied has no rows to solve with. Use fit.")
        return self.refit(self.params | {self.name: value})

    def __getstate__(self) -> dict[str, Any]:
        """Leave the training rows out of a pickle, as they are left out of a saved model."""
        return vars(self) | {"refit": None}

    def to_frame(self) -> "pl.DataFrame":
        """Return a row for each value, with the objective, the intercept and a column for each coefficient."""
        from pensolve.results.frames import path_frame

        return path_frame(self)

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Draw each feature's coefficient along the path, naming the largest: in `ax`, or else in a new figure."""
        from pensolve.plots.figures import path_figure

        return path_figure(self, ax)

    def __repr__(self) -> str:
        return f"<CoefPath: {self.extent}>"

    def _repr_html_(self) -> str:
        from pensolve.report.notebook import path_html

        return path_html(self)
