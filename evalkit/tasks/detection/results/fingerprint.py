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
    """The hashes of the objects, by class id and, if the classes have names, by name too."""
    classes = data.true_classes
    shape_columns = geometry.hash_columns(data.objects)
    in_id_order = np.arange(len(classes))
    jobs = {
        key: partial(_digest, data, columns, classes.ids, in_id_order)
        for key, columns in shape_columns.items()
    }
    settings_by_name = {}
    if classes.are_named:
        names = class_keys(classes.names)
        in_name_order = np.argsort(np.argsort(names))
        jobs[BY_NAME] = partial(_digest, data, shape_columns["truth"], sorted(names), in_name_order)
        settings_by_name = _settings_by_name(settings, classes.ids, names)
    hashes = dict(zip(jobs, xp.map(lambda job: job(), list(jobs.values())), strict=True))
    truth = hashes.pop("truth")
    truth_v1 = hashes.pop("truth_v1", None)
    return Fingerprint.of(
        truth, list(settings), truth_v1=truth_v1, views=hashes, settings_by_name=settings_by_name
    )


def _settings_by_name(
    settings: dict[str, Any], ids: Sequence[Id], names: list[str]
) -> dict[str, Any]:
    """The settings that hold class ids, with the names in their place."""
    name_of = dict(zip(map(str, ids), names, strict=True))
    class_conf = settings.get("class_conf", {})
    return {
        "classes": settings["classes"] and sorted(names),
        "class_conf": {name_of.get(i, i): conf for i, conf in class_conf.items()},
    }


def _digest(
    data: DetectionData, shapes: list[np.ndarray], classes: Sequence[Id], position: np.ndarray
) -> str:
    """`position` says where in `classes` each of the data's classes is."""
    objects = data.objects
    assert objects.crowd is not None
    columns = [objects.image, position[objects.label], objects.area, objects.crowd, *shapes]
    if objects.optional is not None:
        columns.append(objects.optional)
    parts: list[Any] = [data.images.ids, classes, unordered(columns)]
    if data.federation:
        for pairs in (data.federation.negative, data.federation.partial):
            parts.append(unordered([pairs[:, 0], position[pairs[:, 1]]]))
        parts.append(data.federation.frequency[np.argsort(position)])
    return digest(parts)
