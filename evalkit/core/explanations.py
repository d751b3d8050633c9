"""What a task offers, on request, to explain its result."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from evalkit.core.errors import InputError
from evalkit.core.evidence import SampleKeys
from evalkit.core.report import Metric, Notice, Table, count_column, text_column
from evalkit.core.verdicts import ClassId

MOST_LISTED, FIRST_SHOWN = 1000, 5
TRUSTED_RECALL = 0.7  # where a class is missed more often, its misses say little about its labels
Tone = Literal["right", "wrong", "ignored"]


class Ladder(NamedTuple):
    """The candidates of one class, or of all, from the highest score down."""

    class_id: ClassId
    key: np.ndarray  # (n,) falls with the score
    hit: np.ndarray  # (n,) whether the candidate is right
    support: int  # the positives, also those that no candidate finds
    cutoff: Callable[[float], float] = float  # the least key that a typed threshold admits
    threshold: Callable[[float], float] = float  # its inverse, up to rounding
    # Where a sample holds several: the sample of each candidate, and of each positive.
    samples: tuple[np.ndarray, np.ndarray] | None = None


class Confidences(NamedTuple):
    confidence: np.ndarray  # from 0 to 1
    right: np.ndarray
    about: str  # what each entry is


class Mark(NamedTuple):
    label: str
    tone: Tone | int  # a number picks a class's colour
    box: Sequence[float] | None = None  # xywh
    points: Sequence[Sequence[float]] = ()


class Panel(NamedTuple):
    title: str
    marks: list[Mark]
    regions: np.ndarray | None = None  # (height, width) a position in `marks`, or -1


class Sketch(NamedTuple):
    """What to draw on a sample's picture."""

    panels: list[Panel]
    size: tuple[int, int] = (0, 0)  # the height and width that marks refer to; 0: the picture's


class Picture(NamedTuple):
    caption: str
    pixels: np.ndarray  # (height, width, 3), reduced
    sketch: Sketch


class Errors(NamedTuple):
    tables: list[Table]
    worst: list[int]  # samples, the worst first


class Explainer(Protocol):
    """`ladders` and `confidences` raise InputError where the input has no scores for them."""

    threshold_flag: str  # the option that takes a threshold

    def errors(self) -> Errors: ...

    def ladders(self) -> Iterator[Ladder]: ...

    def confidences(self) -> Confidences: ...

    def score_notices(self) -> list[Notice]:
        """What limits thresholds and calibration."""

    def sketch(self, sample: int) -> Sketch: ...


class WithoutScores:
    """The part of an `Explainer` for a task whose predictions have no scores."""

    threshold_flag = ""

    def ladders(self) -> Iterator[Ladder]:
        raise InputError("these predictions have no scores to choose a threshold for.")

    def confidences(self) -> Confidences:
        raise InputError("these predictions have no scores to calibrate.")

    def score_notices(self) -> list[Notice]:
        return []


def tone_of(right: bool, wrong: bool) -> Tone:
    return "wrong" if wrong else "right" if right else "ignored"


def ranked(severity: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Those positions, the most severe first."""
    return among[np.argsort(-severity[among], kind="stable")]


def example_table(
    name: str,
    title: str,
    columns: list[Metric],
    entries: np.ndarray,
    row: Callable[[int], dict[str, Any]],
    note: str = "",
) -> Table:
    """A list of the worst `entries`, which are in that order."""
    if len(entries) > MOST_LISTED:
        note = f"{note} The first {MOST_LISTED:,} of {len(entries):,} are kept.".strip()
    rows = [row(entry) for entry in entries[:MOST_LISTED].tolist()]
    title = title if rows else f"{title}: none"
    return Table(
        name, title, columns, rows, note if rows else "", lead=FIRST_SHOWN, role="examples"
    )


def mistake_tables(
    title: str,
    columns: list[Metric],
    wrong: np.ndarray,
    suspect: np.ndarray,
    row: Callable[[int], dict[str, Any]],
    why_suspect: str,
) -> list[Table]:
    """The worst mistakes, and those that the labels may be to blame for."""
    return [
        example_table("confident_mistakes", title, columns, wrong, row),
        example_table(
            "label_suspects", "Likely labelling errors", columns, suspect, row, why_suspect
        ),
    ]


def worst_images_table(
    keys: SampleKeys, objects: np.ndarray, missed: np.ndarray, false: np.ndarray
) -> tuple[list[int], Table]:
    """The images with mistakes, the most first, and their table; from counts for each image."""
    worst = ranked(missed + false, np.flatnonzero(missed + false))
    counts = {"objects": objects, "missed": missed, "false": false}
    columns = [text_column("image", "Image"), *(count_column(n, n.capitalize()) for n in counts)]

    def row(n: int) -> dict[str, Any]:
        names = {"image": keys.name(n), "image_id": keys.ids and keys.ids[n]}
        return names | {name: int(count[n]) for name, count in counts.items()}

    return worst.tolist(), example_table("worst_examples", "Worst images", columns, worst, row)
