"""One page about a model, which needs no other file, no network and no script."""

import base64
import io
import os
import warnings
from importlib.metadata import version
from typing import Any

import matplotlib
import numpy as np

from pensolve.plots.figures import panel_figure
from pensolve.report.rendering import render
from pensolve.results.model import Formula, Model
from pensolve.results.summary import Section, coefficient_section, heading, stack_section, tuning_section, verdict
from pensolve.writing import replacing

# A longer table slows a browser, and `Model.to_frame` has every row.
MOST_COEFFICIENTS = 1000
# Text stays text, for the browser to set in a font that has its characters. The salt makes the page reproducible.
SVG_SETTINGS: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "pensolve", "svg.image_inline": True}
NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
RASTER_DOTS_PER_INCH = 150
CLAIMS = {
    "optimal": "no other coefficients are better, to within the tolerance",
    "stationary": "no small change is better; the problem is not convex, so a distant solution may be",
    "none": "nothing was minimized, so nothing was checked",
}


def write_report(model: Model, file: str | os.PathLike[str]) -> None:
    formulas: dict[str, list[Formula]] = {}
    for formula in model.formulas:
        formulas.setdefault(formula.heading, []).append(formula)
    drawn = {"coefficients": model.coef.any(), "path": model.path, "tuning": model.cv}
    page = render(
        "page.html",
        heading=heading(model),
        verdict=verdict(model),
        warnings=model.warnings,
        spec="\n".join(model.spec.strip().splitlines()),
        formulas=formulas,
        coefficients=coefficient_section(model, MOST_COEFFICIENTS),
        tuning=model.cv and tuning_section(model.cv),
        stack=model.stack and stack_section(model, model.stack),
        certificate=_certificate(model),
        pictures={kind: _picture(model, kind) for kind, present in drawn.items() if present},
        version=version("pensolve"),
    )
    with replacing(file) as draft:
        draft.write_text(page, encoding="utf-8")


def _certificate(model: Model) -> Section:
    certificate = model.certificate
    rows = [["Kind", f"{certificate.kind}: {CLAIMS.get(certificate.kind, 'unknown to this version')}"]]
    if certificate.kind != "none":
        rows += [
            ["Objective", f"{model.objective:.10g}"],
            ["Backend", model.backend],
            ["Worst optimality condition", f"{certificate.conditions:.1g} of the tolerance"],
        ]
    if certificate.kind == "optimal":
        rows += [
            ["Distance from the optimum", f"{certificate.excess:.1g} of the tolerance"],
            ["Other minimizers", "none found" if certificate.unique else "there are others, just as good"],
        ]
    return Section("Certificate", [], rows, "<<")


def _picture(model: Model, kind: str) -> str:
    """Return a panel as the address of an image, since nothing in an image can act on the page."""
    figure, svg = panel_figure(model, kind, "", None), io.BytesIO()
    with matplotlib.rc_context(SVG_SETTINGS), warnings.catch_warnings(), np.errstate(over="ignore"):
        warnings.filterwarnings("ignore", "Glyph .* missing from", UserWarning)
        figure.savefig(svg, format="svg", dpi=RASTER_DOTS_PER_INCH, metadata=NO_METADATA)
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
