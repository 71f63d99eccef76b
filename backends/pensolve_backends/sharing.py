"""Process-wide state that fits share, and that must come through a fork although their threads do not."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

at_fork = getattr(os, "register_at_fork", lambda **_: None)  # Windows has no fork


def free_at_fork(lock: Any) -> Any:
    """Make a fork wait for a reentrant lock, so that no child finds it held by a thread that it does not have."""
    at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


class Shared(Generic[Value]):
    """A context that the first thread in enters, and the last one out leaves."""

    _value: Value

    def __init__(self, context: Callable[[], AbstractContextManager[Value]]) -> None:
        self._context, self._entered, self._holders = context, ExitStack(), list[int]()
        self._lock = threading.Lock()
        at_fork(after_in_child=self._forget_others)

    def __enter__(self) -> Value:
        with self._lock:
            if not self._holders:
                self._value = self._entered.enter_context(self._context())
            self._holders.append(threading.get_ident())
            return self._value

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._holders.remove(threading.get_ident())
            if not self._holders:
                self._entered.close()

    def _forget_others(self) -> None:
        self._lock = threading.Lock()
        self._holders = [holder for holder in self._holders if holder == threading.get_ident()]
        if not self._holders:
            self._entered.close()


def _unlock_cached_properties() -> None:
    """Before Python 3.12, each cached property has one lock, which is held while any instance works out its value."""
    modules = [module for name, module in sys.modules.items() if name.startswith("pensolve")]
    classes = {found for module in modules for found in vars(module).values() if isinstance(found, type)}
    for member in (member for found in classes for member in vars(found).values()):
        if isinstance(member, cached_property):
            vars(member)["lock"] = threading.RLock()


if sys.version_info < (3, 12):
    at_fork(after_in_child=_unlock_cached_properties)
