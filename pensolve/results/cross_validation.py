"""The evidence behind a tuned model."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from pensolve_backends.arrays import Floats, Indices

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class Curve:
    """Held-out scores along one name's values, with the other tuned names at `setting`. `scores` is folds × values."""

    setting: dict[str, float]
    values: Floats
    mean: Floats
    se: Floats
    scores: Floats

    def reordered(self, order: slice) -> "Curve":
        return Curve(self.setting, self.values[order], self.mean[order], self.se[order], self.scores[:, order])


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Scores along `name`, with the other hyperparameters at their best values. `scheme` is the tuning rule.

    `folds` (from 0) and `predictions` (held out, at the chosen value) have an entry for each row that was passed in:
    −1 and NaN for a row left out. They are not saved with the model.
    """

    name: str
    scheme: str
    metric: str
    rule: str
    curves: list[Curve] = field(repr=False)
    best: int = field(repr=False)
    lambda_min: float
    lambda_1se: float
    folds: Indices | None = field(default=None, repr=False)
    predictions: Floats | None = field(default=None, repr=False)

    @property
    def lambdas(self) -> Floats:
        """The values tried, descending."""
        return self.curves[self.best].values

    @property
    def mean(self) -> Floats:
        return self.curves[self.best].mean

    @property
    def se(self) -> Floats:
        return self.curves[self.best].se

    @property
    def scores(self) -> Floats:
        """Folds × values."""
        return self.curves[self.best].scores

    @property
    def chosen(self) -> float:
        return self.lambda_1se if self.rule == "1se" else self.lambda_min

    @property
    def picks(self) -> dict[str, float]:
        """Each rule's value. Without folds there is no standard error, and so only the best."""
        return {"min": self.lambda_min} | ({"1se": self.lambda_1se} if len(self.scores) > 1 else {})

    def position(self, value: float) -> int:
        return int(np.argmax(self.lambdas == value))

    @property
    def table(self) -> "pl.DataFrame":
        """Every candidate, with its mean score and standard error."""
        import polars as pl

        columns = ({self.name: c.values, **c.setting, "mean": c.mean, "se": c.se} for c in self.curves)
        return pl.concat(map(pl.DataFrame, columns))
