"""The pictures of the page: repeated pairs side by side, and a sample with its labels drawn."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from evalkit.dataset.findings.check import Findings
from evalkit.dataset.findings.repeats import Repeat
from evalkit.dataset.results.tables import DUPLICATES, FAULTS, LEAKS, place
from evalkit.errors import counted, short_list
from evalkit.io.images.pictures import Thumbnail, read_thumbnail
from evalkit.report.overlays import GalleryImage, Overlay, OverlayPanel, OverlayShape
from evalkit.tasks.detection.data import rle

AS_READ = "Labels as read"
MOST_LEAKS = 100
MOST_OTHERS = 12  # of any other kind
SAMPLED_PER_SPLIT = 6
PAIR_SIDE = 400  # smaller than other pictures, since there may be many


def dataset_gallery(findings: Findings) -> tuple[GalleryImage, ...]:
    """The pictures, in the order of the page."""
    repeats = findings.repeats
    conflicting = {repeat.image for repeat in repeats.conflicts}
    plain_duplicates = [repeat for repeat in repeats.duplicates if repeat.image not in conflicting]
    faulty = findings.pool.image[np.concatenate(findings.boxes)]
    faulty = np.unique(np.append(faulty, findings.pictures.wrong_size))
    return (
        *_pairs(findings, repeats.leaks[:MOST_LEAKS], LEAKS),
        *_pairs(findings, repeats.overlaps[:MOST_OTHERS], LEAKS),
        *_pairs(findings, repeats.conflicts[:MOST_OTHERS], DUPLICATES, with_labels=True),
        *_pairs(findings, plain_duplicates[:MOST_OTHERS], DUPLICATES),
        *_labelled(findings, faulty[:MOST_OTHERS].tolist(), FAULTS),
        *_labelled(findings, _sample(findings), AS_READ),
    )


def _sample(findings: Findings) -> list[int]:
    """Labelled images of each split, spread evenly over it."""
    pool = findings.pool
    labelled = np.unique(pool.image)
    labelled = labelled[findings.shown_size[labelled].all(axis=1)]
    sample = []
    for split in range(len(pool.splits)):
        images = labelled[pool.split[labelled] == split]
        count = min(len(images), SAMPLED_PER_SPLIT)
        sample += images[np.linspace(0, len(images) - 1, count).astype(int)].tolist()
    return sample


def _pairs(
    findings: Findings, repeats: Sequence[Repeat], section: str, with_labels: bool = False
) -> Iterator[GalleryImage]:
    for repeat in repeats:
        panels = []
        for image in (repeat.image, repeat.original):
            thumbnail = _thumbnail(findings, image, PAIR_SIDE)
            if thumbnail is None:
                continue
            panel = OverlayPanel(place(findings.pool, image), [], pixels=thumbnail.pixels)
            if with_labels:
                panel = _with_labels(panel, findings, image)
            panels.append(panel)
        caption = repeat.how[0].upper() + repeat.how[1:]
        if with_labels:
            caption += ", with other labels"
        if len(panels) == 2 and panels[0].pixels is not None:
            yield GalleryImage(caption, panels[0].pixels, Overlay(panels), section)


def _labelled(findings: Findings, images: list[int], section: str) -> Iterator[GalleryImage]:
    for image in images:
        thumbnail = _thumbnail(findings, image, PAIR_SIDE)
        if thumbnail is not None:
            panel = OverlayPanel("", [], pixels=thumbnail.pixels)
            overlay = Overlay([_with_labels(panel, findings, image)])
            yield GalleryImage(place(findings.pool, image), thumbnail.pixels, overlay, section)


def _thumbnail(findings: Findings, image: int, longest_side: int) -> Thumbnail | None:
    path = findings.pool.paths[image]
    if path is None:
        return None
    return read_thumbnail(path, tuple(findings.size[image].tolist()), longest_side)


def _with_labels(panel: OverlayPanel, findings: Findings, image: int) -> OverlayPanel:
    """Draw an image's labels on its panel, and add them to the title."""
    pool = findings.pool
    split_labels = pool.split_of(image).labels
    if split_labels is None or panel.pixels is None:
        return panel
    scale = np.array(panel.pixels.shape[1::-1]) / findings.size[image, ::-1]
    labels = pool.labels_of(image)
    names = [pool.classes.names[n] for n in pool.label[labels]]
    shapes: list[OverlayShape] = []
    regions = None
    for label, name in zip(labels.tolist(), names, strict=True):
        fields = pool.coco_fields(label)
        pixels = _mask_pixels(fields.get("segmentation"), findings.size[image])
        if pixels is not None and regions is None:
            regions = np.full(pixels.shape, -1, np.int16)
        if pixels is not None and regions is not None:
            regions[pixels] = len(shapes)
        if split_labels.box is not None:
            shapes.append(_object_shape(name, pool.label[label], pool.box[label], fields, scale))
        elif pixels is not None:
            shapes.append(OverlayShape(name, int(pool.label[label])))
    summary = counted(len(labels), split_labels.noun)
    if not shapes and names:
        summary = short_list(names)
    title = f"{panel.title} ({summary})" if panel.title else summary
    return panel._replace(title=title, shapes=shapes, regions=regions)


def _object_shape(
    name: str, class_position: int, box: np.ndarray, fields: dict[str, Any], scale: np.ndarray
) -> OverlayShape:
    """`scale` takes an x and a y from the labels' pixels to those of the thumbnail."""
    keypoints = _as_rows(fields.get("keypoints"), 3)
    points = keypoints[keypoints[:, 2] > 0, :2] * scale
    outline = np.zeros((0, 2))
    polygons = fields.get("segmentation")
    if isinstance(polygons, list) and len(polygons) == 1:
        outline = _as_rows(polygons[0], 2) * scale
    scaled_box = box * np.tile(scale, 2)
    return OverlayShape(
        name, int(class_position), scaled_box.tolist(), points.tolist(), outline.tolist()
    )


def _as_rows(numbers: Any, width: int) -> np.ndarray:
    """A flat list as rows. The shapes have not been checked, so anything else gives no rows."""
    try:
        return np.array(numbers or [], float).reshape(-1, width)
    except (TypeError, ValueError):
        return np.zeros((0, width))


def _mask_pixels(segmentation: Any, size: np.ndarray) -> np.ndarray | None:
    """The pixels of a mask in run lengths. None for a polygon, or a mask that does not fit."""
    if not isinstance(segmentation, dict):
        return None
    counts = segmentation.get("counts")
    try:
        runs = np.array(
            rle.decode(counts.encode()) if isinstance(counts, str) else counts, np.int64
        )
    except (rle.BadMaskError, TypeError, ValueError, OverflowError):
        return None
    height, width = size.tolist()
    if runs.ndim != 1 or (runs < 0).any() or sum(runs.tolist()) != height * width:
        return None
    is_inside = np.arange(len(runs)) % 2 == 1
    return is_inside.repeat(runs).reshape(width, height).T
