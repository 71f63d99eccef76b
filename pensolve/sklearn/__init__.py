"""Estimators that follow scikit-learn's conventions."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "pensolve.sklearn needs scikit-learn. Install it with: pip install scikit-learn", name="sklearn"
    )

from pensolve.sklearn.classifier import Classifier
from pensolve.sklearn.regressor import Regressor
from pensolve.sklearn.stacking_classifier import StackingClassifier
from pensolve.sklearn.stacking_regressor import StackingRegressor

__all__ = ["Classifier", "Regressor", "StackingClassifier", "StackingRegressor"]
