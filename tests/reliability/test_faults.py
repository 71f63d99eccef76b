"""What the machine, and the rest of the program, may do to a fit."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from builders import EXAMPLES, close
from numba.core.compiler_lock import global_compiler_lock
from threadpoolctl import threadpool_info

import pensolve
import pensolve_backends
from pensolve.fitting import samples
from pensolve_backends.compiled import NOTICE
from pensolve_backends.external.cvxpy import in_turn

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="they fork, and set limits and signals"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning"),
]

X = np.random.default_rng(0).normal(size=(60, 6))
y = X[:, 0] + X[:, 1] ** 2
FEW = "penalty: lasso(λ); λ = [0.3, 0.1]; tune: cv(3)"
DIABETES = EXAMPLES / "diabetes.pen", EXAMPLES / "diabetes.csv"
PENSOLVE = sys.executable, "-m", "pensolve"
HANG_SECONDS = 120


def in_a_fork(work):
    """Return the exit status of a child that does some work: 0, 1 if it raised, or minus the signal that ended it."""
    child = multiprocessing.get_context("fork").Process(target=lambda: (signal.alarm(HANG_SECONDS), work()))
    child.start()
    child.join()
    return child.exitcode


def python(script, *arguments, **options):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, **options)


def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


def test_a_full_disk_leaves_the_old_file_whole_and_no_other(tmp_path):
    script = """if True:
        import resource, sys, pensolve
        model, rows = pensolve.load(sys.argv[1]), {"x0": range(5000)}
        import pensolve.report.page
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
        predict = lambda file: model.write_predictions(rows, file)
        for write, file in zip([model.save, model.report, predict, predict], sys.argv[2:]):
            try:
                write(file)
            except pensolve.PensolveError as error:
                print(error)
    """
    pensolve.fit("", X[:, :1], y).save(model := tmp_path / "model.json")
    files = [tmp_path / f"old.{ending}" for ending in ("json", "html", "csv", "parquet")]
    for file in files:
        file.write_text("old")
    done = python(script, model, *files)
    refusals = [line.partition(":")[0] for line in done.stdout.splitlines()]
    assert refusals == [f"cannot write {file}" for file in files], done.stderr
    assert [file.read_text() for file in tmp_path.iterdir() if file != model] == ["old"] * len(files)


def test_a_kill_in_the_middle_of_a_save_leaves_the_old_file_whole(tmp_path):
    def killed_at_the_hundredth_byte():
        import resource

        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        model.save(file)

    (model := pensolve.fit(FEW, X, y)).save(file := tmp_path / "model.json")
    before = file.read_bytes()
    assert in_a_fork(killed_at_the_hundredth_byte) == -signal.SIGXFSZ
    assert file.read_bytes() == before


def test_an_install_with_nowhere_to_cache_compiles_for_itself(tmp_path):
    """Root can write anywhere, so files stand where the folders would be made."""
    source = Path(pensolve_backends.__file__).parent
    copy = shutil.copytree(source, tmp_path / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    for module in copy.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    script = """if True:
        import pensolve, pensolve_backends
        print(pensolve_backends.__file__, pensolve.explain("penalty: lasso(1)"))
    """
    done = python(script, env={"PYTHONPATH": str(tmp_path), "HOME": os.devnull}, cwd=tmp_path)
    assert (done.stdout.split()[:2], done.stderr.strip()) == ([str(copy / "__init__.py"), "Minimize"], NOTICE)
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("command", [["explain", FEW], ["path", *DIABETES]], ids=["short output", "long output"])
def test_a_closed_pipe_ends_the_command_quietly(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PENSOLVE, *command], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr.replace(NOTICE, "").strip()) == (2, "")


def test_help_and_errors_come_through_a_terminal_that_cannot_print_lambda():
    for arguments, status in (["fit", "--help"], 0), (["explain", "penalty: laso(λ)"], 2):
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        done = subprocess.run([*PENSOLVE, *arguments], capture_output=True, env=environment)
        assert (done.returncode, "\\u03bb" in (done.stdout + done.stderr).decode("cp1252")) == (status, True)


def test_fits_from_several_threads_give_what_each_gives_alone():
    def fitted(backend):
        return pensolve.fit(FEW, X, y, backend=backend, n_jobs=2).cv.scores.tolist()

    backends, before = ["native", "osqp", "cvxpy"], blas_threads()
    alone = list(map(fitted, backends))
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(fitted, backends * 4)) == alone * 4
    assert blas_threads() == before


def test_ctrl_c_still_works_after_osqp_has_run_in_several_threads():
    def interrupted():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        pensolve.fit("penalty: lasso(λ); backend: osqp", X, y, n_jobs=4)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)

    assert in_a_fork(interrupted) == 0


def test_a_child_can_fit_although_it_was_forked_in_the_middle_of_another_thread_s_fit(monkeypatch):
    expected, before = pensolve.fit(FEW, X, y).coef, blas_threads()
    inside, forked, check = threading.Event(), threading.Event(), samples.is_unusable

    def paused(*arguments):
        if not inside.is_set():
            inside.set()
            forked.wait()
        return check(*arguments)

    def child():
        close(pensolve.fit(FEW, X, y).coef, expected)
        assert blas_threads() == before

    monkeypatch.setattr(samples, "is_unusable", paused)
    with ThreadPoolExecutor() as pool:
        other = pool.submit(pensolve.fit, FEW, X, y)
        inside.wait()
        status = in_a_fork(child)
        forked.set()
    assert status == 0
    close(other.result().coef, expected)


@pytest.mark.parametrize("holding", [in_turn, lambda work: global_compiler_lock(work)()], ids=["cvxpy", "numba"])
def test_a_fork_waits_for_a_solver_or_a_compiler_to_let_go(holding):
    inside = threading.Event()
    with ThreadPoolExecutor() as pool:
        pool.submit(holding, lambda: (inside.set(), threading.Event().wait(0.2)))
        inside.wait()
        assert in_a_fork(lambda: holding(list)) == 0


def test_a_child_that_cannot_use_polars_says_so_and_still_fits_numbers():
    import pandas as pd

    def child():
        for data in DIABETES[1], table.assign(sex="a"), dict(table):
            with pytest.raises(pensolve.PensolveError, match="forkserver"):
                pensolve.fit(DIABETES[0], data)
        close(pensolve.fit(DIABETES[0], table).coef, expected)

    table, expected = pd.read_csv(DIABETES[1]), pensolve.fit(*DIABETES).coef
    assert in_a_fork(child) == 0


def read_only(array):
    return np.lib.stride_tricks.as_strided(array, writeable=False)


LAYOUTS = {
    "read-only": read_only,
    "column-major": lambda array: read_only(np.asfortranarray(array)),
    "strided": lambda array: read_only(np.repeat(array, 2, axis=-1)[..., ::2]),
    "reversed": lambda array: read_only(array[::-1].copy()[::-1]),
    "big-endian": lambda array: array.astype(">f8"),
    "unaligned": lambda array: np.frombuffer(b"." + array.tobytes(), offset=1).reshape(array.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("loss", ["squared", "poisson"])
@pytest.mark.parametrize("rows", [60, 5], ids=["tall", "wide"])
def test_an_array_s_layout_changes_nothing(layout, loss, rows):
    def predictions(form):
        data, counts, weights = form(X[:rows]), form(np.abs(y[:rows])), form(1 + X[:rows, 2] ** 2)
        return pensolve.fit(f"{FEW}; loss: {loss}", data, counts, weights=weights).predict(data)

    close(predictions(layout), predictions(np.array))


@pytest.mark.parametrize("loss", ["squared", "poisson"])
@pytest.mark.parametrize("form", [sp.csc_array, sp.csr_array])
def test_a_sparse_matrix_may_be_read_only(loss, form):
    matrix, spec = form(X * (X > 0)), f"{FEW}; loss: {loss}"
    expected = pensolve.fit(spec, matrix, np.abs(y)).coef
    for part in matrix.data, matrix.indices, matrix.indptr:
        part.flags.writeable = False
    close(pensolve.fit(spec, matrix, np.abs(y)).coef, expected)
