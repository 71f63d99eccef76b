"""What `Regressor` and `Classifier` share: a spec whose hyperparameters are the estimator's parameters."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

import pensolve
from pensolve.errors import SpecError
from pensolve.language.names import english
from pensolve.language.spec import Spec
from pensolve.language.statements import SpecLike
from pensolve.results.model import Model
from pensolve.sklearn.splits import fold_labels, make_splits
from pensolve.sklearn.validation import read_features, read_target, read_weights, value_errors
from pensolve_backends.arrays import Indices


class Estimator(BaseEstimator, ABC):  # type: ignore[misc]
    model_: Model

    def __init__(
        self,
        spec: SpecLike,
        *,
        cv: Any = None,
        params: Mapping[str, Any] | None = None,
        backend: str | None = None,
        n_jobs: int | None = None,
        **hyperparameters: Any,
    ) -> None:
        self.spec = spec
        self.cv = cv
        self.params = params
        self.backend = backend
        self.n_jobs = n_jobs
        self._hyperparameters = hyperparameters

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep=deep), **self._hyperparameters}

    def set_params(self, **params: Any) -> Self:
        """Any other name is a hyperparameter, in either spelling. `fit` refuses one that the spec does not use."""
        own = super().get_params(deep=False)
        given = {name: params.pop(name) for name in list(params) if name not in own}
        self._hyperparameters = _overridden(self._hyperparameters, given)
        super().set_params(**params)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the spec, and tune whatever has no single value. `groups` reaches `cv`."""
        y, table = read_target(self, y), read_features(self, X, fitting=True)
        weights = None if sample_weight is None else read_weights(sample_weight, len(y))
        spec, y = self._problem(y)
        folds = self._folds(spec, X, y, groups)
        options: dict[str, Any] = {"backend": self.backend, "n_jobs": self.n_jobs, "progress": False}
        params = _overridden(self.params or {}, self._hyperparameters)
        with value_errors(table):
            self.model_ = pensolve.fit(spec, table, y, weights=weights, folds=folds, params=params, **options)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._tagged_spec().missing != "error"
        return tags

    def _folds(self, spec: Spec, X: Any, y: Any, groups: Any) -> Indices | None:
        """Return None to leave the folds to the spec."""
        if self.cv is None and (groups is None or spec.tune.word.name in ("aic", "bic")):
            return None
        if self.cv is None and spec.tune.word.name == "rolling":
            raise ValueError("folds of groups would train on the future. Give the periods as rolling(time=column).")
        cv = spec.tune.option("k") if self.cv is None else self.cv
        return fold_labels(make_splits(cv, X, y, groups, stratify=is_classifier(self)), len(y))

    def _tagged_spec(self) -> Spec:
        """Return the spec or, since by convention only `fit` may complain of a parameter, an empty one."""
        with suppress(SpecError):
            return self._parse()
        return Spec("")

    def _parse(self) -> Spec:
        return pensolve.parse(self.spec)

    def _predict(self, X: Any, type: str) -> Any:
        check_is_fitted(self)
        with value_errors(table := read_features(self, X, fitting=False)):
            return self.model_.predict_proba(table) if type == "proba" else self.model_.predict(table, type=type)

    @abstractmethod
    def _problem(self, y: Any) -> tuple[Spec, Any]:
        """Return the spec to fit, and y as it reads it."""


def _overridden(values: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    replaced = set(map(english, given))
    return {name: value for name, value in values.items() if english(name) not in replaced} | dict(given)
