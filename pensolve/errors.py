"""Everything that pensolve raises or warns of. A message says what is wrong, where, and what to do."""

import difflib
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path
from sys import _getframe

from pensolve.text import listed, printable
from pensolve_grammar.syntax import Span

WIDEST_EXCERPT = 120
MOST_CHOICES = 16
# One wrong letter in four is a typo; more is another word.
SIMILAR = 0.7

_RECORD: ContextVar[list[str]] = ContextVar("warnings")
_HELD: ContextVar[list[str]] = ContextVar("held")


class PensolveError(Exception):
    """The base of all pensolve's errors."""


class SpecError(PensolveError):
    """The spec, or a value given to one of its names, is wrong. `line` and `column` count from 1."""

    def __init__(self, message: str, span: Span | None = None, advice: str = "") -> None:
        self.line = span.line if span else None
        self.column = span.column if span else None
        if span:
            message = f"{place(span)}: {message}\n{excerpt(span)}"
        super().__init__(printable(f"{message}\n{advice}".strip(), keep="\n"))


class DataError(PensolveError):
    """The data, or a saved model, cannot be used as it is. `row` counts data rows from 1."""

    def __init__(
        self,
        message: str,
        advice: str = "",
        *,
        file: str | None = None,
        row: int | None = None,
        column: str | None = None,
        value: object = None,
    ) -> None:
        self.file, self.row, self.column, self.value = file, row, column, value
        where = ", ".join(
            filter(None, (file, f"row {row}" if row else "", "" if column is None else f"column {column!r}"))
        )
        super().__init__(printable(f"{where}{': ' if where else ''}{message}\n{advice}".strip(), keep="\n"))


class BackendError(PensolveError):
    """The backend that was asked for cannot take the problem."""


class SolveError(PensolveError):
    """The problem has no solution, or none could be certified."""


class PensolveWarning(UserWarning):
    """The result is as specified, but may not be what was meant."""


def warn(message: str) -> None:
    """Issue a warning that points at the caller of pensolve."""
    if (held := _HELD.get(None)) is not None:
        held.append(message)
        return
    frame, level, package = _getframe(), 1, str(Path(__file__).parent)
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    _RECORD.get([]).append(message := printable(message))
    warnings.warn(message, PensolveWarning, stacklevel=level)


def recorded_warnings() -> AbstractContextManager[list[str]]:
    """Yield a list that gets this thread's warnings as they are issued, whatever the filters do with them."""
    return _collecting(_RECORD)


def held_warnings() -> AbstractContextManager[list[str]]:
    """Yield a list that gets this thread's warnings in place of their being issued."""
    return _collecting(_HELD)


@contextmanager
def _collecting(variable: ContextVar[list[str]]) -> Iterator[list[str]]:
    token = variable.set([])
    try:
        yield variable.get()
    finally:
        variable.reset(token)


def place(span: Span) -> str:
    file = span.source.file
    return f"{file}:{span.line}:{span.column}" if file else f"line {span.line}, column {span.column}"


def excerpt(span: Span) -> str:
    """Return the span's line, with carets under it."""
    start = max(0, span.column - 1 - WIDEST_EXCERPT // 2) if len(span.line_text) > WIDEST_EXCERPT else 0
    line, before = span.line_text[start : start + WIDEST_EXCERPT].replace("\t", " "), span.column - 1 - start
    return f"    {line}\n    {' ' * before}{'^' * max(1, min(span.end - span.start, len(line) - before))}"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Ask after the nearest choice, if any is near."""
    folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), folded, n=1, cutoff=SIMILAR)
    return f"Did you mean {folded[close[0]]!r}?" if close else ""


def suggestion(word: str, choices: Collection[str]) -> str:
    """Ask after the nearest choice, or else list the first few."""
    return did_you_mean(word, choices) or (f"The choices are {listed(list(choices), MOST_CHOICES)}." if choices else "")
