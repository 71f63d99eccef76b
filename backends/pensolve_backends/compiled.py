"""How kernels are compiled: once, cached on disk, and with a word to the user while it lasts."""

import gc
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
# Nothing is called from C, and that wrapper would be one more copy to compile.
OPTIONS["no_cfunc_wrapper"] = True
# A function that is passed a literal 0 is compiled a second time, for that value alone.
ZERO, FALSE = cast(int, np.int64(0)), cast(bool, np.bool_(False))
NOTICE = "pensolve is compiling what this kind of model needs. Later runs reuse it."


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    try:
        return cast(Function, numba.njit(cache=True, **OPTIONS)(function))
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return cast(Function, numba.njit(**OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of each of them."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a subroutine so short and so hot that a call would cost more than its body."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **OPTIONS)(function))


def merged(function: Function) -> Function:
    """Write a long subroutine into its caller. Every level of calls would optimize all below it once more."""
    return cast(Function, numba.njit(inline="always", **OPTIONS)(function))


def read_only(array: Array) -> Array:
    """A kernel is compiled again for an array that is not writable, so it is given no other of the user's."""
    view = array.view()
    view.flags.writeable = False
    return view


class _Compilations(event.Listener):  # type: ignore[misc]
    """Gives the notice once. Also pauses the garbage collector, which would spend a second on the compiler."""

    has_told, depth, collects = False, 0, False

    def on_start(self, compilation: Any) -> None:
        if not compilation.data["dispatcher"].__module__.startswith(__package__):
            return
        if not self.has_told:
            self.has_told = True
            logging.getLogger("pensolve").warning(NOTICE)
        self.collects, self.depth = self.collects if self.depth else gc.isenabled(), self.depth + 1
        gc.disable()

    def on_end(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].__module__.startswith(__package__):
            self.depth -= 1
            if self.collects and not self.depth:
                gc.enable()


event.register("numba:compile", _Compilations())
free_at_fork(global_compiler_lock)
