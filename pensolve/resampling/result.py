"""What `pensolve.stability` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pensolve.resampling.bounds import Bounds
from pensolve.resampling.ranges import nonzero_share, percentile_range
from pensolve.resampling.sweep import Sweep
from pensolve.results.model import Model
from pensolve_backends.arrays import Floats, Indices

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """A model, and how it moves over resamples. `lower`, `upper` and `selection_rate` are shaped like its `coef`.

    `draws` holds the coefficients of each resample that could be fitted, with NaN for a level of a categorical that
    it says nothing of; `failures` counts the others by their reason. Where there are no `bounds`, the six attributes
    taken from them are None, and `bounds_need` names the condition that is not met.
    """

    model: Model
    resamples: int
    scheme: str
    draws: Floats
    failures: dict[str, int]
    scales: Floats
    bounds: Bounds | None
    bounds_need: str | None
    _make_sweep: Callable[[], Sweep | None]

    @property
    def lower(self) -> Floats:
        """The 5th percentile. With `upper` it makes a range, which is not a confidence interval."""
        return np.asarray(self._ranges[0])

    @property
    def upper(self) -> Floats:
        """The 95th percentile."""
        return np.asarray(self._ranges[1])

    @cached_property
    def selection_rate(self) -> Floats:
        """The share of resamples in which a coefficient is not 0."""
        return nonzero_share(self.draws)

    @property
    def weight_sensitivity(self) -> float | None:
        """‖A‖/(nλ), which bounds ‖Δw‖/‖Δy‖."""
        return self.bounds.weight_sensitivity if self.bounds else None

    @property
    def sharp_sensitivity(self) -> float | None:
        """A smaller bound on ‖Δw‖/‖Δy‖, which uses the fact that Δw sums to 0."""
        return self.bounds.sharp_sensitivity if self.bounds else None

    @property
    def prediction_sensitivity(self) -> float | None:
        """‖A‖²/(nλ), which bounds ‖Δŷ‖/‖Δy‖."""
        return self.bounds.prediction_sensitivity if self.bounds else None

    @property
    def variance_bound(self) -> float | None:
        """‖A‖²·nσ²/(nλ)², which bounds the sum of the weights' variances."""
        return self.bounds.variance_bound if self.bounds else None

    @property
    def bias_bound(self) -> float | None:
        """(λ/2)(1 − 1/M), which bounds what shrinkage adds to the loss."""
        return self.bounds.bias_bound if self.bounds else None

    @property
    def bias_estimate(self) -> float | None:
        """(λ/2)‖ŵ₀ − u‖², with ŵ₀ the fit as λ → 0."""
        return self.bounds.bias_estimate if self.bounds else None

    def leading(self, most: int) -> Indices:
        """Return the places, in the flat `coef`, of the most often selected and then the largest coefficients."""
        rates, sizes = np.nan_to_num(self.selection_rate.ravel()), np.abs(self.model.coef_std.ravel())
        order = np.lexsort((-sizes, -rates))
        return order[(rates + sizes)[order] > 0][:most]

    def to_frame(self) -> "pl.DataFrame":
        """Return a row for each feature, or for each feature and class."""
        import polars as pl

        from pensolve.results.frames import row_labels

        model, labels = self.model, row_labels(self.model.feature_names, self.model)
        numbers = {"coef": model.coef, "lower": self.lower, "upper": self.upper, "selection_rate": self.selection_rate}
        return pl.DataFrame(labels | {name: values.ravel() for name, values in numbers.items()})

    def summary(self) -> str:
        from pensolve.resampling.summary import summarize

        return summarize(self)

    def plot(self) -> "Figure":
        """Draw a stack's weights, their spread and its held-out score against λ; else ranges and selection rates.

        For a stack, the first call resamples again along λ.
        """
        from pensolve.plots.figures import ranges_figure, stack_figure

        return stack_figure(self, self._sweep) if self._sweep else ranges_figure(self)

    @cached_property
    def _ranges(self) -> Floats:
        return percentile_range(self.draws)

    @cached_property
    def _sweep(self) -> Sweep | None:
        return self._make_sweep()

    def __repr__(self) -> str:
        return self.summary()
