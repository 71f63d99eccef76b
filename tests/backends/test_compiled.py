import gc
from contextlib import suppress

import numba
import pytest

from pensolve_backends import compiled


@pytest.mark.parametrize("was_collecting", [True, False])
@pytest.mark.parametrize("argument", [1.0, "a failure"])
def test_compiling_leaves_the_garbage_collector_as_it_was(was_collecting, argument, spy):
    def halve(x):
        return x / 2

    halve.__module__, pauses = compiled.__name__, spy(gc, "disable")
    if not was_collecting:
        gc.disable()
    try:
        with suppress(numba.TypingError):
            numba.njit(halve)(argument)
        assert gc.isenabled() == was_collecting
        assert len(pauses) > (not was_collecting)
    finally:
        gc.enable()
