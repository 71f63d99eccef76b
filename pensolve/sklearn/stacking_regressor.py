"""A weighted combination of regressors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin, is_classifier
from sklearn.utils import check_array, column_or_1d

from pensolve.data.array_table import ArrayTable
from pensolve.data.domains import holds_labels
from pensolve.errors import SpecError
from pensolve.language.spec import Spec
from pensolve.language.statements import SpecLike
from pensolve.sklearn.base_fits import Predict
from pensolve.sklearn.stack import Stack
from pensolve.sklearn.weighing import Layer
from pensolve_backends.arrays import Floats


class StackingRegressor(RegressorMixin, Stack):  # type: ignore[misc]
    """Combine regressors with weights that are fitted to their out-of-fold predictions.

    Parameters
    ----------
    estimators : list of (name, estimator or "drop")
        The spec knows each estimator by its name, as in `constraint: forest <= 0.5`.
    spec : text, path or parsed spec
        How the weights are fitted. Without a `tune:` line, λ is tuned by `cv(10)`, or by `rolling` if the splits
        only predict forward in time.
    cv : int, splitter or iterable of (train, test), default 5 folds
        Rows that no split holds out play no part in the weights. A row held out several times counts once in all.
    params : dict, optional
        Values or candidates for the spec's hyperparameters, as in `{"λ": 0.1}`.
    n_jobs : int, optional
        How many fits run at once, as in joblib.

    Attributes
    ----------
    weights_ : array with a weight for each of `estimators_`
    estimators_, named_estimators_ : the estimators, refitted on all rows
    model_ : the `pensolve.Model` of the weights, with its `summary()`
    oof_predictions_ : array of held-out rows × estimators
    oof_rows_ : the row of X behind each row of `oof_predictions_`, ascending
    """

    def __init__(
        self,
        estimators: Any,
        spec: SpecLike = "loss: squared; penalty: uniform_shrink(λ); constraint: simplex",
        *,
        cv: Any = None,
        params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.spec = spec
        self.cv = cv
        self.params = params
        self.n_jobs = n_jobs

    def predict(self, X: Any) -> Floats:
        predictions = self._base_predictions(X)
        return self.model_.predict(ArrayTable(predictions, self._member_names))

    def _check(self, members: dict[str, Any], spec: Spec) -> None:
        if name := next((name for name, member in members.items() if is_classifier(member)), None):
            raise ValueError(f"the estimator {name!r} is a classifier. Use StackingClassifier.")
        if holds_labels(spec):
            raise SpecError(f"{spec.family.name} loss is not for regression", spec.loss.span, "Use StackingClassifier.")

    def _read_target(self, y: Any) -> Any:
        return check_array(y, ensure_2d=False, dtype=float, input_name="y")

    def _predictor(self) -> Predict:
        return _predict

    def _layer(self, spec: Spec, names: list[str], predictions: Floats, y: Any, weights: Floats) -> Layer:
        return Layer(spec, ArrayTable(predictions, names), y, weights)


def _predict(estimator: Any, X: Any) -> Floats:
    return np.asarray(column_or_1d(estimator.predict(X)), float)
