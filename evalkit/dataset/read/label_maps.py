"""A split with a label map for each picture. A label is the region of one class in one map."""

import os
from functools import lru_cache

import numpy as np

from evalkit.compute.runtime import Runtime
from evalkit.dataset.options import DatasetOptions
from evalkit.dataset.read.places import SplitPlace
from evalkit.dataset.split import CocoFields, Split, SplitLabels
from evalkit.errors import InputError
from evalkit.io.classes.names import read_names
from evalkit.io.classes.table import Classes
from evalkit.io.files import names_under, unused_file_warnings
from evalkit.io.images.pairing import partners
from evalkit.io.images.sizes import IMAGE_SUFFIXES
from evalkit.maps.decoding import decode_map, is_colored, packed_colors
from evalkit.maps.folders import list_folder
from evalkit.maps.stored import StoredMap
from evalkit.tasks.semantic.load.arrays import TRUE_MAPS

WHITE = 255
FIRST_COLOUR = 1 << 24  # added to a colour, so that it is not taken for an index
MOST_VALUES = 1024  # in one map. A photograph has more


def read_label_maps(
    place: SplitPlace, picture_folder: str, options: DatasetOptions, runtime: Runtime
) -> Split:
    """Read a split whose ground truth is a folder of label maps."""
    maps, warnings = list_folder(place.truth, TRUE_MAPS, None)
    stored = list(maps.values())
    pictures = names_under(picture_folder, IMAGE_SUFFIXES)
    partner = partners(list(maps), pictures)
    paths = [os.path.join(picture_folder, pictures[n]) if n >= 0 else None for n in partner]
    if place.pictures == picture_folder:
        unlabelled = sorted(set(pictures) - {pictures[n] for n in partner if n >= 0})
        warnings += unused_file_warnings(unlabelled, "they have no label map", "Add those.")

    sizes, values = zip(*runtime.map("Reading label maps", _survey, stored), strict=True)
    image = np.repeat(np.arange(len(stored)), [len(of_image) for of_image in values])
    value = np.concatenate(values)
    if not np.isin(value, (0, WHITE)).all():  # beside classes, 255 is void
        image = image[value != WHITE]
        value = value[value != WHITE]
    distinct, label = np.unique(value, return_inverse=True)
    values_of = lru_cache(1)(lambda position: _values(stored[position]))
    labels = SplitLabels(
        noun="region",
        classes=_classes(distinct.tolist(), read_names(options.names)),
        image=image,
        label=label,
        row=np.arange(len(image)),
        coco_fields=lambda row: _region(values_of(image[row]) == value[row]),
    )
    return Split(
        name=place.name,
        read_as="label maps",
        source=place.truth,
        ids=list(maps),
        files=[pictures[n] if n >= 0 else name for name, n in zip(maps, partner, strict=True)],
        paths=paths,
        stated_size=np.array(sizes),
        labels=labels,
        warnings=warnings,
    )


def _values(stored: StoredMap) -> np.ndarray:
    """(height, width) the index or the colour of each pixel."""
    decoded = decode_map(stored, TRUE_MAPS)
    values = decoded.values
    if stored.is_jpeg:
        return (values > WHITE // 2) * WHITE
    if decoded.is_rgb and is_colored(values).any():
        colors = FIRST_COLOUR + packed_colors(*np.moveaxis(values, 2, 0))
        return np.where(is_colored(values), colors, values[..., 0])
    if decoded.is_rgb:
        return values[..., 0]
    if values.ndim != 2:
        problem = f"its shape is {values.shape}, and data checks only flat pictures."
        raise InputError(problem, file=stored.file, fix="Give a map of one value for each pixel.")
    return values


def _survey(stored: StoredMap) -> tuple[tuple[int, ...], np.ndarray]:
    """The size of a map, and the values that occur in it."""
    values = _values(stored)
    pixels = values.ravel()
    run_starts = np.append(True, pixels[1:] != pixels[:-1])
    distinct = np.unique(pixels[run_starts]).astype(np.int64)
    if len(distinct) > MOST_VALUES:
        problem = f"it has {len(distinct):,} colours, so it seems to be no label map."
        raise InputError(problem, file=stored.file, fix="Give the folder of label maps.")
    return values.shape, distinct


def _classes(values: list[int], names: dict[int, str]) -> Classes:
    def name_of(value: int) -> str:
        if value >= FIRST_COLOUR:
            return f"#{value - FIRST_COLOUR:06x}"
        if value == WHITE and len(names) == 2:
            return list(names.values())[1]
        return names.get(value, str(value))

    return Classes(list(values), [name_of(value) for value in values])


def _region(pixels: np.ndarray) -> CocoFields:
    from pycocotools import mask as codec

    encoded = codec.encode(np.asfortranarray(pixels, np.uint8))
    return {
        "bbox": codec.toBbox(encoded).tolist(),
        "area": int(pixels.sum()),
        "iscrowd": 0,
        "segmentation": {"size": encoded["size"], "counts": encoded["counts"].decode()},
    }
