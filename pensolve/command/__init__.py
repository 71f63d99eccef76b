"""The `pensolve` command: results on standard output, everything else on standard error, and no tracebacks."""

import atexit
import gc
import io
import os
import sys
import warnings

from pensolve.command.subcommands import app
from pensolve.errors import PensolveError, SolveError
from pensolve.text import printable

NO_SOLUTION, OTHER_ERROR = 1, 2
# Searching the libraries' objects for garbage, while they load and again at exit, takes a fifth of a short run.
OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # a terminal that cannot print λ still gets the rest
            stream.reconfigure(errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
    try:
        app(prog_name="pensolve")
    except SystemExit as exit:  # the parser's own code for a closed pipe is the one that means no solution here
        sys.exit(OTHER_ERROR if exit.code == NO_SOLUTION else exit.code)
    except PensolveError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(NO_SOLUTION if isinstance(error, SolveError) else OTHER_ERROR)
    except Exception as error:
        if os.environ.get("PENSOLVE_TRACEBACK"):
            raise
        print(printable(f"error: unexpected {type(error).__name__}: {error}"), file=sys.stderr)
        sys.exit(OTHER_ERROR)
