"""A mixture of classifiers' probabilities."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from pensolve.data.array_table import ArrayTable
from pensolve.errors import SpecError
from pensolve.language.spec import NOWHERE, Spec
from pensolve.language.statements import SpecLike
from pensolve.sklearn.base_fits import Predict
from pensolve.sklearn.splits import Split
from pensolve.sklearn.stack import Stack
from pensolve.sklearn.weighing import Layer
from pensolve_backends.arrays import Floats
from pensolve_grammar import syntax


class StackingClassifier(ClassifierMixin, Stack):  # type: ignore[misc]
    """Mix classifiers' probabilities, with weights that maximize the log score of out-of-fold predictions.

    The parameters and attributes are those of `StackingRegressor`, with these differences. Each estimator needs
    `predict_proba`, and the spec's loss must be `log_score`. `oof_predictions_` is held-out rows × estimators ×
    classes, in the order of `classes_`, and `model_` knows a class by its position there.

    A held-out row to which no estimator gives any chance, as when its training fold lacks its class, scores the
    same under all weights. It is left out of their fit, and so is a split that trains on a single class.
    """

    def __init__(
        self,
        estimators: Any,
        spec: SpecLike = "loss: log_score; penalty: uniform_shrink(λ); constraint: simplex",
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

    def predict_proba(self, X: Any) -> Floats:
        """Return rows × classes, in the order of `classes_`."""
        probabilities = self._base_predictions(X)
        return np.asarray(self.weights_ @ probabilities)

    def predict(self, X: Any) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _check(self, members: dict[str, Any], spec: Spec) -> None:
        if name := next((name for name, member in members.items() if not hasattr(member, "predict_proba")), None):
            raise ValueError(
                f"the estimator {name!r} has no predict_proba, so it gives no probabilities to mix. "
                "If it is a classifier, wrap it in sklearn.calibration.CalibratedClassifierCV."
            )
        if spec.family.name != "log_score" or spec.loss.option("log"):
            raise SpecError("StackingClassifier mixes probabilities", spec.loss.span, "Write 'loss: log_score'.")

    def _read_target(self, y: Any) -> Any:
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        return y

    def _usable(self, splits: list[Split], y: Any) -> list[Split]:
        if usable := [split for split in splits if len(np.unique(y[split.train])) > 1]:
            return usable
        raise ValueError("every split trains on only one class, and a classifier needs two or more")

    def _predictor(self) -> Predict:
        return partial(_probabilities, self.classes_)

    def _layer(self, spec: Spec, names: list[str], predictions: Floats, y: Any, weights: Floats) -> Layer:
        codes = np.searchsorted(self.classes_, y)
        observed = predictions[np.arange(len(y)), :, codes]
        weights = weights * observed.any(axis=1)
        if len(np.unique(codes[weights > 0])) < len(self.classes_):
            # A response would not show every class, but the score needs only the chances of what was observed.
            return Layer(spec, ArrayTable(observed, names), None, weights)
        # No estimator's name holds "__", so no column can be mistaken for an estimator.
        columns = {name: [f"{name}__{code}" for code in range(len(self.classes_))] for name in names}
        groups = {name: _group(name, own) for name, own in columns.items()}
        table = ArrayTable(predictions.reshape(len(y), -1), [column for own in columns.values() for column in own])
        return Layer(replace(spec, groups=groups | spec.groups), table, codes, weights)


def _probabilities(classes: NDArray[Any], estimator: Any, X: Any) -> Floats:
    """A class that the estimator never saw gets probability 0."""
    known = estimator.predict_proba(X)
    probabilities = np.zeros((len(known), len(classes)))
    probabilities[:, np.searchsorted(classes, estimator.classes_)] = known
    return probabilities


def _group(name: str, columns: list[str]) -> syntax.Declaration:
    """Built as syntax, because some names, such as one with every kind of quote, cannot be written in a spec."""
    members = syntax.Items(NOWHERE, tuple(syntax.String(NOWHERE, column) for column in columns), ())
    return syntax.Declaration(NOWHERE, syntax.Name(NOWHERE, "group"), syntax.String(NOWHERE, name), members)
