"""Applying a protocol: which instances it keeps, and which need not be found."""

import numpy as np
from msgspec.structs import replace

from evalkit.compute.arrays import place_in_run
from evalkit.compute.backend import Backend
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.matching.ranking import order_by_score
from evalkit.tasks.detection.settings.options import MatchingOptions


def apply_rules(xp: Backend, data: DetectionData, options: MatchingOptions) -> DetectionData:
    rules, objects, detections = options.rules, data.objects, data.detections
    assert objects.crowd is not None
    marked = (objects.flags or {}) | {"crowd": objects.crowd}
    if optional := [marked[name] for name in rules.optional if name in marked]:
        objects = replace(objects, optional=np.any(optional, axis=0))
    if not rules.crowds:
        objects = replace(objects, crowd=np.zeros(len(objects), bool))
    if rules.nearest_only:  # the devkit has no size ranges to lose a box of negative area in
        detections = replace(detections, area=np.abs(detections.area))
    data = replace(data, objects=objects, detections=detections)
    return _federated(xp, data, options) if rules.federated else data


def _federated(xp: Backend, data: DetectionData, options: MatchingOptions) -> DetectionData:
    """LVIS caps an image's detections together, and scores the classes that it was checked for."""
    assert data.federation is not None
    objects = data.objects.select(data.objects.area > 0)  # as lvis-api does
    classes = len(data.classes)
    # lvis-api drops detections without area too. A negative area keeps them out of AP alone.
    area = data.detections.area
    detections = replace(data.detections, area=np.where(area > 0, area, -1.0))
    if np.bincount(detections.image).max(initial=0) > options.caps[0]:
        detections = replace(detections, rank=_place_in_image(xp, detections, len(data.images)))
    negative, partial = (pairs @ [classes, 1] for pairs in data.federation[:2])
    checked = np.append(negative, objects.image * classes + objects.label)
    group = detections.image * classes
    group += detections.label
    keep = np.isin(group, checked)
    detections, optional = detections.select(keep), np.isin(group[keep], partial)
    return replace(data, objects=objects, detections=replace(detections, optional=optional))


def _place_in_image(xp: Backend, detections: Instances, images: int) -> np.ndarray:
    assert detections.score is not None
    order = order_by_score(xp, detections.image, images, detections.score)
    place = np.empty(len(order), np.int64)
    place[order] = xp.get(place_in_run(xp, xp.put(detections.image[order])))
    return place


def only_classes(data: DetectionData, wanted: tuple[str, ...]) -> DetectionData:
    chosen = sorted({data.classes.find(name, "--classes") for name in wanted})
    position = np.full(len(data.classes), -1)
    position[chosen] = np.arange(len(chosen))

    def subset(instances: Instances) -> Instances:
        label = position[instances.label]
        return replace(instances, label=label).select(label >= 0)

    federation = data.federation
    return replace(
        data,
        classes=data.classes.select(chosen),
        objects=subset(data.objects),
        detections=subset(data.detections),
        federation=federation and federation._replace(frequency=federation.frequency[chosen]),
    )
