"""Refuse a small file that stands for far more data than real ones do, before it fills the memory."""

from pensolve.errors import DataError

# Text and sheets of real data shrink 3 to 30 times when packed, and a made-up file a thousand times.
MOST_EXPANSION = 100
# Up to this size, any file may unpack; past the larger one, none does.
ALWAYS_UNPACKED, NEVER_UNPACKED = 2**25, 2**32


def most_bytes(packed: int) -> int:
    """Return how large a packed file of this size may grow."""
    return min(max(ALWAYS_UNPACKED, MOST_EXPANSION * packed), NEVER_UNPACKED)


def check_unpacked(size: int, packed: int, file: str, advice: str) -> None:
    if size > (most := most_bytes(packed)):
        message = f"its {packed:,} bytes unpack to over {most // 2**20:,} MB, the limit for a file of that size"
        raise DataError(message, advice, file=file)
