"""An estimator made of named ones, whose parameters it exposes as `name__parameter`."""

from typing import Any, Self

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import get_tags

from pensolve.data.roles import UNNAMED

DROP = "drop"


class Ensemble(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's own base class for this is private, and so may change with any release."""

    estimators: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep=deep)
        for name, estimator in self._pairs() if deep else ():
            params[name] = estimator
            if _is_estimator(estimator):
                params.update({f"{name}__{key}": value for key, value in estimator.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Set the list of estimators first, then whole estimators by name, then everything else."""
        self.estimators = params.pop("estimators", self.estimators)
        if any(name in params for name, _ in self._pairs()):
            self.estimators = [(name, params.pop(name, estimator)) for name, estimator in self._pairs()]
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = [get_tags(member).input_tags for _, member in self._pairs() if hasattr(member, "__sklearn_tags__")]
        for tolerance in "allow_nan", "sparse":
            setattr(tags.input_tags, tolerance, all(getattr(own, tolerance) for own in inputs))
        for demand in "pairwise", "positive_only":
            setattr(tags.input_tags, demand, any(getattr(own, demand) for own in inputs))
        return tags

    def _pairs(self) -> list[tuple[str, Any]]:
        """Return nothing for a malformed list, since by convention only `fit` may complain of a parameter."""
        items = self.estimators if isinstance(self.estimators, list | tuple) else ()
        if all(isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], str) for item in items):
            return [(name, estimator) for name, estimator in items]
        return []

    def _members(self) -> dict[str, Any]:
        """Return the estimators that are not dropped, checked."""
        if not (pairs := self._pairs()):
            raise ValueError("estimators must be a list of (name, estimator) pairs, with at least one")
        names, reserved = [name for name, _ in pairs], {*self.get_params(deep=False), *UNNAMED}
        for name, estimator in pairs:
            if names.count(name) > 1:
                raise ValueError(f"two estimators are named {name!r}")
            if name in reserved:
                raise ValueError(f"an estimator cannot be named {name!r}, which has another meaning here")
            if "__" in name:
                raise ValueError(f"an estimator cannot be named {name!r}: '__' separates a name from its parameters")
            if estimator != DROP and not _is_estimator(estimator):
                raise ValueError(f"{name!r} must be an instance of an estimator, or {DROP!r}, not {estimator!r}")
        if not (members := {name: estimator for name, estimator in pairs if estimator != DROP}):
            raise ValueError("every estimator is dropped, so there is nothing to stack")
        return members


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)
