"""Each test runs one script, and checks the point that its docstring makes."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def example(request, capsys, tmp_path, monkeypatch):
    """The variables of the script that the test is named after, once it has run."""
    monkeypatch.chdir(tmp_path)
    script = EXAMPLES / f"{request.node.name.removeprefix('test_')}.py"
    variables = runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out
    return SimpleNamespace(**variables)


def test_no_script_is_without_a_test():
    scripts = {script.stem for script in EXAMPLES.glob("*.py")} - {"make_data"}
    assert not {f"test_{script}" for script in scripts} - set(globals())


def test_model_stack(example):
    memorizer = list(example.estimators).index("1 neighbour")
    assert example.in_sample.coef[memorizer] == pytest.approx(1, abs=1e-6)
    assert example.stack.weights_[memorizer] < 0.15
    assert example.stack_error < example.in_sample_error / 2


def test_forecast_combination(example):
    errors = example.errors
    assert example.model.cv.scheme == "rolling"
    assert errors["shrunk simplex"] < 0.75 * min(errors["equal weights"], errors["unconstrained"])


def test_synthetic_control(example):
    assert example.model.coef[:3].sum() > 0.95
    assert example.effect == pytest.approx(example.TRUE_EFFECT, abs=0.15)
    assert abs(example.difference_in_differences - example.TRUE_EFFECT) > 3


def test_wide_classifier(example):
    model, all_penalized = example.model, example.all_penalized
    assert [model.feature_names[at] for at in np.flatnonzero(model.coef)] == list(example.TRUE_EFFECTS)
    assert 0 < all_penalized.coef[0] < model.coef[0] / 2
    assert all_penalized.coef[1] == 0


def test_claim_counts(example):
    true_rates = list(example.TRUE_RATES.values())
    assert np.diff(example.free_rates).max() > 0.01
    assert np.diff(example.rates).max() < 1e-9
    assert np.linalg.norm(example.rates - true_rates) < np.linalg.norm(example.free_rates - true_rates)


def test_spectra_pls(example):
    near_a_peak = np.abs(example.kept[:, None] - [1450, 1940]) < 60
    assert example.errors["sparse PLS"] < 0.75 * example.errors["PLS"]
    assert len(example.kept) < len(example.wavelengths) / 10
    assert near_a_peak.any(axis=0).all()
    assert near_a_peak.any(axis=1).mean() > 0.8


def test_correlated_group(example):
    sensors = slice(example.SENSORS)
    assert np.count_nonzero(example.lasso.model.coef[sensors]) == 1
    assert example.lasso.selection_rate[sensors].sum() < 1.25
    assert not example.lasso.lower[sensors].any()
    assert (example.elastic_net.selection_rate[sensors] == 1).all()
    assert np.ptp(example.elastic_net.model.coef[sensors]) < 0.02


def test_diabetes_paths(example):
    lasso, ridge = example.paths.values()
    assert set(np.count_nonzero(lasso.coef, axis=1)) >= {0, 2, 4, 7, 10}
    assert ridge.coef.all()
    assert np.abs(lasso.coef_std[-1] - ridge.coef_std[-1]).max() < 1
    assert Path("diabetes_paths.png").read_bytes().startswith(b"\x89PNG")
