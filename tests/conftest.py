import hashlib
import os
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest


def _cache_for_this_source():
    """Numba's cache misses a change in a function inlined from another file, so each source gets its own."""
    files = sorted(Path(find_spec("pensolve_backends").origin).parent.rglob("*.py"))
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
    return Path(tempfile.gettempdir(), f"pensolve-numba-{digest}")


os.environ["NUMBA_CACHE_DIR"] = str(_cache_for_this_source())


@pytest.fixture(params=["native", "osqp", "cvxpy"])
def backend(request):
    return request.param


@pytest.fixture
def spy(monkeypatch):
    """`spy(Class, "method")` returns a list that gets the positional arguments and the result of each call."""

    def watch(owner, name):
        original, calls = getattr(owner, name), []

        def recorded(*arguments, **options):
            calls.append((arguments, original(*arguments, **options)))
            return calls[-1][1]

        monkeypatch.setattr(owner, name, recorded)
        return calls

    return watch
