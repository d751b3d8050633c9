"""What a task offers, on request, to explain its result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from evalkit.analysis.samples import SampleKeys
from evalkit.compute.arrays import place_in_run
from evalkit.compute.backend import NumpyBackend
from evalkit.compute.ranks import ALONE, Ranks
from evalkit.errors import InputError
from evalkit.report.data import Column, Table, count_column, text_column
from evalkit.report.overlays import Overlay
from evalkit.report.statistics import ClassId
from evalkit.warning_codes import ReportWarning

MOST_LISTED, FIRST_SHOWN = 1000, 5
FOR_ALL_CLASSES = 3000  # mistakes of one kind, shared among the classes at 2 to 10 each
TRUSTED_RECALL = 0.7  # where a class is missed more often, its misses say little about its labels


class RankedScores(NamedTuple):
    """The candidates of one class, or of all, from the highest score down."""

    class_id: ClassId
    key: np.ndarray  # (n,) falls with the score
    hit: np.ndarray  # (n,) whether the candidate is right
    support: int  # the positives, also those that no candidate finds
    cutoff: Callable[[float], float] = float  # the lowest key that reaches a given threshold
    threshold: Callable[[float], float] = float  # its inverse, up to rounding
    # The sample of each candidate, and of each positive.
    samples: tuple[np.ndarray, np.ndarray] | None = None
    good_images: int = 0  # where a false positive is a good image that is rejected


class Confidences(NamedTuple):
    confidence: np.ndarray  # from 0 to 1
    right: np.ndarray
    about: str  # what each entry is
    ranks: Ranks = ALONE  # those that hold the other entries


class Candidates(NamedTuple):
    """Scores to count at fixed thresholds. Each rank gives its own, and they need no order."""

    classes: Iterable[RankedScores]
    extent: tuple[float, float] | None  # of the scores; None if they are probabilities
    applied: float | None  # the threshold of the report
    by_class: bool = True  # whether a class can have its own, as CLASS=VALUE
    pooled: bool = False  # whether one threshold can apply to all, whose counts then add up
    ranks: Ranks = ALONE


class ErrorAnalysis(NamedTuple):
    tables: list[Table]
    worst: list[int]  # samples, the worst first
    by_class: Table | None = None  # each class's worst mistakes, for the page


class Explainer(Protocol):
    """`ranked_scores` and `confidences` raise InputError where the input has no scores for them."""

    threshold_flag: str  # the option that takes a threshold

    def errors(self) -> ErrorAnalysis: ...

    def ranked_scores(self) -> Iterator[RankedScores]: ...

    def candidates(self) -> Candidates | None:
        """None where the input has no scores."""

    def confidences(self) -> Confidences: ...

    def score_warnings(self) -> list[ReportWarning]:
        """What limits thresholds and calibration."""

    def overlay(self, sample: int) -> Overlay: ...


class WithoutScores:
    """The part of an `Explainer` for a task whose predictions have no scores."""

    threshold_flag = ""

    def ranked_scores(self) -> Iterator[RankedScores]:
        raise InputError("these predictions have no scores to choose a threshold for.")

    def candidates(self) -> None:
        return None

    def confidences(self) -> Confidences:
        raise InputError("these predictions have no scores to calibrate.")

    def score_warnings(self) -> list[ReportWarning]:
        return []


def ranked(severity: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The given positions, sorted with the most severe first."""
    return among[np.argsort(-severity[among], kind="stable")]


class ListedRows(NamedTuple):
    """The first rows of a list of examples, the worst first."""

    rows: list[dict[str, Any]]
    total: int

    @classmethod
    def of(cls, entries: np.ndarray, row: Callable[[int], dict[str, Any]]) -> "ListedRows":
        return cls(list(map(row, entries[:MOST_LISTED].tolist())), len(entries))


def example_table(
    name: str, title: str, columns: list[Column], listed: ListedRows, note: str = ""
) -> Table:
    rows, total = listed
    if total > len(rows):
        note = f"{note} The first {len(rows):,} of {total:,} are kept.".strip()
    title = title if rows else f"{title}: none"
    return Table(
        name, title, columns, rows, note if rows else "", lead=FIRST_SHOWN, role="examples"
    )


def mistake_tables(
    title: str, columns: list[Column], wrong: ListedRows, suspect: ListedRows, why_suspect: str
) -> list[Table]:
    """Tables of the worst mistakes, and of those that may be errors in the labels."""
    return [
        example_table("confident_mistakes", title, columns, wrong),
        example_table("label_suspects", "Likely labelling errors", columns, suspect, why_suspect),
    ]


def place_in_class(label: np.ndarray) -> np.ndarray:
    """0 for the first entry of each class, 1 for its second..."""
    order, place = np.argsort(label, kind="stable"), np.empty(len(label), np.int64)
    place[order] = place_in_run(NumpyBackend(), label[order])
    return place


def first_of_each_class(label: np.ndarray, classes: int) -> np.ndarray:
    """Whether each entry is among the few that its class keeps."""
    return place_in_class(label) < min(max(FOR_ALL_CLASSES // classes, 2), 10)


def by_class_table(
    columns: list[Column],
    ids: Sequence[ClassId],
    entries: np.ndarray,
    sides: Sequence[np.ndarray],
    row: Callable[[int], dict[str, Any]],
) -> Table:
    """`entries` come the worst first. Each of `sides` has a class for every entry."""
    rows = [
        {"class_id": ids[label[entry]]} | row(entry)
        for label in sides
        for entry in entries[first_of_each_class(label[entries], len(ids))].tolist()
    ]
    return class_mistakes(columns, rows)


def class_mistakes(columns: list[Column], rows: list[dict[str, Any]]) -> Table:
    return Table("mistakes_by_class", "Worst examples", columns, rows, role="by_class")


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

    return worst.tolist(), example_table(
        "worst_examples", "Worst images", columns, ListedRows.of(worst, row)
    )
