"""The quick way through a list of images whose boxes are plain arrays: no object for each box."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evalkit.io.classes import Id
from evalkit.io.tensors import as_array
from evalkit.tasks.detection.data.raw import IdColumn, RawAnnotations, id_column


def plain_boxes(
    path: str, entries: list[Mapping[Any, Any]], ids: list[Id], truth: bool
) -> RawAnnotations | None:
    """None for anything odd: the slow way then reads it, or says why not."""
    keys = {key for entry in entries for key in entry} & {"scores", "area", "iscrowd", "difficult"}
    keys = {"labels", "boxes", *(keys if truth else ["scores"])}
    if (truth and "scores" in keys) or not all(
        hasattr(e.get(key), "ndim") for e in entries for key in keys
    ):
        return None
    counts = [len(entry["labels"]) if entry["labels"].ndim else -1 for entry in entries]
    columns = {}
    for key in keys:
        parts = [as_array(entry[key], path, text=True) for entry in entries]
        wanted = [(count, 4) if key == "boxes" else (count,) for count in counts]
        if any(
            part.shape != shape and (part.size or shape[0])
            for part, shape in zip(parts, wanted, strict=True)
        ):
            return None
        if not (filled := [part for part in parts if part.size]):
            return None
        columns[key] = np.concatenate(filled)
        if (
            columns[key].dtype.kind not in ("i" if key == "labels" else "biuf")
            or not np.isfinite(columns[key]).all()
        ):
            return None
    position: dict[Id, int] = {}
    codes = [
        position.setdefault(image, len(position)) if count else 0
        for image, count in zip(ids, counts, strict=True)
    ]
    image = IdColumn(np.repeat(codes, counts), list(position))
    raw = RawAnnotations(
        path, image, id_column(columns["labels"].astype(np.int64)), columns["boxes"].astype(float)
    )
    if not truth:
        raw.score = columns["scores"].astype(float)
        return raw
    nothing = np.zeros(len(raw))
    raw.area = columns.get("area", nothing + np.nan).astype(float)
    raw.crowd = columns.get("iscrowd", nothing) != 0
    raw.marks = {"difficult": columns.get("difficult", nothing) == 1}
    return raw
