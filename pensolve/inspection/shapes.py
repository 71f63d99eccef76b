"""What a penalty charges for one coefficient."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pensolve.binding.hyperparameters import Hyperparameters
from pensolve.binding.terms import Binding
from pensolve.errors import SpecError
from pensolve.inspection.stand_ins import AnyFeatures
from pensolve.language.scope import Scope
from pensolve.language.spec import Spec
from pensolve_backends.arrays import Floats
from pensolve_backends.gap import cost_of
from pensolve_backends.layout import lay_out
from pensolve_backends.terms import Convex, GroupNorms, Piecewise

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

USUAL_RANGE = np.arange(-200, 201) / 50


@dataclass(frozen=True, eq=False)
class Shape:
    """The `value` of a penalty at each `b`."""

    label: str
    b: Floats
    value: Floats

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Draw the curve in a new figure, or add it to those in `ax`."""
        from pensolve.plots.figures import shape_figure

        return shape_figure(self, ax)


def shape_of(spec: Spec, names: Hyperparameters, given: Any) -> Shape:
    """Apply every term to a model of one feature, whichever features the spec names."""
    if not spec.penalty:
        raise SpecError("this spec has no penalty", advice="Write one, as in 'penalty: mcp(1)'.")
    b, binding, terms = _coefficients(given), Binding(spec, names, AnyFeatures(), None), []
    for use in spec.penalty:
        if use.word.ordered:
            raise SpecError(f"{use.word.name} compares coefficients, so it has no shape for one", use.span)
        scope = Scope(np.zeros(1, np.int64), np.ones(1), 1, 1, len(b), use.span)
        terms += use.word.lower(scope, *binding.arguments(use, names.fixed, len(b)))
    layout = lay_out([term for term in terms if isinstance(term, Piecewise)], 1, len(b))
    with np.errstate(all="ignore"):
        value = cost_of(layout, [term for term in terms if isinstance(term, GroupNorms | Convex)], b[:, None])
    return Shape(" + ".join(use.span.one_line for use in spec.penalty), b, np.where(np.isnan(value), np.inf, value))


def _coefficients(given: Any) -> Floats:
    try:
        b = np.array(USUAL_RANGE if given is None else given, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        b = np.empty(0)
    if b.ndim > 1 or not (b.size and np.isfinite(b).all()):
        raise SpecError("b must be a finite number, or a list of them")
    return b
