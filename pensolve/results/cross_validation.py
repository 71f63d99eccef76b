"""The evidence behind a tuned model."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pensolve.errors import PensolveError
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


def mean_and_se(scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Average over the folds, which are the first axis."""
    shares = weights / (weights.sum() or 1)
    mean = shares @ scores
    return mean, np.sqrt(shares @ (scores - mean) ** 2 / max(len(shares) - 1, 1))


class Scoring(NamedTuple):
    """The weight of each fold that has scores, and the metric together with the loss if it depends on that."""

    weights: Floats
    measure: str


class Difference(NamedTuple):
    """One model's held-out score less another's: the weighted mean over folds, its standard error, and each fold's."""

    mean: float
    se: float
    by_fold: Floats


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Scores along `name`, with the other hyperparameters at their best values. `scheme` is the tuning rule.

    `folds` (from 0) and `predictions` (held out, at the chosen value) have an entry for each row that was passed in:
    −1 and NaN for a row left out. They and `scoring` are not saved with the model.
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
    scoring: Scoring | None = field(default=None, repr=False)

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

    def difference(self, other: "CrossValidation") -> Difference:
        """Return this model's score less the other's, each at its chosen value, paired fold by fold."""
        if not isinstance(other, CrossValidation):
            raise PensolveError("difference takes the cv of another tuned model, as in a.cv.difference(b.cv)")
        if self.folds is None or other.folds is None or self.scoring is None or other.scoring is None:
            raise PensolveError("only folds can be paired, and a loaded or streamed model has none, nor do AIC and BIC")
        (weights, measure), (other_weights, other_measure) = self.scoring, other.scoring
        if measure != other_measure:
            raise PensolveError(f"one model is scored by {measure} and the other by {other_measure}. Set one metric.")
        is_paired = np.array_equal(self.folds, other.folds) and weights.shape == other_weights.shape
        if not (is_paired and np.allclose(weights, other_weights, rtol=1e-9, atol=0)):
            raise PensolveError("the folds differ. Give both models the same rows, weights and tune line, or folds=.")
        by_fold = self.scores[:, self.position(self.chosen)] - other.scores[:, other.position(other.chosen)]
        mean, se = mean_and_se(by_fold, weights)
        return Difference(float(mean), float(se), by_fold)

    @property
    def table(self) -> "pl.DataFrame":
        """Every candidate, with its mean score and standard error."""
        import polars as pl

        columns = ({self.name: c.values, **c.setting, "mean": c.mean, "se": c.se} for c in self.curves)
        return pl.concat(map(pl.DataFrame, columns))
