"""How kernels are compiled: once, cached on disk, and with a word to the user while it lasts."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from pensolve_backends.sharing import free_at_fork

Function = TypeVar("Function", bound=Callable[..., Any])
Array = TypeVar("Array", bound=np.ndarray[Any, Any])

# Full fastmath would erase the infinities that mark a domain's ends. Kernels get their workspace from the
# caller, so reference counting (_nrt) is off: it would otherwise dominate calls that pass tuples of arrays.
OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}, "_nrt": False}
# A function that is passed a literal 0 is compiled a second time, for that value alone.
ZERO = cast(int, np.int64(0))
NOTICE = "pensolve is compiling what this kind of model needs. Later runs reuse it."


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    try:
        return cast(Function, numba.njit(cache=True, **OPTIONS)(function))
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return cast(Function, numba.njit(**OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of each of them."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a subroutine so short and so hot that a call would cost more than its body."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **OPTIONS)(function))


def merged(function: Function) -> Function:
    """Write a long subroutine into its one caller. Every level of calls would optimize all below it once more."""
    return cast(Function, numba.njit(inline="always", **OPTIONS)(function))


def read_only(array: Array) -> Array:
    """A kernel is compiled again for an array that is not writable, so it is given no other of the user's."""
    view = array.view()
    view.flags.writeable = False
    return view


class _Notice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, compilation: Any) -> None:
        if not self.given and compilation.data["dispatcher"].__module__.startswith(__package__):
            self.given = True
            logging.getLogger("pensolve").warning(NOTICE)

    def on_end(self, compilation: Any) -> None:
        """Numba requires this method."""


event.register("numba:compile", _Notice())
free_at_fork(global_compiler_lock)
