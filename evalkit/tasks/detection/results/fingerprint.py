"""The hash of a detector's ground truth, which tells whether two reports can be compared."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from evalkit.compute.backend import Backend
from evalkit.io.fields import Id
from evalkit.io.names import class_keys
from evalkit.report.fingerprint import BY_NAME, Fingerprint
from evalkit.report.hashing import digest, unordered
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.geometry.base import Geometry


def fingerprint(
    xp: Backend, data: DetectionData, geometry: Geometry, settings: dict[str, Any]
) -> Fingerprint:
    classes, columns, by_name = data.true_classes, geometry.hash_columns(data.objects), {}
    numbers, shapes = np.arange(len(classes)), columns["truth"]
    due = {key: partial(_digest, data, own, classes.ids, numbers) for key, own in columns.items()}
    if classes.are_named:
        names = class_keys(classes.names)
        place = np.argsort(np.argsort(names))
        due[BY_NAME] = partial(_digest, data, shapes, sorted(names), place)
        name_of = dict(zip(map(str, classes.ids), names, strict=True))
        by_name = {
            "classes": settings["classes"] and sorted(names),
            "class_conf": {
                name_of.get(i, i): conf for i, conf in settings.get("class_conf", {}).items()
            },
        }
    hashes = dict(zip(due, xp.map(lambda work: work(), list(due.values())), strict=True))
    truth, truth_v1 = hashes.pop("truth"), hashes.pop("truth_v1", None)
    return Fingerprint.of(
        truth, list(settings), truth_v1=truth_v1, views=hashes, settings_by_name=by_name
    )


def _digest(
    data: DetectionData, shapes: list[np.ndarray], classes: Sequence[Id], place: np.ndarray
) -> str:
    """`place` has the position in `classes` of each of the data's classes."""
    objects = data.objects
    assert objects.crowd is not None
    columns = [objects.image, place[objects.label], objects.area, objects.crowd, *shapes]
    if objects.optional is not None:
        columns.append(objects.optional)
    lists = []
    if federation := data.federation:
        lists = [unordered([pairs[:, 0], place[pairs[:, 1]]]) for pairs in federation[:2]]
        lists.append(federation.frequency[np.argsort(place)])
    return digest([data.images.ids, classes, unordered(columns), *lists])
