"""Models and paths as a notebook shows them: tables only, which cost nothing to draw."""

import numpy as np

from pensolve.language.names import greek, spelled
from pensolve.report.rendering import render
from pensolve.results.coef_path import CoefPath
from pensolve.results.model import Model, names_by_output
from pensolve.results.summary import Section, heading, sections, verdict

# A path's table fits a notebook's cell with this many values of the hyperparameter, and this many coefficients.
MOST_VALUES, MOST_ROWS = 7, 15


def model_html(model: Model) -> str:
    return render("notebook.html", heading=heading(model), sections=sections(model), closing=verdict(model))


def path_html(path: CoefPath) -> str:
    points = np.linspace(0, len(path.lambdas) - 1, min(len(path.lambdas), MOST_VALUES)).round().astype(int)
    names, coef = names_by_output(path.feature_names, path.outcome), path.coef[points].reshape(len(points), -1)
    sizes = np.abs(path.coef_std[points]).max(axis=0).ravel()
    shown = np.sort(np.argsort(-sizes, kind="stable")[:MOST_ROWS]).tolist()
    in_use = path.coef[points].reshape(*coef.shape[:1], path.coef.shape[1], -1).any(axis=2).sum(axis=1)
    rows = [["(features in use)", *(f"{count:,}" for count in in_use)]]
    rows += [[names[at], *(f"{value:.4g}" for value in coef[:, at])] for at in shown]
    section = Section(
        f"Coefficients at {len(points)} of the values",
        [greek(path.name), *(f"{value:.4g}" for value in path.lambdas[points])],
        rows,
        "<" + ">" * len(points),
        [f"and {len(names) - len(shown):,} smaller ones"] * (len(shown) < len(names)),
    )
    lines = [f"Path of {path.outcome.loss} loss: {path.extent}", *filter(None, [spelled(path.params)])]
    return render("notebook.html", heading=lines, sections=[section], closing=[])
