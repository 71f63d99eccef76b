"""Any spec for a response of classes, as a classifier."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

import pensolve_grammar
from pensolve.data.domains import holds_labels
from pensolve.data.encoding import recode
from pensolve.data.table import Labels
from pensolve.definitions.library import used_sources
from pensolve.errors import SpecError
from pensolve.language.spec import Spec
from pensolve.language.statements import assemble, read_source
from pensolve.sklearn.estimator import Estimator
from pensolve_backends.arrays import Floats
from pensolve_grammar import syntax

TWO_CLASSES = ("binary", "signs")


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Fit a spec with `pensolve.fit`, and predict classes.

    The parameters and attributes are those of `Regressor`, with these differences. A spec without a loss gets
    `logistic` for two classes, and `multinomial` for more. `coef_` is classes × features; for two classes it has one
    row, which favours `classes_[1]` whatever the spec's positive class. A defined loss reads two classes as y = ±1,
    as `hinge` does, and neither has `predict_proba`.
    """

    classes_: NDArray[Any]

    @property
    def coef_(self) -> Floats:
        return np.atleast_2d(self._oriented(self.model_.coef, absent=0).T)

    @property
    def intercept_(self) -> Floats:
        return self._oriented(np.array([self.model_.intercept]), absent=-np.inf).ravel()

    def decision_function(self, X: Any) -> Floats:
        """Return a score for each class or, with two classes, one score that favours `classes_[1]`."""
        return self._oriented(self._predict(X, "link"), absent=-np.inf)

    @available_if(lambda self: self._tagged_spec().family.link != "sign")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Return rows × classes, in the order of `classes_`."""
        return self._by_class(self._predict(X, "proba"), absent=0)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest classes, with None for a row that `missing: drop` leaves out."""
        scores = self.decision_function(X)
        labels = self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)]
        unknown = np.isnan(scores).reshape(len(scores), -1).any(axis=1)
        return np.where(unknown, np.array(None), labels) if unknown.any() else labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self._tagged_spec().family.domain not in TWO_CLASSES
        return tags

    def _parse(self, default_loss: str = "multinomial") -> Spec:
        """The loss goes in before the parse, which checks other statements, such as the metric, against it."""
        text, file = (self.spec.text, None) if isinstance(self.spec, Spec) else read_source(self.spec)
        source = syntax.Source(text if _names_loss(text) else f"{text}\nloss: {default_loss}", file)
        spec = assemble(
            source, self.spec.used if isinstance(self.spec, Spec) else used_sources(source), classifies=True
        )
        if not holds_labels(spec):
            raise SpecError(f"{spec.family.name} loss is not for classes", spec.loss.span, "Use Regressor.")
        return spec

    def _problem(self, y: Any) -> tuple[Spec, Any]:
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        spec = self._parse("multinomial" if len(self.classes_) > 2 else "logistic")
        if len(self.classes_) > 2 and spec.family.domain in TWO_CLASSES:
            raise ValueError(
                f"Only binary classification is supported by {spec.family.name} loss, and y has "
                f"{len(self.classes_)} classes. Use 'loss: multinomial', or sklearn.multiclass.OneVsRestClassifier."
            )
        return spec, y

    def _oriented(self, values: Floats, absent: float) -> Floats:
        """Rearrange the model's outputs, of which there is one per class or one in all, as scikit-learn has them."""
        if values.ndim == 1:
            pair = np.column_stack([np.zeros(len(values)), values])
            values = pair if self.model_.outcome.positive else pair[:, ::-1]
        spread = self._by_class(values, absent)
        return spread[:, 1] - spread[:, 0] if len(self.classes_) == 2 else spread

    def _by_class(self, values: Floats, absent: float) -> Floats:
        """Order columns as `classes_`, which also has any class whose rows were all left out of the fit."""
        known = tuple(map(str, self.model_.outcome.classes or ()))
        places = recode(Labels(np.arange(len(known)), known, False), [str(label).strip() for label in self.classes_])
        spread = np.full((len(values), len(self.classes_)), absent, float)
        spread[:, places] = values
        return spread


@lru_cache(maxsize=64)
def _names_loss(text: str) -> bool:
    try:
        statements = pensolve_grammar.parse(text, None)
    except pensolve_grammar.SyntaxFault:
        return True  # the text is then parsed as it stands, so that the error points into it
    return any(isinstance(part, syntax.Setting) and part.key.text.lower() == "loss" for part in statements)
