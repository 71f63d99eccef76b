"""Penalized models from a few lines of text, with every solution certified."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pensolve import forks  # noqa: F401  (it must see a fork that comes before the first fit)
from pensolve.errors import BackendError, DataError, PensolveError, PensolveWarning, SolveError, SpecError

if TYPE_CHECKING:
    from pensolve.api import compare, explain, fit, path, penalty_shape, stability, to_cvxpy, to_osqp
    from pensolve.definitions.registered import penalty
    from pensolve.language.spec import Spec
    from pensolve.language.statements import parse
    from pensolve.resampling.result import Stability
    from pensolve.results.coef_path import CoefPath
    from pensolve.results.model import Model
    from pensolve.results.storage import load
    from pensolve.streaming.opening import scan

__all__ = [
    "BackendError",
    "CoefPath",
    "DataError",
    "Model",
    "PensolveError",
    "PensolveWarning",
    "SolveError",
    "Spec",
    "SpecError",
    "Stability",
    "compare",
    "explain",
    "fit",
    "load",
    "parse",
    "path",
    "penalty",
    "penalty_shape",
    "scan",
    "stability",
    "to_cvxpy",
    "to_osqp",
]

# Loaded on first use, so that importing pensolve, or only predicting, loads no solver.
_HOMES = {
    "CoefPath": "results.coef_path",
    "Model": "results.model",
    "Spec": "language.spec",
    "Stability": "resampling.result",
    "load": "results.storage",
    "penalty": "definitions.registered",
    "parse": "language.statements",
    "scan": "streaming.opening",
}


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        return import_module("pensolve.sklearn")
    if name not in __all__:
        raise AttributeError(f"module 'pensolve' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"pensolve.{_HOMES.get(name, 'api')}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
