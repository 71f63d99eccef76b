import pkgutil
import subprocess
import sys

import pytest
from builders import regression

import pensolve

SOLVERS = {"cvxpy", "osqp", "numba"}


def modules_loaded_by(code):
    script = f"import sys, pensolve\n{code}\nprint(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_importing_loads_no_solver():
    assert not modules_loaded_by("") & {*SOLVERS, "sklearn", "matplotlib"}


def test_help_loads_no_solver_and_no_array_library():
    code = "from pensolve.command import app\nfor rest in [], ['fit']: app([*rest, '--help'], standalone_mode=False)"
    assert not modules_loaded_by(code) & {*SOLVERS, "numpy", "polars", "matplotlib", "jinja2"}


def test_predicting_from_a_saved_model_loads_no_solver(tmp_path):
    pensolve.fit("penalty: lasso(0.1)", *regression()).save(file := tmp_path / "model.json")
    assert not modules_loaded_by(f"pensolve.load({str(file)!r}).predict([[0.0] * 6])") & SOLVERS


def test_a_native_fit_loads_no_other_solver():
    code = "pensolve.fit('penalty: lasso(0.1)', [[0.0], [1.0], [3.0]], [0.0, 1.0, 2.0])"
    assert modules_loaded_by(code) & SOLVERS == {"numba"}


def test_no_submodule_shares_a_public_name():
    assert not {module.name for module in pkgutil.iter_modules(pensolve.__path__)} & set(pensolve.__all__)


def test_every_public_name_is_what_it_says():
    assert [getattr(pensolve, name).__name__ for name in pensolve.__all__] == pensolve.__all__


@pytest.mark.parametrize("name", ["SpecError", "DataError", "BackendError", "SolveError"])
def test_errors_share_one_root(name):
    assert issubclass(getattr(pensolve, name), pensolve.PensolveError)
