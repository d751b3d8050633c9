"""Applying a protocol: which instances it keeps, and which need not be found."""

import numpy as np
from msgspec.structs import replace

from evalkit.compute.arrays import place_in_run
from evalkit.compute.backend import Backend
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.matching.ranking import order_by_score
from evalkit.tasks.detection.settings.options import MatchingOptions


def apply_rules(xp: Backend, data: DetectionData, options: MatchingOptions) -> DetectionData:
    """The data as the protocol scores it."""
    rules = options.rules
    objects = data.objects
    assert objects.crowd is not None
    flags = (objects.flags or {}) | {"crowd": objects.crowd}
    excusing_flags = [flags[name] for name in rules.optional if name in flags]
    if excusing_flags:
        objects = replace(objects, optional=np.any(excusing_flags, axis=0))
    if not rules.crowds:
        objects = replace(objects, crowd=np.zeros(len(objects), bool))
    detections = data.detections
    if rules.nearest_only:  # VOC's devkit has no size ranges, so a box of negative area counts
        detections = replace(detections, area=np.abs(detections.area))
    data = replace(data, objects=objects, detections=detections)
    return _federated(xp, data, options) if rules.federated else data


def only_classes(data: DetectionData, wanted: tuple[str, ...]) -> DetectionData:
    """The data of the classes that --classes names."""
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


def _federated(xp: Backend, data: DetectionData, options: MatchingOptions) -> DetectionData:
    """LVIS caps an image's detections together, and scores the classes that it was checked for."""
    assert data.federation is not None
    objects = data.objects.select(data.objects.area > 0)  # as lvis-api does
    # lvis-api drops detections without area too. A negative area keeps them out of AP alone.
    area = data.detections.area
    detections = replace(data.detections, area=np.where(area > 0, area, -1.0))
    if np.bincount(detections.image).max(initial=0) > options.caps[0]:
        detections = replace(detections, rank=_place_in_image(xp, detections, len(data.images)))

    def group_of(image: np.ndarray, label: np.ndarray) -> np.ndarray:
        group = image * len(data.classes)
        group += label
        return group

    negative_groups = group_of(*data.federation.negative.T)
    partial_groups = group_of(*data.federation.partial.T)
    checked_groups = np.append(negative_groups, group_of(objects.image, objects.label))
    group = group_of(detections.image, detections.label)
    is_checked = np.isin(group, checked_groups)
    is_optional = np.isin(group[is_checked], partial_groups)
    detections = replace(detections.select(is_checked), optional=is_optional)
    return replace(data, objects=objects, detections=detections)


def _place_in_image(xp: Backend, detections: Instances, images: int) -> np.ndarray:
    """0 for the best detection of each image, 1 for its second best, and so on."""
    assert detections.score is not None
    order = order_by_score(xp, detections.image, images, detections.score)
    place = np.empty(len(order), np.int64)
    place[order] = xp.get(place_in_run(xp, xp.put(detections.image[order])))
    return place
