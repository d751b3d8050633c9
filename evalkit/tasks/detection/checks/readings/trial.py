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

SAMPLE_DETECTIONS, SAMPLE_IMAGES = 10_000, 300
LEAST_GAIN, LEAST_FACTOR, LEAST_FOUND = 0.05, 1.5, 3
CERTAIN_MAP = 0.5  # no untrained model scores this under any reading
LUCK_FACTOR = 2  # by which a reading must beat itself on the wrong images


class Reading(NamedTuple):
    """One way to read the two files."""

    conventions: BoxConventions
    truth_format: BoxFormat | None = None
    preset: str = ""  # of --class-map


class Score(NamedTuple):
    map: float
    found: int  # the objects that are matched at the lowest threshold


class Trial:
    """A sample of the images, with all their objects and detections on every rank."""

    def __init__(
        self, data: DetectionData, written: OriginalDetections, geometry: Geometry
    ) -> None:
        self.options = MatchingOptions(
            area_ranges=(),
            max_dets=(100,),
            sigmas=geometry.options.sigmas,
            boundary_ratio=geometry.options.boundary_ratio,
        )
        self.data = replace(data, ranks=ALONE, owned=None)
        self.geometry = type(geometry)(self.options)
        self.images = _sample(len(data.images), written.count)
        is_sampled = np.isin(np.arange(len(data.images)), self.images)
        self.objects = data.objects.select(is_sampled[data.objects.image])
        self.written = written.on_images(is_sampled)
        self.current = Reading(written.conventions)
        self.where = "" if is_sampled.all() else f" on {len(self.images)} of the images"

    def sides(self, reading: Reading) -> tuple[Instances, Instances]:
        """The objects and the detections under a reading."""
        objects = self.objects
        if reading.truth_format:
            objects = read_truth_as(objects, self.written, reading.truth_format)
        return objects, self.written.read_as(reading.conventions, self.data, reading.preset)

    def score(self, objects: Instances, detections: Instances) -> Score:
        """By COCO's protocol, whatever the run's own is."""
        host = NumpyBackend()
        data = replace(self.data, objects=objects, detections=detections)
        similarity = self.geometry.similarity(data)
        outcomes = find_outcomes(host, data, similarity, self.options, self.options.cap)
        measured = WeightedMetrics(MatchCache(host, outcomes, self.options))
        mean_ap = float(np.nan_to_num(rates.mean_defined(measured.ap())))
        return Score(mean_ap, len(np.unique(outcomes.matches.object)))

    def is_much_better(self, after: Score, before: Score) -> bool:
        """Whether a reading gains enough to be taken for the one that was meant."""
        is_enough = after.found >= min(LEAST_FOUND, len(self.objects))
        return is_enough and after.map >= max(before.map + LEAST_GAIN, before.map * LEAST_FACTOR)

    def is_luck(self, objects: Instances, detections: Instances, score: Score) -> bool:
        """Whether the detections do about as well on other images, as a fixed guess would."""
        if score.map >= CERTAIN_MAP:
            return False
        if len(self.images) < 2:
            return True
        size = self.data.images.size
        following = np.roll(self.images, 1)[self.images.searchsorted(detections.image)]
        if detections.shapes is not None:  # a mask fits only an image of its own size
            fits = (size[following] == size[detections.image]).all(axis=1)
            detections, following = detections.select(fits), following[fits]
        elif size.all():  # a fixed guess follows the size of the image
            stretch = (size[following] / size[detections.image])[:, ::-1]
            detections = replace(detections, box=detections.box * np.tile(stretch, 2))
        control = self.score(objects, replace(detections, image=following))
        is_clear = score.found >= LUCK_FACTOR * control.found + LEAST_FOUND
        return not (is_clear and score.map >= LUCK_FACTOR * control.map)


def read_truth_as(objects: Instances, written: OriginalDetections, form: BoxFormat) -> Instances:
    """The objects as they would be, had their boxes been read in another format."""
    as_written = from_xywh(objects.box, written.truth_box_format)
    box = to_xywh(as_written, form)
    return replace(objects, box=box)


def _sample(images: int, detections: int) -> np.ndarray:
    """Evenly spaced positions of images, ascending."""
    wanted = min(SAMPLE_IMAGES, max(20, SAMPLE_DETECTIONS * images // detections), images)
    return np.linspace(0, images - 1, wanted).round().astype(np.int64)
