"""Any spec for a numeric response, as a regressor."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from pensolve.data.domains import holds_labels
from pensolve.errors import SpecError
from pensolve.language.spec import Spec
from pensolve.sklearn.estimator import Estimator
from pensolve_backends.arrays import Floats


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """Fit a spec with `pensolve.fit`, and predict the response's mean.

    Parameters
    ----------
    spec : text, path or parsed spec
        It knows a data frame's columns by their names, and an array's as x0, x1, ….
    cv : int, splitter or iterable of (train, test), optional
        The folds for tuning, in place of the spec's. Each row must be held out once. With `groups` alone, the
        spec's k folds, or else five.
    params : dict, optional
        Values or candidates for the spec's hyperparameters, as in `{"λ": 0.1}`.
    backend, n_jobs : optional
        As in `pensolve.fit`.
    **hyperparameters
        The same as keywords, which win over `params`. `set_params` and searches take them too: `{"λ": [0.1, 1]}`.

    Attributes
    ----------
    model_ : the `pensolve.Model`, with its `summary()`, `params` and `cv`
    coef_, intercept_ : its coefficients, in the order of `model_.feature_names`, and its intercept
    """

    @property
    def coef_(self) -> Floats:
        return self.model_.coef

    @property
    def intercept_(self) -> float:
        return float(self.model_.intercept)

    def predict(self, X: Any) -> Floats:
        return np.asarray(self._predict(X, "response"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self._tagged_spec().family.domain in ("counts", "amounts", "times")
        return tags

    def _parse(self) -> Spec:
        spec = super()._parse()
        if holds_labels(spec):
            raise SpecError(f"{spec.family.name} loss is not for regression", spec.loss.span, "Use Classifier.")
        return spec

    def _problem(self, y: Any) -> tuple[Spec, Any]:
        return self._parse(), y.astype(float, copy=False)
