import json
from pathlib import Path

import pandas as pd
import pytest
from builders import STACK, stack
from matplotlib.figure import Figure
from typer.testing import CliRunner

import pensolve
from pensolve.command.subcommands import app

COMMANDS = [["fit"], ["path"], ["stability", "--resamples", "3"]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    A, y = stack(m=3)
    pd.DataFrame(A, columns=["a", "b", "c"]).assign(seen=y).to_csv("stack.csv", index=False)


def run(command, *options):
    arguments = [command, STACK, "stack.csv", "--response", "seen", *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_the_command_prints_what_python_returns():
    options = "--set", "λ=0.5", "--resamples", "7", "--noise", "2", "--backend", "osqp"
    result = pensolve.stability(STACK, "stack.csv", "seen", λ=0.5, resamples=7, noise=2, backend="osqp")
    assert run("stability", *options) == f"{result.summary()}\n"
    printed = json.loads(run("stability", *options, "--json"))
    assert printed["coefficients"] == result.to_frame().to_dicts()
    assert printed["bounds"]["variance_bound"] == result.variance_bound
    assert (printed["resamples"], printed["failures"], printed["bounds"]["noise"]) == (7, {}, 2)


@pytest.mark.parametrize(
    ("command", "file", "start"),
    list(zip(COMMANDS, ["a.PDF", "a.svg", "a.png"], [b"%PDF", b"<?xml", b"\x89PNG"], strict=True)),
)
def test_a_plot_is_written_in_the_format_named_and_changes_no_output(command, file, start):
    assert run(*command, "--plot", file) == run(*command)
    assert Path(file).read_bytes().startswith(start)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("file", "message"), [("a.txt", "not a kind of picture"), ("no/a.png", "folder"), ("stack.csv", "also an input")]
)
def test_a_bad_plot_file_is_refused(command, file, message):
    with pytest.raises(pensolve.DataError, match=message):
        run(*command, "--plot", file)


def test_a_plot_cannot_replace_the_output():
    with pytest.raises(pensolve.DataError, match="two outputs"):
        run("fit", "-o", "a.png", "--plot", "./a.png")


def test_a_plot_that_fails_leaves_the_old_file(monkeypatch):
    def fill_the_disk(self, file, **options):
        file.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(Figure, "savefig", fill_the_disk)
    Path("a.png").write_text("old")
    with pytest.raises(pensolve.PensolveError, match="No space left"):
        run("path", "--plot", "a.png")
    assert Path("a.png").read_text() == "old"
    assert {file.name for file in Path().iterdir()} == {"a.png", "stack.csv"}
