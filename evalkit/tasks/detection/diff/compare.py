"""The detections of two models, side by side."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from evalkit.analysis.agreement.classes import numbering_doubts
from evalkit.analysis.agreement.outcomes import (
    NOTHING,
    OTHER,
    REFERENCE,
    AgreementOutcomes,
    Decisions,
    ScoreDifferences,
)
from evalkit.analysis.samples import SampleKeys
from evalkit.compute.backend import Backend
from evalkit.compute.runtime import Runtime
from evalkit.compute.score_kinds import within_unit_range
from evalkit.errors import InputError, counted, short_list
from evalkit.report.fingerprint import Fingerprint
from evalkit.report.hashing import digest, unordered
from evalkit.report.overlays import Overlay, OverlayPanel, OverlayShape, ShapeStatus
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.diff.options import DetectionDiffOptions
from evalkit.tasks.detection.diff.partners import NO_PARTNER, Partners, find_partners
from evalkit.tasks.detection.diff.reading import DetectionPair
from evalkit.warning_codes import ReportWarning, make_warning

SILENT_SHARE = 0.25  # of one side's images. If the other has nothing on more, it may have lost them
LEAST_SILENT_IMAGES = 3
NEAR_CONF = 0.1  # a score this close above --conf could easily have fallen under it


class MatchedSide(NamedTuple):
    """One model's detections, and the partners of the confident ones."""

    detections: Instances
    score: np.ndarray
    threshold: np.ndarray  # the --conf of each detection's class
    confident: np.ndarray  # rows
    partners: Partners  # for each of `confident`

    @property
    def alone(self) -> np.ndarray:
        """The rows of the confident detections that have no partner."""
        return self.confident[self.partners.row == NO_PARTNER]


def compare_detections(
    pair: DetectionPair, options: DetectionDiffOptions, runtime: Runtime
) -> AgreementOutcomes:
    """Find the partners of each side's confident detections on the other side."""
    _check_scores(pair, options)
    xp = runtime.xp
    reference = _matched(xp, pair, pair.reference, pair.other, options)
    other = _matched(xp, pair, pair.other, pair.reference, options)
    reference_instead, other_instead = _classes_in_place(xp, pair, reference, other, options.iou)
    decisions = Decisions.joined(
        _decisions(reference, other, reference_instead, is_reference=True),
        _decisions(other, reference, other_instead, is_reference=False),
    )

    images = pair.images
    count = len(images)
    matching = pair.geometry.options
    settings = {
        "kind": matching.geometry.name,
        "conf": matching.min_score,
        "class_conf": dict(options.conf.classes),
        "iou": options.iou,
    }
    conf = f"{matching.min_score:g}"
    if options.conf.classes:
        conf += ", or its class's own,"
    rule = f"A detection from score {conf} needs a partner of its class with IoU {options.iou:g}"
    outcomes = AgreementOutcomes(
        title=matching.geometry.field.noun,
        unit="detection",
        keys=SampleKeys(np.arange(count), count, ids=images.ids, files=images.file_names),
        classes=pair.classes.classes,
        decisions=decisions,
        units=np.bincount(decisions.sample, minlength=count),
        disagreements=np.bincount(decisions.sample[~decisions.is_shared], minlength=count),
        score_differences=ScoreDifferences.of_decisions(decisions, count),
        settings=settings,
        fingerprint=Fingerprint.of(_reference_digest(pair, reference), list(settings)),
        notes=[rule, *pair.notes],
        warnings=[*pair.warnings, *_warnings(pair, reference, other)],
        overlay=partial(_overlay, pair, reference, other),
    )
    if pair.classes.is_by_number:
        outcomes.warnings.extend(numbering_doubts(outcomes))
    return outcomes


def _scores(detections: Instances) -> np.ndarray:
    assert detections.score is not None
    return detections.score


def _check_scores(pair: DetectionPair, options: DetectionDiffOptions) -> None:
    """The default --conf is a probability, and one --conf must mean the same on both sides."""
    sides = zip(pair.paths, map(_scores, (pair.reference, pair.other)), strict=True)
    extents = [(path, scores.min(), scores.max()) for path, scores in sides if len(scores)]
    outside = [extent for extent in extents if not within_unit_range(*extent[1:])]
    if not outside:
        return
    path, low, high = outside[0]
    span = f"its scores run from {low:.4g} to {high:.4g}"
    if len(outside) < len(extents):
        problem = f"{span}, and those of the other side from 0 to 1."
        raise InputError(problem, file=path, fix="Save probabilities on both sides.")
    if options.conf.overall is None:
        problem = f"{span}, so the default --conf does not say which are confident."
        raise InputError(problem, file=path, fix="Pass --conf, in the unit of the scores.")


def _matched(
    xp: Backend,
    pair: DetectionPair,
    detections: Instances,
    candidates: Instances,
    options: DetectionDiffOptions,
) -> MatchedSide:
    classes = pair.classes.classes
    by_class = np.full(len(classes), pair.geometry.options.min_score)
    for name, value in options.conf.classes.items():
        by_class[classes.find(name, "--conf")] = value
    threshold = by_class[detections.label]
    score = _scores(detections)
    # A score that was stored as a 32-bit 0.7 is a little under 0.7.
    confident = np.flatnonzero(score >= np.minimum(threshold, threshold.astype(np.float32)))
    data = DetectionData(pair.images, classes, candidates, detections.take(confident))
    partners = find_partners(xp, data, pair.geometry, options.iou)
    return MatchedSide(detections, score, threshold, confident, partners)


def _classes_in_place(
    xp: Backend, pair: DetectionPair, reference: MatchedSide, other: MatchedSide, least_iou: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each side's detections without a partner, the class of one like them on the other side.

    Such a pair is one object that has changed its class. It is NOTHING where there is none.
    """
    seekers = reference.detections.take(reference.alone)
    candidates = other.detections.take(other.alone)
    data = DetectionData(pair.images, pair.classes.classes, candidates, seekers)
    partner = find_partners(xp, data, pair.geometry, least_iou, by_class=False).row
    rows = np.flatnonzero(partner != NO_PARTNER)
    rows = rows[seekers.label[rows] != candidates.label[partner[rows]]]
    for_reference = np.full(len(seekers), NOTHING)
    for_reference[rows] = candidates.label[partner[rows]]
    for_other = np.full(len(candidates), NOTHING)
    for_other[partner[rows]] = seekers.label[rows]
    return for_reference, for_other


def _decisions(
    side: MatchedSide, opposite: MatchedSide, instead: np.ndarray, is_reference: bool
) -> Decisions:
    """The rows of one side. `instead` has a class for each of its detections without a partner."""
    rows = side.confident
    partner = side.partners.row
    label = side.detections.label[rows]
    opposite_label = label.copy()
    opposite_label[partner == NO_PARTNER] = instead
    return Decisions(
        sample=side.detections.image[rows],
        is_reference=np.full(len(rows), is_reference),
        label=label,
        opposite_label=opposite_label,
        amount=np.ones(len(rows), np.int64),
        score=side.score[rows],
        opposite_score=np.append(opposite.score, [np.nan])[partner],  # NO_PARTNER gives NaN
        iou=side.partners.iou,
    )


def _reference_digest(pair: DetectionPair, reference: MatchedSide) -> str:
    """It leaves the images' positions out, since those depend on the other side too."""
    confident = reference.detections.take(reference.confident)
    columns = [confident.label, _scores(confident), *pair.geometry.bounds(confident).T]
    return digest([unordered(columns)])


def _warnings(
    pair: DetectionPair, reference: MatchedSide, other: MatchedSide
) -> Iterator[ReportWarning]:
    if not len(reference.confident) and not len(other.confident):
        message = "No detection reaches --conf, so there is no agreement to measure. Lower it."
        yield make_warning("no_detections", message)
    reference_path, other_path = pair.paths
    yield from _side_warnings(pair, other, other_path, reference)
    yield from _side_warnings(pair, reference, reference_path, other)


def _side_warnings(
    pair: DetectionPair, side: MatchedSide, path: str, opposite: MatchedSide
) -> Iterator[ReportWarning]:
    """Signs that a file lacks detections which its model made."""
    opposite_images = np.unique(opposite.detections.image[opposite.confident])
    silent = np.setdiff1d(opposite_images, side.detections.image).tolist()
    if len(silent) >= max(LEAST_SILENT_IMAGES, SILENT_SHARE * len(opposite_images)):
        names = [pair.images.file_names[n] or pair.images.ids[n] for n in silent]
        message = (
            f"{path} has nothing on {counted(len(silent), 'image')} where the other side is "
            f"confident ({short_list(names, 3)}). Those detections count as disagreements. Check "
            "that both models ran on the same images."
        )
        yield make_warning("images_without_detections", message)

    alone = opposite.alone
    borderline = int((opposite.score[alone] < opposite.threshold[alone] + NEAR_CONF).sum())
    if borderline and len(side.detections) and len(side.confident) == len(side.detections):
        message = (
            f"{path} has no detection under --conf, so {counted(borderline, 'detection')} just "
            "above it on the other side may have lost a partner. Save low scores too, or raise "
            "--conf."
        )
        yield make_warning("scores_cut", message)


def _overlay(
    pair: DetectionPair, reference: MatchedSide, other: MatchedSide, image: int
) -> Overlay:
    panels = [
        _panel(REFERENCE, pair, reference, other, image),
        _panel(OTHER, pair, other, reference, image),
    ]
    height, width = pair.images.size[image].tolist()
    return Overlay(panels, (height, width))


def _panel(
    title: str, pair: DetectionPair, side: MatchedSide, opposite: MatchedSide, image: int
) -> OverlayPanel:
    """A side's confident detections, and any others that are partners. Lone ones go on top."""
    detections = side.detections
    serving = opposite.partners.row[opposite.partners.row != NO_PARTNER]
    agreeing = np.setdiff1d(np.union1d(side.confident, serving), side.alone)
    groups: dict[ShapeStatus, np.ndarray] = {"agrees": agreeing, "differs": side.alone}
    shapes: list[OverlayShape] = []
    regions = None  # for each pixel, the position of the shape that covers it
    for status, rows in groups.items():
        for row in rows[detections.image[rows] == image].tolist():
            box, points, pixels, outline = pair.geometry.draw(detections, row)
            if pixels is not None:
                if regions is None:
                    regions = np.full(pixels.shape, -1, np.int16)
                regions[pixels] = len(shapes)
            label = f"{pair.classes.classes.names[detections.label[row]]} {side.score[row]:.2f}"
            shapes.append(OverlayShape(label, status, box, points, outline))
    return OverlayPanel(title, shapes, regions)
