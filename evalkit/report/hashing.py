"""The hashes that fingerprints are made of."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

DIGEST_LENGTH = 32  # hexadecimal digits
GOLDEN_RATIO_BITS = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, as in Fibonacci hashing


class Spelled:
    """A long value that is part of several hashes, and is written out only once."""

    def __init__(self, value: object) -> None:
        self.text = ascii(value).encode()


def digest(parts: Iterable[object]) -> str:
    """The start of the SHA-256 hash of some arrays and plain values."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(repr(part.shape).encode())
            state.update(part.tobytes())
        else:
            state.update(part.text if isinstance(part, Spelled) else ascii(part).encode())
    return state.hexdigest()[:DIGEST_LENGTH]


def unordered(columns: Sequence[np.ndarray]) -> np.ndarray:
    """One number for each row of some numeric columns, sorted so that their order is lost."""
    return np.sort(row_hashes(columns))


def row_hashes(columns: Sequence[np.ndarray]) -> np.ndarray:
    """One number for each row of some numeric columns. Equal rows get equal numbers."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        as_float = column + 0.0  # this also turns -0.0 into 0.0
        mixed ^= as_float.view(np.uint64)
        mixed ^= mixed >> np.uint64(32)
        mixed *= np.uint64(GOLDEN_RATIO_BITS)
    return mixed
