"""What the C++ extension offers. Every kernel computes without the GIL.

A wrong dtype raises TypeError, and a wrong shape or an index out of range raises ValueError.
Integers are int64 and floats float64, unless another type is named. No result depends on `threads`.
"""

import mmap
from collections.abc import Sequence
from typing import Any, Protocol

from numpy import ndarray

class CocoScan:
    """Scans COCO JSON in the background. It begins once `after` is done, or on `wait`."""

    def __init__(
        self,
        content: bytes | memoryview | mmap.mmap,
        *,
        truth: bool,
        shape: str,  # boxes or masks; or the key of its points: keypoints, poly, rbox or obb
        piece_bytes: int,
        threads: int,
        after: CocoScan | None,
    ) -> None: ...
    def bytes_scanned(self) -> int: ...
    def wait(self, seconds: float) -> bool:
        """Whether the scan ended within that time."""

    def take_columns(self) -> tuple[dict[str, Any], bytes, bytes] | None:
        """The fields of `RecordColumns`, and the JSON text of the images and of the categories.

        The two lists of ids are JSON text too. None if the file is broken or unusual.
        """

def read_masks(
    texts: Sequence[bytes | ndarray],
    spans: Sequence[ndarray],
    image_size: ndarray,
    *,
    farthest: float,
    longest_outline: float,
    longest_side: int,
    threads: int,
) -> dict[str, Any]:
    """The fields of `RleMasks`, for segmentations whose JSON lies at these `spans` of `texts`.

    Two more arrays mark the rows that are `absent` (no text, or null), and those that are `odd` and
    were left empty, as are masks with empty runs. A row with a negative image size is passed over.
    """

class _GroupedRows(Protocol):
    @property
    def rows(self) -> ndarray: ...
    @property
    def group(self) -> ndarray: ...

def order_by_score(bucket: ndarray, buckets: int, score: ndarray, threads: int) -> ndarray:
    """The stable order of rows by bucket, and then by falling score."""

def rank_detections(
    image: ndarray,
    label: ndarray,
    score: ndarray,
    rank: ndarray | None,
    *,
    images: int,
    classes: int,
    class_agnostic: bool,
    cap: int,
    threads: int,
) -> dict[str, ndarray]:
    """The fields of `DetectionOrder`."""

def box_pairs(
    detections: _GroupedRows,
    objects: _GroupedRows,
    predicted: ndarray,
    truth: ndarray,
    crowd: ndarray,
    floor: float,
    threads: int,
) -> tuple[ndarray, ndarray, ndarray]:
    """The fields of `Pairs`, for (n, 4) xywh boxes whose IoU is at least `floor`."""

def mask_pairs(
    detections: _GroupedRows,
    objects: _GroupedRows,
    predicted: object,
    truth: object,
    crowd: ndarray,
    floor: float,
    threads: int,
    boundary_ratio: float = 0,
) -> tuple[ndarray, ndarray, ndarray]:
    """As `box_pairs`, for two `RleMasks`. With a ratio, by the lesser of mask and boundary IoU."""

def oriented_pairs(
    detections: _GroupedRows,
    objects: _GroupedRows,
    predicted: ndarray,
    truth: ndarray,
    crowd: ndarray,
    floor: float,
    threads: int,
) -> tuple[ndarray, ndarray, ndarray]:
    """As `box_pairs`, for (n, 4, 2) corners in the order that `normalise` gives them."""

def match(
    pairs: object,
    group: ndarray,
    thresholds: ndarray,
    counts: ndarray,
    reusable: ndarray,
    threads: int,
) -> ndarray:
    """As `greedy.match`, for `Pairs`."""

class PRAccumulator:
    """The matches of `MatchOutcomes` in one size range, at the thresholds with these `bits`."""

    def __init__(
        self, outcomes: object, bits: ndarray, area: int, cap: int, threads: int
    ) -> None: ...
    def support(self, weights: ndarray | None) -> ndarray: ...
    def found(self, cap: int, weights: ndarray | None) -> ndarray: ...
    def precision(self, grid: ndarray, weights: ndarray | None) -> ndarray: ...
    def precision_sums(self, weights: ndarray | None) -> ndarray: ...

def unfilter_png(rows: bytearray, width: int) -> bool:
    """Undo the filters of inflated 8-bit PNG rows, in place. False if a filter is not valid."""

def count_pixels(truth: ndarray, predicted: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """The (cells, 3) of two label maps, and the start and the value of each run of the truth.

    Both are uint8, int32 or int64, and have contiguous rows.
    """

def summarise_rows(values: ndarray, labels: ndarray, logits: bool) -> tuple[ndarray, ...]:
    """As a classifier's `_row_terms`, for contiguous float32 or float64 values."""

def rank_positives(
    values: ndarray,
    first_offset: ndarray,
    second_offset: ndarray,
    examples: ndarray,
    positives: ndarray,
    first: ndarray,
    threads: int,
) -> tuple[ndarray, ndarray]:
    """`above` and `reached` of a classifier's `Ranking`, for contiguous float32 or float64 values.

    The positives of class c have the keys `positives[first[c]:first[c + 1]]`, which are finite.
    """

def sort_scores(scores: ndarray) -> None:
    """Sort a contiguous float32 vector in place. NumPy's sort is slow on some processors."""

def count_scores(scores: ndarray, levels: ndarray) -> tuple[ndarray, ndarray]:
    """How many scores lie below each level, and how many up to it. Both are sorted float32."""

def read_files(paths: Sequence[bytes], threads: int) -> list[bytes | None]:
    """The content of each file. None for one that cannot be read."""

def image_sizes(paths: Sequence[bytes], threads: int) -> ndarray:
    """(files, 2): the width and height at which a JPEG or PNG is shown. 0 for any other file."""

def split_lines(
    text: bytes | memoryview, separator: str, piece_bytes: int, threads: int
) -> tuple[ndarray, ndarray, ndarray, ndarray] | None:
    """The fields of `SplitLines` in `io/lines/words.py`. None if a number is out of range."""

def find_phrases(
    text: bytes | memoryview,
    separator: str,
    line_start: ndarray,
    first: ndarray,
    stop: ndarray,
    threads: int,
) -> tuple[list[bytes], ndarray]:
    """Each line's words from `first` up to `stop`: the distinct ones, and each line's position."""
