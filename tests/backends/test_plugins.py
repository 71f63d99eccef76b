"""Other people's backends, starting from the one in the manual."""

import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from builders import close, regression, same_fit

import pensolve
from pensolve import BackendError, SolveError

PAGE = (Path(__file__).parents[2] / "docs/new-backend.md").read_text(encoding="utf-8")
CODE, PROJECT = (re.search(rf"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1] for kind in ("python", "toml"))
LASSO = "penalty: lasso(0.1)"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Lay the documented package out as an installer does, and return its backend's class."""
    ((group, entries),) = tomllib.loads(PROJECT)["project"]["entry-points"].items()
    (info := tmp_path / "proxgrad-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: proxgrad\nVersion: 1.0\n")
    lines = [
        f"[{group}]",
        *(f"{name} = {target}" for name, target in entries.items()),
        "broken = no_such_module:Solver",
    ]
    (info / "entry_points.txt").write_text("\n".join(lines))
    (tmp_path / "proxgrad.py").write_text(CODE, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("proxgrad").ProximalGradient
    del sys.modules["proxgrad"]


class Returning:
    def __init__(self, answer):
        self.answer = answer

    def declines(self, problem):
        return None

    def solve(self, problem):
        return self.answer(problem.points, problem.size)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_the_documented_backend_is_found_by_name_and_solves_by_itself(installed, loss, spy):
    (X, y), solved = regression(), spy(installed, "solve")
    spec = f"loss: {loss}; penalty: elastic_net(λ, 0.5); constraint: x1 >= -0.1; λ = [0.1, 0.02]"
    own, native = (pensolve.path(f"{spec}; backend: {name}", X, (y > 4) * 1) for name in ("proxgrad", "native"))
    (((_, problem), raw),) = solved
    assert own.backend == "proxgrad"
    close(own.coef, native.coef, 1e-7)
    close(problem.user_coef(raw)[..., 0], native.coef, 1e-4)


def test_it_is_listed_beside_a_broken_one_but_never_chosen(installed):
    reasons = {entry.backend: entry.reason for entry in pensolve.compare(LASSO, *regression())}
    assert reasons["proxgrad"] is None
    assert "ModuleNotFoundError" in reasons["broken"]
    assert "proxgrad  takes it too" in pensolve.explain(LASSO)
    assert pensolve.fit(LASSO, *regression()).backend == "native"
    with pytest.raises(BackendError, match="proxgrad declines this problem: it needs a smooth loss"):
        pensolve.fit("penalty: fused(1)", *regression(), backend="proxgrad")


@pytest.mark.parametrize("spec", [LASSO, "penalty: slope(0.1)", "penalty: group_lasso(0.1); group g = x0..x2"])
def test_a_wrong_answer_is_finished_and_not_believed(spec):
    model = pensolve.fit(spec, *regression(), backend=Returning(lambda *shape: np.full(shape, 7.0)))
    same_fit(model, pensolve.fit(spec, *regression()), 1e-6)
    assert model.backend == "Returning"


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (lambda *shape: np.full(shape, np.nan), SolveError, "was not usable"),
        (lambda *shape: np.zeros(2), BackendError, "must return an array of shape"),
        (lambda *shape: 1 / 0, BackendError, "raised ZeroDivisionError"),
    ],
)
def test_a_failure_is_reported_in_our_terms(answer, error, message):
    with pytest.raises(error, match=message):
        pensolve.fit(LASSO, *regression(), backend=Returning(answer))
