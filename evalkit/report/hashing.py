"""The hashes that fingerprints are made of."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np


def digest(parts: Iterable[object]) -> str:
    """A fingerprint of arrays and plain values."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(repr(part.shape).encode())
            state.update(part.tobytes())
        else:
            state.update(ascii(part).encode())
    return state.hexdigest()[:32]


def unordered(columns: Sequence[np.ndarray]) -> np.ndarray:
    """One number for each row of some numeric columns, sorted so that their order is lost."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed ^= (column + 0.0).view(np.uint64)
        mixed ^= mixed >> np.uint64(32)
        mixed *= np.uint64(0x9E3779B97F4A7C15)
    return np.sort(mixed)
