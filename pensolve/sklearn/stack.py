"""What stacking regressors and stacking classifiers share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs  # type: ignore[import-untyped]
from sklearn.base import is_classifier
from sklearn.utils import Bunch, column_or_1d, indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from pensolve.job import read_spec
from pensolve.language.spec import Spec
from pensolve.language.statements import SpecLike
from pensolve.sklearn.base_fits import Predict, fit_base_estimators
from pensolve.sklearn.ensemble import DROP, Ensemble
from pensolve.sklearn.splits import Split, find_timeline, make_splits
from pensolve.sklearn.validation import read_target, read_weights
from pensolve.sklearn.weighing import Layer, fit_weights
from pensolve_backends.arrays import Floats


class Stack(Ensemble, ABC):
    spec: SpecLike
    cv: Any
    params: Mapping[str, Any] | None
    n_jobs: int | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the weights to out-of-fold predictions, and each estimator to all rows.

        `sample_weight` reaches the estimators and the weights' fit. `groups` reaches `cv` and the tuning of λ.
        """
        members, spec = self._members(), read_spec(self.spec, self.params, {})[0]
        self._check(members, spec)
        validate_data(self, X, skip_check_array=True)
        X, y, groups = indexable(X, self._read_target(read_target(self, y)), groups)
        weights = None if sample_weight is None else read_weights(sample_weight, len(y))
        splits = make_splits(self.cv, X, y, groups, stratify=is_classifier(self))
        codes = None if groups is None else np.unique(column_or_1d(groups), return_inverse=True)[1]

        fits = fit_base_estimators(members, self._predictor(), X, y, weights, self._usable(splits, y), self.n_jobs)
        for at, name in enumerate(members):
            if not np.isfinite(fits.predictions[:, at]).all():
                raise ValueError(f"the estimator {name!r} predicted NaN or infinity for a held-out row")
        # Averaging a row's repeated predictions would flatter unstable estimators, so the copies share its weight.
        shares = (1 if weights is None else weights[fits.rows]) / np.bincount(fits.rows)[fits.rows]
        layer = self._layer(spec, list(members), fits.predictions, y[fits.rows], shares)
        timeline, n_jobs = find_timeline(splits, len(y), codes), effective_n_jobs(self.n_jobs)
        self.model_ = fit_weights(layer, self.params, fits.rows, codes, timeline, n_jobs)

        coef = dict(zip(self.model_.feature_names, self.model_.coef, strict=True))
        self.weights_ = np.array([coef.get(name, 0.0) for name in members])
        self._member_names, self.estimators_ = list(fits.estimators), list(fits.estimators.values())
        self.named_estimators_ = Bunch()
        self.named_estimators_.update({name: fits.estimators.get(name, DROP) for name, _ in self._pairs()})
        self.oof_predictions_, self.oof_rows_ = fits.predictions, fits.rows
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _base_predictions(self, X: Any) -> Floats:
        check_is_fitted(self)
        predict = self._predictor()
        predictions = np.stack([predict(estimator, X) for estimator in self.estimators_], axis=1)
        # Checked last, because an estimator that knows what X should be gives the better message.
        validate_data(self, X, reset=False, skip_check_array=True)
        return predictions

    def _usable(self, splits: list[Split], y: Any) -> list[Split]:
        return splits

    @abstractmethod
    def _check(self, members: dict[str, Any], spec: Spec) -> None:
        """Refuse estimators, or a loss, of the wrong kind."""

    @abstractmethod
    def _read_target(self, y: Any) -> Any:
        """Return y as the base estimators should get it."""

    @abstractmethod
    def _predictor(self) -> Predict:
        """Return a function of a fitted estimator and X, which can be sent to a worker without the stack."""

    @abstractmethod
    def _layer(self, spec: Spec, names: list[str], predictions: Floats, y: Any, weights: Floats) -> Layer:
        """State the problem for the weights."""
