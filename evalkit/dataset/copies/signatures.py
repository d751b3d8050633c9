"""A perceptual hash of each picture: the lowest frequencies of its cosine transform.

They are kept as numbers, and not cut to bits. Pictures from one fixed camera would share all
their bits, and only the small differences between the numbers tell them apart.
"""

import hashlib
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from evalkit.compute.runtime import Runtime
from evalkit.compute.threads import map_on_threads
from evalkit.io.images.pictures import read_reduced

SIDE = 32  # of the thumbnail that is transformed
FREQUENCIES = 14  # that are kept, along each axis
LEAST_DECODED_SIDE = 64
PICTURES_PER_TASK = 32
PAIRS_AT_ONCE = 8192
TINY = 1e-6

# The eight ways to mirror or turn a picture, in the order of `best_orientations`.
ORIENTATIONS = (
    None,
    Image.Transpose.FLIP_LEFT_RIGHT,
    Image.Transpose.FLIP_TOP_BOTTOM,
    Image.Transpose.ROTATE_180,
    Image.Transpose.TRANSPOSE,
    Image.Transpose.ROTATE_270,
    Image.Transpose.ROTATE_90,
    Image.Transpose.TRANSVERSE,
)


class Signatures(NamedTuple):
    """What one look at each picture has shown."""

    spectrum: np.ndarray  # (n, FREQUENCIES, FREQUENCIES) of length 1; all 0 for a blank picture
    digest: np.ndarray  # (n,) a hash of the file's bytes
    size: np.ndarray  # (n, 2) the stored height and width; 0 if the picture cannot be read
    is_turned: np.ndarray  # (n,) whether EXIF swaps those two

    @property
    def is_readable(self) -> np.ndarray:
        """(n,) whether each picture could be decoded."""
        return self.size[:, 0] > 0


def read_signatures(paths: Sequence[str | None], runtime: Runtime) -> Signatures:
    """Decode each picture once, on all threads. None stands for a picture that is missing."""
    count = len(paths)
    signatures = Signatures(
        spectrum=np.zeros((count, FREQUENCIES, FREQUENCIES), np.float32),
        digest=np.zeros(count, "V16"),
        size=np.zeros((count, 2), np.int64),
        is_turned=np.zeros(count, bool),
    )

    def read_from(start: int) -> int:
        rows = range(start, min(start + PICTURES_PER_TASK, count))
        thumbnails = np.stack([_read_one(paths[row], signatures, row) for row in rows])
        signatures.spectrum[rows.start : rows.stop] = _spectra(thumbnails)
        return rows.stop

    starts = range(0, count, PICTURES_PER_TASK)
    for done in map_on_threads(read_from, starts, runtime.threads):
        runtime.progress("Reading pictures", done, count)
    return signatures


def _read_one(path: str | None, signatures: Signatures, row: int) -> np.ndarray:
    """Fill in what the file says of itself, and return its thumbnail."""
    content = _bytes_of(path)
    picture = read_reduced(io.BytesIO(content), "L", LEAST_DECODED_SIDE)
    if picture is None:
        return np.zeros((SIDE, SIDE), np.float32)
    signatures.digest[row] = hashlib.sha256(content).digest()[: signatures.digest.itemsize]
    signatures.size[row] = picture.stored_size
    signatures.is_turned[row] = picture.is_turned
    levels = picture.image.convert("F")  # rounding to whole levels would hide a faint texture
    return np.asarray(levels.resize((SIDE, SIDE), Image.Resampling.BILINEAR, picture.extent))


def _bytes_of(path: str | None) -> bytes:
    if path is None:
        return b""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _spectra(thumbnails: np.ndarray) -> np.ndarray:
    """Without the mean and at length 1, a spectrum ignores brightness and contrast."""
    angles = np.outer(np.arange(FREQUENCIES), np.arange(SIDE) + 0.5) * np.pi / SIDE
    basis = np.cos(angles)
    basis[0] /= np.sqrt(2)
    centred = thumbnails - thumbnails.mean(axis=(1, 2), keepdims=True, dtype=np.float64)
    spectra = basis @ centred @ basis.T
    length = np.linalg.norm(spectra, axis=(1, 2), keepdims=True)
    return spectra / np.maximum(length, TINY)


def search_points(spectrum: np.ndarray) -> np.ndarray:
    """Return a point for each spectrum, which mirroring or turning the picture does not move.

    Mirroring changes only the signs of a spectrum, and a quarter turn also transposes it. Each
    axis is scaled by its spread over these pictures, so that every frequency counts.
    """
    rows, columns = np.triu_indices(FREQUENCIES)
    upper = np.abs(spectrum[:, rows[1:], columns[1:]])
    lower = np.abs(spectrum[:, columns[1:], rows[1:]])
    is_off_diagonal = rows[1:] != columns[1:]
    points = np.hstack([np.maximum(upper, lower), np.minimum(upper, lower)[:, is_off_diagonal]])
    points -= points.mean(axis=0)
    # The root keeps the noise of the weakest frequencies from being raised as far.
    points /= np.sqrt(points.std(axis=0) + TINY)
    return points


def best_orientations(
    spectrum: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For pairs of pictures: how to turn the second to fit the first, and their correlation then.

    An orientation is a position in ORIENTATIONS.
    """
    alternating = (-1.0) ** np.arange(FREQUENCIES)
    constant = np.ones(FREQUENCIES)
    axes = (constant, alternating)
    mirrorings = [np.outer(down, across).ravel() for down in axes for across in axes]
    signs = np.array(mirrorings, np.float32).T

    correlations = np.zeros((len(first), len(ORIENTATIONS)), np.float32)
    for start in range(0, len(first), PAIRS_AT_ONCE):
        block = slice(start, start + PAIRS_AT_ONCE)
        fixed = spectrum[first[block]]
        moved = spectrum[second[block]]
        transposed = moved.transpose(0, 2, 1)
        correlations[block, :4] = (fixed * moved).reshape(len(fixed), -1) @ signs
        correlations[block, 4:] = (fixed * transposed).reshape(len(fixed), -1) @ signs
    return correlations.argmax(axis=1), correlations.max(axis=1, initial=-1)
