"""Write files whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pensolve.errors import DataError, PensolveError

# Names that promise a format in which tables are not written.
OTHER_TABLE_ENDINGS = (".arrow", ".feather", ".xlsx", ".xls", ".json", ".tsv", ".gz")


def check_table_name(file: Path) -> None:
    if file.suffix.lower() in OTHER_TABLE_ENDINGS:
        raise DataError("this output is CSV or Parquet", "End its name with .csv or .parquet.", file=str(file))


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only once the writing has succeeded."""
    target = Path(path)
    if target.exists() and not (target.is_file() or target.is_dir()):  # a pipe or a device cannot be replaced
        yield target
        return
    if target.absolute().is_relative_to("/dev") and target.is_symlink():
        raise PensolveError(f"{os.fspath(path)} stands for a file that is already open. Leave out the output's name.")
    target = target.resolve()
    draft = target.with_name(f".{secrets.token_hex(4)}{target.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except (OSError, UnicodeError) as error:
        raise PensolveError(f"cannot write {os.fspath(path)}: {getattr(error, 'strerror', None) or error}") from None
    finally:
        draft.unlink(missing_ok=True)
