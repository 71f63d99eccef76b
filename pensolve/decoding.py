"""Turn a file's bytes into text, however it was saved."""

import os
from pathlib import Path

# In order of preference. The library's own ranking takes some valid UTF-8 for Windows text.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# By default the library rejects text that is unlike prose, as tables and formulas are.
ANY_TEXT = float("inf")
NOT_TEXT = "is not text in UTF-8, UTF-16 or Windows-1252"


def decode(content: bytes) -> tuple[str, str]:
    """Return the text, without a byte-order mark, and its encoding. Raise `UnicodeError` if there is none."""
    from charset_normalizer import from_bytes

    if not (matches := from_bytes(content, cp_isolation=ENCODINGS, threshold=ANY_TEXT, preemptive_behaviour=False)):
        raise UnicodeError(NOT_TEXT)
    found = min(matches, key=lambda match: ENCODINGS.index(match.encoding))
    return str(found), found.encoding


def read_text(path: str | os.PathLike[str]) -> str:
    """Return a file's text, with each line ending in "\\n". Raise `OSError` or `UnicodeError`."""
    return decode(Path(path).read_bytes())[0].replace("\r\n", "\n").replace("\r", "\n")
