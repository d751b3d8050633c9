"""Scoring other readings of the two files, on a sample of the images."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.compute import rates
from evalkit.compute.backend import NumpyBackend
from evalkit.compute.ranks import ALONE
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.geometry.base import Geometry
from evalkit.tasks.detection.load.original import OriginalDetections
from evalkit.tasks.detection.matching.outcomes import find_outcomes
from evalkit.tasks.detection.matching.weighted import MatchCache, WeightedMetrics
from evalkit.tasks.detection.settings.box_conventions import (
    BoxConventions,
    BoxFormat,
    from_xywh,
    to_xywh,
)
from evalkit.tasks.detection.settings.options import MatchingOptions

# The sample has about this many detections, within these bounds on its images.
SAMPLE_DETECTIONS = 10_000
LEAST_IMAGES = 20
MOST_IMAGES = 300
# To be much better, a reading must add this to the mAP, multiply it by this, and match so many.
LEAST_GAIN = 0.05
LEAST_FACTOR = 1.5
LEAST_MATCHED = 3
FEW_OBJECTS = 20
CERTAIN_MAP = 0.5  # no untrained model scores this under any reading
LUCK_FACTOR = 2  # by which a reading must beat itself on the wrong images


class Reading(NamedTuple):
    """One way to read the two files."""

    conventions: BoxConventions
    truth_format: BoxFormat | None = None
    preset: str = ""  # of --class-map


class Score(NamedTuple):
    """How well the detections do under a reading."""

    map: float
    matched: int  # the objects that are matched at the lowest threshold


class Trial:
    """A sample of the images, with all their objects and detections on every rank."""

    def __init__(
        self, data: DetectionData, original: OriginalDetections, geometry: Geometry
    ) -> None:
        self.options = MatchingOptions(
            area_ranges=(),
            max_dets=(100,),
            sigmas=geometry.options.sigmas,
            boundary_ratio=geometry.options.boundary_ratio,
        )
        self.data = replace(data, ranks=ALONE, owned=None)
        self.geometry = type(geometry)(self.options)
        self.images = _sample(len(data.images), original.count)
        is_sampled = np.isin(np.arange(len(data.images)), self.images)
        self.objects = data.objects.select(is_sampled[data.objects.image])
        self.original = original.on_images(is_sampled)
        self.applied = Reading(original.conventions)
        self.scope = "" if is_sampled.all() else f" on {len(self.images)} of the images"

    def sides(self, reading: Reading) -> tuple[Instances, Instances]:
        """The objects and the detections under a reading."""
        objects = self.objects
        if reading.truth_format:
            objects = read_truth_as(objects, self.original, reading.truth_format)
        return objects, self.original.read_as(reading.conventions, self.data, reading.preset)

    def score(self, objects: Instances, detections: Instances) -> Score:
        """The score by COCO's protocol, whatever the run's own is."""
        host = NumpyBackend()
        data = replace(self.data, objects=objects, detections=detections)
        similarity = self.geometry.similarity(data)
        outcomes = find_outcomes(host, data, similarity, self.options, self.options.cap)
        measured = WeightedMetrics(MatchCache(host, outcomes, self.options))
        mean_ap = float(np.nan_to_num(rates.mean_defined(measured.ap())))
        return Score(mean_ap, len(np.unique(outcomes.matches.object)))

    def is_much_better(self, after: Score, before: Score) -> bool:
        """Whether a reading gains enough to be taken for the one that was meant."""
        matches_enough = after.matched >= min(LEAST_MATCHED, len(self.objects))
        if len(self.objects) < FEW_OBJECTS and after.map < CERTAIN_MAP:
            # Some nudge to a few boxes always gains a little. It must also find more of them.
            matches_enough &= after.matched >= LUCK_FACTOR * before.matched
        least_map = max(before.map + LEAST_GAIN, before.map * LEAST_FACTOR)
        return matches_enough and after.map >= least_map

    def is_luck(self, objects: Instances, detections: Instances, score: Score) -> bool:
        """Whether the detections do about as well on other images, as a fixed guess would."""
        if score.map >= CERTAIN_MAP:
            return False
        if len(self.images) < 2:
            return True
        control = self.score(objects, self._on_other_images(detections))
        matches_more = score.matched >= LUCK_FACTOR * control.matched + LEAST_MATCHED
        return not (matches_more and score.map >= LUCK_FACTOR * control.map)

    def _on_other_images(self, detections: Instances) -> Instances:
        """Each detection, moved to the image that comes before its own in the sample."""
        size = self.data.images.size
        other_image = np.roll(self.images, 1)[self.images.searchsorted(detections.image)]
        moved = replace(detections, image=other_image)
        if detections.shapes is not None:  # a mask fits only an image of its own size
            return moved.select((size[other_image] == size[detections.image]).all(axis=1))
        if not size.all():
            return moved
        stretch = (size[other_image] / size[detections.image])[:, ::-1]  # as a fixed guess would
        return replace(moved, box=detections.box * np.tile(stretch, 2))


def read_truth_as(
    objects: Instances, original: OriginalDetections, box_format: BoxFormat
) -> Instances:
    """The objects as they would be, had their boxes been read in another format."""
    as_written = from_xywh(objects.box, original.truth_box_format)
    return replace(objects, box=to_xywh(as_written, box_format))


def _sample(images: int, detections: int) -> np.ndarray:
    """Evenly spaced positions of images, ascending."""
    wanted = max(LEAST_IMAGES, SAMPLE_DETECTIONS * images // detections)
    count = min(wanted, MOST_IMAGES, images)
    return np.linspace(0, images - 1, count).round().astype(np.int64)
