"""Whether something fits in this machine's memory."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pensolve.errors import DataError

# Where the system does not tell.
ASSUMED_BYTES = 2**33
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# Asking the system takes as long as a small fit, so this much is taken for granted.
ALWAYS_AVAILABLE = 2**26


def available_bytes() -> int:
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError):
        limits += [1024 * int(size) for size in re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())]
    for file in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    with suppress(OSError, ValueError):  # as `ulimit -v` sets
        (cap,) = re.findall(r"Max address space\s*(\d+)", Path("/proc/self/limits").read_text())
        limits.append(int(cap) - int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE"))
    return min(limits, default=ASSUMED_BYTES)


def require_room(numbers: int, subject: str, advice: str) -> None:
    """Refuse work that would hold this many doubles at once, before the system kills the process for it."""
    if (size := 8 * numbers) > ALWAYS_AVAILABLE and size > (available := available_bytes()):
        message = f"{subject} would take at least {in_words(size)} of memory, and {in_words(available)} is available"
        raise DataError(message, advice)


@contextmanager
def refusing_exhaustion() -> Iterator[None]:
    """Report an allocation that no estimate foresaw, and that the system refused."""
    try:
        yield
    except MemoryError as error:
        message = f"this problem needs more memory than is available. {error}".strip()
        raise DataError(message, "Use fewer features, classes, terms or candidates.") from None


def in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"
