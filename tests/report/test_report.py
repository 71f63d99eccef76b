import base64
import html
import json
import os
import re
import shutil
import subprocess
import warnings
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from builders import homes
from losses.outcomes import KINDS

import pensolve

NAMES = {
    "size": "<script>document.title='ran'</script>",
    "age": "$x$ [red] =1+1 &amp; 年齢",
    "y": "</title><img src=a>",
}
LEVEL = '"><b>north'
SPEC = "penalty: lasso(λ); λ = [0.01, 0.1, 1]; constraint: year >= 0  # </pre><i>"
CHROMIUM = shutil.which("chromium")
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--allow-file-access-from-files"),
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]
# The report may run no script, so a page around it asks the browser what it made of the report.
PROBE = """<meta charset="utf-8"><output></output><iframe src="report.html" width="800" onload="
    const page = this.contentDocument, all = [...page.querySelectorAll('*')];
    document.querySelector('output').textContent = JSON.stringify({
        title: page.title,
        tags: all.map(element => element.localName),
        addresses: all.flatMap(element => element.src || element.href || []).map(address => address.slice(0, 5)),
        widths: [...page.images].map(image => image.naturalWidth),
        overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
        text: Object.fromEntries([...page.querySelectorAll('section')].map(part => [part.id, part.innerText])),
    })"></iframe>"""


@pytest.fixture(scope="module")
def model():
    table = homes().assign(year=range(1960, 2020)).replace("north", LEVEL).rename(columns=NAMES)
    with warnings.catch_warnings(action="ignore"):
        return pensolve.fit(SPEC, table, NAMES["y"])


def page_of(model, folder):
    model.report(file := folder / "report.html")
    return file.read_text(encoding="utf-8")


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
def test_a_browser_shows_every_part_with_names_as_text(model, tmp_path):
    model.report(tmp_path / "report.html")
    (probe := tmp_path / "probe.html").write_text(PROBE, encoding="utf-8")
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", probe.as_uri()]
    dumped = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<output>(.*)</output>", dumped)[1]))
    text = seen["text"]
    assert seen["title"].startswith(f"Model of {NAMES['y']}")
    assert not {"script", "link", "b", "i"} & set(seen["tags"])
    assert seen["addresses"] == ["data:"] * 3 and min(seen["widths"]) > 500
    assert not seen["overflows"]
    assert SPEC in text["spec"]
    assert "λ·Σ|bⱼ|" in text["objective"] and "year >= 0" in text["objective"]
    assert "'year' looks like" in text["warnings"]
    assert f"{model.cv.mean.min():.5g}" in text["tuning"]
    assert "optimal" in text["certificate"] and f"{model.objective:.10g}" in text["certificate"]
    for name in NAMES["size"], NAMES["age"], f"region={LEVEL}":
        assert f"{name}\t{model.coef[model.feature_names.index(name)]:.6g}" in text["coefficients"]


@pytest.mark.filterwarnings("error::UserWarning", "ignore::DeprecationWarning")  # pyparsing issues some that are both
def test_pictures_hold_names_as_text_and_the_page_never_varies(model, tmp_path):
    page = page_of(model, tmp_path)
    _, *named = (ElementTree.fromstring(base64.b64decode(found)) for found in re.findall('base64,(.*?)"', page))
    assert [NAMES["age"] in picture.itertext() for picture in named] == [True, True]
    assert page_of(model, tmp_path) == page


def test_a_loaded_model_keeps_its_formulas_and_warnings(model, tmp_path):
    model.save(file := tmp_path / "model.json")
    assert page_of(pensolve.load(file), tmp_path) == page_of(replace(model, path=None), tmp_path)


def test_a_file_without_formulas_still_has_a_report(tmp_path):
    page = page_of(pensolve.load(Path(__file__).parents[1] / "results/version1/poisson.json"), tmp_path)
    assert re.findall('<section id="(.*)"', page) == ["spec", "certificate", "coefficients"]


def test_a_stationary_point_is_not_called_optimal(model, tmp_path):
    stationary = replace(model, path=None, cv=None, certificate=replace(model.certificate, kind="stationary"))
    page = page_of(stationary, tmp_path)
    assert "not convex" in page and "from the optimum" not in page


@pytest.mark.parametrize("kind", ["multinomial", "cox", "pls", "relaxed", "three classes"])
def test_other_kinds_of_model_have_a_report_and_a_notebook_view(kind, tmp_path):
    model = pensolve.fit(*KINDS[kind], λ=0.05)
    largest = f">{model.coef.flat[abs(model.coef).argmax()]:.6g}<"
    assert largest in page_of(model, tmp_path) and largest in model._repr_html_()
    assert f">{model.coef_names[0]}<" in pensolve.path(*KINDS[kind], λ=[0.05, 0.1])._repr_html_()


def test_a_notebook_gets_names_as_text_that_mathjax_leaves_alone(model):
    for result, value in (model, f"{model.coef[0]:.6g}"), (model.path, f"{model.path.coef[-1, 0]:.4g}"):
        view = ElementTree.fromstring(result._repr_html_().replace("<br>", "<br/>"))
        assert {NAMES["size"], NAMES["age"], f"region={LEVEL}", value} <= {cell.text for cell in view.iter("td")}
        assert "mathjax_ignore" in view.get("class")


def test_the_terminal_gets_names_as_text(model):
    assert all(name in model.summary() for name in [*NAMES.values(), LEVEL])
