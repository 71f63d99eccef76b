"""Results as Polars tables."""

from typing import Any

import numpy as np
import polars as pl

from pensolve.results.coef_path import CoefPath
from pensolve.results.model import INTERCEPT, Model, names_by_output
from pensolve.text import unused_name


def row_labels(names: list[str], model: Model) -> dict[str, Any]:
    """Return the columns that label a row for each name, or for each name and class."""
    labels: dict[str, Any] = {"feature": np.repeat(names, model.coef[0].size)}
    if model.coef.ndim == 2:
        labels["class"] = np.tile(np.array(model.outcome.classes), len(names))
    return labels


def model_frame(model: Model) -> pl.DataFrame:
    first = [INTERCEPT] * model.training.has_intercept
    intercept = np.ravel(model.intercept) if first else np.empty(0)
    numbers = {"coef": np.append(intercept, model.coef), "coef_std": np.append(intercept * np.nan, model.coef_std)}
    return pl.DataFrame(row_labels(first + model.feature_names, model) | numbers, nan_to_null=True)


def path_frame(path: CoefPath) -> pl.DataFrame:
    """Features keep their names, and the other columns make way."""
    features, own = names_by_output(path.feature_names, path.outcome), list[str]()
    for name in path.name, "objective", *names_by_output([INTERCEPT], path.outcome):
        own.append(unused_name(name, own + features))
    parts = path.lambdas, path.objective, path.intercept, path.coef.reshape(len(path.coef), -1)
    return pl.DataFrame(np.column_stack(parts), own + features, orient="row")
