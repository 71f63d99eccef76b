import io
import json
import sys

import numpy as np
import pandas as pd
import pytest
from builders import close
from losses.outcomes import KINDS

import pensolve
from pensolve.command import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder, check its exit status, and return its output or else its error."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["pensolve", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert (stop.value.code or 0) == status, printed.err
        return printed.err if status else printed.out

    return command


@pytest.mark.parametrize("kind", KINDS)
def test_fit_and_predict_give_what_python_does(kind, run):
    spec, table = KINDS[kind]
    table.to_csv("rows.csv", index=False)
    model = pensolve.fit(spec, table, λ=0.05)
    printed = json.loads(run("fit", spec, "rows.csv", "--set", "λ=0.05", "--json", "-o", "model.json"))
    close([printed["coef"][name] for name in model.feature_names], model.coef)
    close(printed["intercept"], model.intercept)

    def predicted(*options):
        return pd.read_csv(io.StringIO(run("predict", "model.json", "rows.csv", *options)))

    close(predicted("--type", "link").squeeze(), model.predict(table, type="link"))
    for values in predicted().prediction, json.loads(run("predict", "model.json", "rows.csv", "--json"))["prediction"]:
        if model.classes is None:
            close(values, model.predict(table))
        else:
            assert list(map(str, values)) == list(map(str, model.predict(table)))
    if kind in ("logistic", "proportions", "multinomial", "two classes", "three classes"):
        chances = predicted("--type", "proba")
        close(chances, model.predict_proba(table))
        assert list(chances) == [f"proba={label}" for label in ((0, 1) if model.classes is None else model.classes)]
    else:
        assert "no class probabilities" in run("predict", "model.json", "rows.csv", "--type", "proba", status=2)


def test_a_multinomial_path_has_a_column_for_each_feature_and_class(run):
    spec, table = KINDS["multinomial"]
    table.to_csv("rows.csv", index=False)
    spec += "; λ = [0.2, 0.05]"
    fits, written = pensolve.path(spec, table), pd.read_csv(io.StringIO(run("path", spec, "rows.csv")))
    for at, label in enumerate(fits.classes):
        close(written[[f"{name}:{label}" for name in fits.feature_names]], fits.coef[..., at])
        close(written[f"(intercept):{label}"], fits.intercept[:, at])
    close(json.loads(run("path", spec, "rows.csv", "--json"))["coef"]["x1"], fits.coef[:, 1])


def test_separation_exits_with_1_and_a_bad_response_with_2(run):
    pd.DataFrame({"dose": np.linspace(-1, 1, 8), "y": [-1] * 4 + [1] * 4}).to_csv("rows.csv", index=False)
    assert "no finite solution" in run("fit", "loss: logistic", "rows.csv", status=1)
    assert "-1 is out of range" in run("fit", "loss: poisson", "rows.csv", status=2)
