"""The interface through which a task explains its result, and the tables of examples for it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.samples import SampleKeys
from evalkit.compute.arrays import place_in_run
from evalkit.compute.backend import NumpyBackend
from evalkit.compute.ranks import ALONE, Ranks
from evalkit.errors import InputError
from evalkit.report.data import Column, Table, count_column, text_column
from evalkit.report.overlays import GalleryImage, Overlay
from evalkit.report.statistics import ClassId
from evalkit.warning_codes import ReportWarning

MOST_LISTED = 1000  # examples in one table
MOST_REVIEWED = 24  # suspect labels whose pictures the page shows
TO_REVIEW = "Labels to review"  # their section of the page
FIRST_SHOWN = 5  # of those, without --full
# The page lists mistakes of each kind by class. The classes share this many, within the limits.
FOR_ALL_CLASSES = 3000
LEAST_PER_CLASS = 2
MOST_PER_CLASS = 10
TRUSTED_RECALL = 0.7  # where a class is missed more often, its misses say little about its labels

Gallery = tuple[tuple[GalleryImage, ...], list[ReportWarning]]


class RankedScores(NamedTuple):
    """The candidates of one class, or of all, from the highest score down.

    A candidate is a prediction that a low enough threshold would accept.
    """

    class_id: ClassId
    key: np.ndarray  # (n,) the scores, or any numbers that rank as they do, such as logits
    hit: np.ndarray  # (n,) whether the candidate is right
    support: int  # the positives, also those that no candidate finds
    cutoff: Callable[[float], float] = float  # the lowest key that reaches a given threshold
    threshold: Callable[[float], float] = float  # its inverse, up to rounding
    # The sample of each candidate, and of each positive.
    samples: tuple[np.ndarray, np.ndarray] | None = None
    good_images: int = 0  # where a false positive is a good image that is rejected


class Confidences(NamedTuple):
    """The confidence of each prediction and whether it was right, for calibration."""

    confidence: np.ndarray  # from 0 to 1
    right: np.ndarray
    about: str  # what each entry is
    ranks: Ranks = ALONE  # those that hold the other entries


class Candidates(NamedTuple):
    """The scores that one rank holds, to count at the slider's steps. They need not be sorted."""

    classes: Iterable[RankedScores]
    # The same classes again, to place the steps by. Of probabilities, the right ones are enough.
    leading: Iterable[RankedScores]
    extent: tuple[float, float] | None  # of the scores; None if they are probabilities
    applied: float | None  # the threshold of the report
    by_class: bool = True  # whether each class can have a threshold, as CLASS=VALUE
    pooled: bool = False  # whether one threshold can apply to all, whose counts then add up
    ranks: Ranks = ALONE
    applied_by_class: Mapping[ClassId, float] = {}  # these take the place of `applied`


class LabelToReview(NamedTuple):
    """A suspect label. The page shows its sample's picture, cropped to the overlay's boxes."""

    sample: int
    overlay: Overlay


class ErrorAnalysis(NamedTuple):
    """Where a model goes wrong."""

    tables: list[Table]
    worst: list[int]  # samples, the worst first
    by_class: Table | None = None  # each class's worst mistakes, for the page
    to_review: Sequence[LabelToReview] = ()  # the likeliest first
    # Makes those of the tables that a reviewer works through again, with all their rows.
    whole_tables: Callable[[], list[Table]] = list
    # For samples that are no picture files. It gets their keys, and any folder of --images.
    gallery: Callable[[SampleKeys, str | None], Gallery] | None = None


class Explainer(Protocol):
    """What a task offers, on request, to explain its result."""

    threshold_flag: str  # the option that takes a threshold

    def errors(self) -> ErrorAnalysis:
        """The tables for --errors, and the worst samples."""

    def ranked_scores(self) -> Iterator[RankedScores]:
        """The scores to choose thresholds from. Raises InputError if the input has none."""

    def candidates(self) -> Candidates | None:
        """The scores for the page's threshold slider, or None if the input has none."""

    def confidences(self) -> Confidences:
        """The confidences to calibrate. Raises InputError if the input has none."""

    def score_warnings(self) -> list[ReportWarning]:
        """Warnings about scores that make thresholds or calibration less reliable."""

    def overlay(self, sample: int) -> Overlay:
        """What the gallery draws over the picture of a sample."""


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
    """The positions in `among`, sorted with the most severe first. Ties keep their order."""
    return among[np.argsort(-severity[among], kind="stable")]


class ListedRows(NamedTuple):
    """The first rows of a list of examples, the worst first."""

    rows: list[dict[str, Any]]
    total: int  # the length of the whole list

    @classmethod
    def of(
        cls,
        entries: np.ndarray,
        row: Callable[[int], dict[str, Any]],
        most: int | None = MOST_LISTED,
    ) -> "ListedRows":
        """List as many of the entries as a table keeps. `row` makes the row of one entry."""
        kept = entries[:most].tolist()
        return cls([row(entry) for entry in kept], len(entries))


def example_table(
    name: str, title: str, columns: list[Column], listed: ListedRows, note: str = ""
) -> Table:
    """A table of examples. It says so if there are none, or if some were left out."""
    rows, total = listed
    if not rows:
        title = f"{title}: none"
        note = ""
    elif total > len(rows):
        note = f"{note} The first {len(rows):,} of {total:,} are kept.".strip()
    return Table(name, title, columns, rows, note, lead=FIRST_SHOWN, role="examples")


def mistake_tables(
    title: str, columns: list[Column], wrong: ListedRows, suspect: ListedRows, why_suspect: str
) -> list[Table]:
    """Tables of the worst mistakes, and of those that may be errors in the labels."""
    return [
        example_table("confident_mistakes", title, columns, wrong),
        suspect_table(columns, suspect, why_suspect),
    ]


def suspect_table(columns: list[Column], suspect: ListedRows, why_suspect: str) -> Table:
    """The table of the mistakes that may be errors in the labels."""
    table = example_table(
        "label_suspects", "Likely labelling errors", columns, suspect, why_suspect
    )
    return replace(table, section=TO_REVIEW) if suspect.rows else table


def place_in_class(label: np.ndarray) -> np.ndarray:
    """The place of each entry within its class: 0 for the first, 1 for the second, and so on."""
    order = np.argsort(label, kind="stable")
    place = np.empty(len(label), np.int64)
    place[order] = place_in_run(NumpyBackend(), label[order])
    return place


def first_of_each_class(label: np.ndarray, classes: int) -> np.ndarray:
    """Whether each entry is among the first few of its class, which the page lists."""
    per_class = min(max(FOR_ALL_CLASSES // classes, LEAST_PER_CLASS), MOST_PER_CLASS)
    return place_in_class(label) < per_class


def by_class_table(
    columns: list[Column],
    ids: Sequence[ClassId],
    entries: np.ndarray,
    sides: Sequence[np.ndarray],
    row: Callable[[int], dict[str, Any]],
) -> Table:
    """The page's table of each class's worst mistakes, from `entries` with the worst first.

    Each of `sides`, such as the true and the predicted classes, has a position in `ids` for every
    entry. An entry can be listed under its class on each side.
    """
    rows = []
    for label in sides:
        is_kept = first_of_each_class(label[entries], len(ids))
        for entry in entries[is_kept].tolist():
            rows.append({"class_id": ids[label[entry]]} | row(entry))
    return class_mistakes(columns, rows)


def class_mistakes(columns: list[Column], rows: list[dict[str, Any]]) -> Table:
    """The page's table of each class's worst mistakes, from rows that have a `class_id`."""
    return Table("mistakes_by_class", "Worst examples", columns, rows, role="by_class")


def worst_images_table(
    keys: SampleKeys, objects: np.ndarray, missed: np.ndarray, false: np.ndarray
) -> tuple[list[int], Table]:
    """The images that have mistakes, with the most first, and their table.

    The arrays count the true objects, the misses and the false positives of each image.
    """
    mistakes = missed + false
    worst = ranked(mistakes, np.flatnonzero(mistakes))
    columns = [
        text_column("image", "Image"),
        count_column("objects", "Objects"),
        count_column("missed", "Missed"),
        count_column("false", "False"),
    ]

    def row(image: int) -> dict[str, Any]:
        return {
            "image": keys.name(image),
            "image_id": keys.ids[image] if keys.ids else None,
            "objects": int(objects[image]),
            "missed": int(missed[image]),
            "false": int(false[image]),
        }

    table = example_table("worst_examples", "Worst images", columns, ListedRows.of(worst, row))
    return worst.tolist(), table
