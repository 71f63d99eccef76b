"""One fitted model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pensolve.data.encoding import Encoding
from pensolve.data.new_rows import linear_predictor
from pensolve.results.cross_validation import CrossValidation
from pensolve.results.outcome import Outcome
from pensolve.writing import check_table_name
from pensolve_backends.arrays import Floats

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from pensolve.results.coef_path import CoefPath

INTERCEPT = "(intercept)"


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
    prior: str | None
    notes: list[str]


@dataclass(frozen=True)
class Formula:
    """One line of the problem as `explain` states it, such as a penalty under the heading "Minimize"."""

    heading: str
    text: str
    meaning: str


@dataclass(frozen=True)
class StackReport:
    """Held-out scores of a stack, of equal weights, and of the candidate that did best on those same rows."""

    metric: str
    stack: float
    equal_weights: float
    best_candidate: str
    best_score: float


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """`coef` is in the data's own units; `coef_std` is what the penalty read. A loaded model has no `path`.

    For PLS, centred features times `components` give uncorrelated scores of variance 1. `warnings` are those
    that `fit` issued.
    """

    spec: str
    coef: Floats
    coef_std: Floats
    intercept: float | Floats
    params: dict[str, float]
    objective: float
    backend: str
    certificate: Certificate
    encoding: Encoding
    outcome: Outcome
    training: Training
    cv: CrossValidation | None = None
    path: "CoefPath | None" = None
    components: Floats | None = None
    stack: StackReport | None = None
    formulas: tuple[Formula, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def classes(self) -> NDArray[Any] | None:
        return None if self.outcome.classes is None else np.array(self.outcome.classes)

    @property
    def feature_names(self) -> list[str]:
        return list(self.encoding.feature_names)

    @property
    def coef_names(self) -> list[str]:
        """A name for each entry of the flattened `coef`: the feature's or, with several outputs, feature:class."""
        return names_by_output(self.encoding.feature_names, self.outcome)

    def predict(self, data: Any, offset: Any = None, type: str = "response") -> NDArray[Any]:
        """Return the mean, or labels for classes, or η. Columns match by name; `offset` is values or a name."""
        return self.outcome.predict(self._eta(data, offset), type)

    def predict_proba(self, data: Any, offset: Any = None) -> Floats:
        """Return rows × classes, in the order of `classes`."""
        return self.outcome.probabilities(self._eta(data, offset))

    def write_predictions(
        self,
        data: Any,
        file: str | os.PathLike[str],
        offset: Any = None,
        type: str = "response",
        keep: str | Sequence[str] = (),
    ) -> None:
        """Write the columns to `keep` and the predictions, as Parquet or CSV. Data that streams is never held whole."""
        from pensolve.results.predictions import prediction_frames
        from pensolve.results.table_files import write_table

        check_table_name(output := Path(file))
        write_table(prediction_frames(self, data, offset, [keep] if isinstance(keep, str) else keep, type), output)

    def _eta(self, data: Any, offset: Any) -> Floats:
        coef, intercept = self.coef.reshape(1, len(self.coef), -1), np.reshape(self.intercept, (1, -1))
        return linear_predictor(self.encoding, len(self.outcome.classes or ()), coef, intercept, data, offset)[:, 0]

    def summary(self) -> str:
        from pensolve.results.summary import summarize

        return summarize(self)

    def to_frame(self) -> "pl.DataFrame":
        """Return a row for the intercept, if any, and each feature; with several outputs, for each class too."""
        from pensolve.results.frames import model_frame

        return model_frame(self)

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None) -> "Figure":
        """Draw the path, or else the coefficients, above the tuning curve if there is one.

        `kind` asks for one panel: "path", "tuning" or "coefficients". `ax` takes that panel, or else the upper one.
        """
        from pensolve.plots.figures import model_figure

        return model_figure(self, kind, ax)

    def report(self, file: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page about the model."""
        from pensolve.report.page import write_report

        write_report(self, file)

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `pensolve.load`. No training row is saved."""
        from pensolve.results.storage import save

        save(self, file)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from pensolve.report.notebook import model_html

        return model_html(self)


def names_by_output(names: Sequence[str], outcome: Outcome) -> list[str]:
    suffixes = [f":{label}" for label in outcome.classes or ()] if outcome.link == "softmax" else [""]
    return [name + suffix for name in names for suffix in suffixes]
