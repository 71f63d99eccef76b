import csv
import io
import json
import os
import shlex
import subprocess
import sys
import warnings
from datetime import date
from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from builders import EXAMPLES, close, homes

import pensolve
from pensolve.command import main
from pensolve.command.output import print_json

LASSO = "penalty: lasso(λ)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PENSOLVE_TRACEBACK", raising=False)
    homes().to_csv("homes.csv", index=False)


@pytest.fixture
def run(monkeypatch, capsys):
    """Run the command in this process, check its exit status, and return what it printed."""

    def command(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["pensolve", *arguments])
        with warnings.catch_warnings(), pytest.raises(SystemExit) as stop:
            warnings.simplefilter("always", pensolve.PensolveWarning)
            main()
        printed = capsys.readouterr()
        assert (stop.value.code or 0) == status, printed.err
        return printed

    return command


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_the_example_runs_in_its_own_process_on_any_terminal(encoding):
    files = EXAMPLES / "diabetes.pen", EXAMPLES / "diabetes.csv"
    expected = pensolve.fit(*files).summary().encode(encoding, "backslashreplace")
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    done = subprocess.run([sys.executable, "-m", "pensolve", "fit", *files], capture_output=True, env=environment)
    assert (done.returncode, done.stdout.splitlines(), done.stderr) == (0, expected.splitlines(), b"")


def test_fit_prints_one_json_object_that_never_varies(run):
    printed, model = run("fit", LASSO, "homes.csv", "--json"), pensolve.fit(LASSO, "homes.csv")
    assert json.loads(printed.out) == {
        "coef": dict(zip(model.feature_names, model.coef, strict=True)),
        "intercept": model.intercept,
        "params": model.params,
        "objective": model.objective,
        "backend": "native",
    }
    assert run("fit", LASSO, "homes.csv", "--json").out == printed.out


def test_options_override_a_spec_s_file(run):
    Path("spec.txt").write_text("penalty: elastic_net(λ, α); λ = 5; backend: cvxpy", encoding="utf-8")
    options = "--set", "lambda=0.1", "--set", "α=0.5", "--response", "size", "--backend", "osqp", "--json"
    found = json.loads(run("fit", "spec.txt", "homes.csv", *options).out)
    assert (found["params"], found["backend"]) == ({"lambda": 0.1, "alpha": 0.5}, "osqp")
    close(found["objective"], pensolve.fit("penalty: elastic_net(0.1, 0.5)", "homes.csv", "size").objective)


def test_path_writes_a_row_for_each_value_without_losing_a_digit(run):
    arguments, path = ("path", LASSO, "homes.csv", "--set", "λ=[0.1, 1]"), pensolve.path(LASSO, "homes.csv", λ=[1, 0.1])
    header, *rows = rows_of(text := run(*arguments).out)
    assert header == ["lambda", "objective", "(intercept)", *path.feature_names]
    close(np.array(rows, float), np.column_stack([path.lambdas, path.objective, path.intercept, path.coef]), 0)
    assert run(*arguments, "-o", "path.csv").out == ""
    assert Path("path.csv").read_text() == text
    assert json.loads(run(*arguments, "--json").out)["coef"]["age"] == path.coef[:, 1].tolist()


def test_predict_uses_a_saved_model_and_keeps_columns_as_written(run):
    run("fit", "penalty: ridge(0.2)", "homes.csv", "-o", "model.json")
    homes()[:2].assign(id=["007", "1.50"]).to_csv("new.csv", index=False)
    expected = pensolve.fit("penalty: ridge(0.2)", "homes.csv").predict("new.csv").tolist()
    run("predict", "model.json", "new.csv", "--keep", "id", "--type", "link", "-o", "out.csv")
    assert rows_of(Path("out.csv").read_text()) == [
        ["id", "prediction"],
        ["007", str(expected[0])],
        ["1.50", str(expected[1])],
    ]
    assert json.loads(run("predict", "model.json", "new.csv", "--json").out) == {"prediction": expected}


def test_warnings_go_to_standard_error_and_formulas_are_defused(run):
    run("fit", "penalty: ridge(0.2)", "homes.csv", "-o", "model.json")
    homes()[:2].assign(region="south", note=["=1+1", "-3"]).to_csv("new.csv", index=False)
    printed = run("predict", "model.json", "new.csv", "--keep", "note")
    assert [row[0] for row in rows_of(printed.out)] == ["note", "'=1+1", "-3"]
    assert printed.err.count("warning: ") == 2 and "south" in printed.err


def test_parquet_and_json_are_exact(run):
    homes().rename(columns={"size": "=1+1", "age": "lambda"}).assign(id="007").to_csv("odd.csv", index=False)
    spec = "penalty: ridge(λ); λ = 0.2; features: all except id"
    path = pensolve.path(spec, "odd.csv")
    assert run("path", spec, "odd.csv", "-o", "path.parquet").err == ""
    written = pl.read_parquet("path.parquet")
    assert written.columns[:5] == ["lambda_", "objective", "(intercept)", "=1+1", "lambda"]
    close(written[:, 3:], path.coef, 0)
    assert rows_of(run("path", spec, "odd.csv").out)[0][3] == "'=1+1"

    run("fit", spec, "odd.csv", "-o", "model.json")
    arguments = "predict", "model.json", "odd.csv", "--keep", "id", "--keep", "=1+1", "-o", "out.parquet", "--json"
    printed = json.loads(run(*arguments).out)
    assert pl.read_parquet("out.parquet").to_dict(as_series=False) == printed
    assert printed["id"][0] == "007"
    assert printed["prediction"] == pensolve.load("model.json").predict("odd.csv").tolist()


def test_json_holds_dates_and_infinity_as_text(capsys):
    print_json([date(2020, 1, 2), np.array([np.inf, 0.1])])
    assert json.loads(capsys.readouterr().out) == ["2020-01-02", ["inf", 0.1]]


@pytest.mark.parametrize(
    "command", [[], ["fit"], ["path"], ["predict"], ["explain"], ["compare"], ["stability"]], ids=str
)
def test_help_has_examples_that_run(run, command):
    homes().drop(columns="region").rename(columns={"y": "price"}).to_csv("data.csv", index=False)
    homes().assign(id="a").to_csv("new.csv", index=False)
    Path("spec.pen").write_text(f"{LASSO}; response: price", encoding="utf-8")
    pensolve.fit("spec.pen", "data.csv", λ=1).save("model.json")
    examples = run(*command, "--help").out.split("Examples:")[1].strip().splitlines()
    assert examples
    for example in examples:
        run(*shlex.split(example)[1:])


@pytest.mark.parametrize("data", [[], ["homes.csv"]])
def test_explain_prints_the_explanation(run, data):
    text = pensolve.explain(LASSO, *data)
    assert run("explain", LASSO, *data).out == f"{text}\n"
    assert json.loads(run("explain", LASSO, *data, "--json").out) == {"explanation": text}


def test_compare_prints_a_row_for_each_backend(run):
    arguments = "compare", "constraint: l1_ball(1)", "homes.csv"
    assert [line.split()[0] for line in run(*arguments).out.splitlines()] == ["backend", "osqp", "cvxpy", "native"]
    assert [entry["reason"] is None for entry in json.loads(run(*arguments, "--json").out)] == [False, True, True]


def test_help_lists_the_commands_and_version_names_the_release(run):
    assert {"fit", "path", "predict", "explain", "compare"} <= set(run("--help").out.split())
    assert run("--version").out == f"pensolve {version('pensolve')}\n"


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        (["fit", "constraint: age >= 1 and age <= 0", "homes.csv", "-o", "out"], 1, "infeasible"),
        (["path", f"{LASSO}; constraint: 1 <= age <= 0", "homes.csv", "-o", "out"], 1, "infeasible"),
        (["fit", "penalty: laso(1)", "homes.csv", "--json"], 2, "Did you mean 'lasso'?"),
        (["fit", "absent.pen", "homes.csv"], 2, "absent.pen"),
        (["fit", LASSO, "absent.csv"], 2, "absent.csv"),
        (["fit", LASSO, "homes.csv", "--response", "agee"], 2, "Did you mean 'age'?"),
        (["fit", LASSO, "homes.csv", "--set", "0.1"], 2, "NAME=VALUE"),
        (["fit", LASSO, "homes.csv", "--set", "λ=1; loss: huber(1)"], 2, "NAME=VALUE"),
        (["fit", LASSO, "homes.csv", "--set", "α=1"], 2, "used nowhere"),
        (["fit", "constraint: l2_ball(1)", "homes.csv", "--backend", "native"], 2, "declines"),
        (["fit", LASSO, "homes.csv", "-o", "homes.csv"], 2, "also an input"),
        (["fit", LASSO, "homes.csv", "-o", "absent/out"], 2, "cannot be written"),
        (["fit", LASSO, "homes.csv", "--report", "out.pdf"], 2, ".html"),
        (["path", LASSO, "homes.csv", "-o", "out.xlsx"], 2, "CSV or Parquet"),
        (["fit", LASSO], 2, "DATA"),
        (["predict", "homes.csv", "homes.csv"], 2, "model file"),
        (["explain", "penalty: lasso("], 2, "never closed"),
        (["fitt"], 2, "fitt"),
    ],
)
def test_a_failure_has_its_status_a_message_and_no_output(run, arguments, status, says):
    before = {file: file.read_bytes() for file in Path().iterdir()}
    printed = run(*arguments, status=status)
    assert says in printed.err and "Traceback" not in printed.err and "unexpected" not in printed.err
    assert printed.out == ""
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_a_bug_is_reported_in_one_line(run, monkeypatch):
    monkeypatch.setattr(pensolve, "fit", lambda *_, **__: 1 / 0)
    assert run("fit", LASSO, "homes.csv", status=2).err == "error: unexpected ZeroDivisionError: division by zero\n"


@pytest.mark.parametrize(
    ("spec", "data", "output"),
    [
        (LASSO, "parts", "parts/a.csv"),
        (LASSO, "parts/*.csv", "parts/a.csv"),
        (LASSO, "book.xlsx#Sheet1", "book.xlsx"),
        ('use "own.pen"; penalty: own', "homes.csv", "own.pen"),
        ("own.pen", "homes.csv", "own.pen"),
    ],
)
def test_no_output_replaces_a_file_that_is_read(run, spec, data, output):
    Path("parts").mkdir()
    homes().to_csv("parts/a.csv", index=False)
    homes().to_excel("book.xlsx", index=False)
    Path("own.pen").write_text("define penalty own(b) = sum(b^2)")
    before = Path(output).read_bytes()
    assert "also an input" in run("fit", spec, data, "-o", output, status=2).err
    assert Path(output).read_bytes() == before
