"""The images of a Label Studio task, and which of them each region lies on.

A task's data may name several images, as a list or under several keys. A region of the full export
has the name of its <Image> tag in `to_name`, and its place in a list in `item_index`. The minimal
export has neither.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import unquote

from evalkit.errors import short_list
from evalkit.io.fields import FieldError
from evalkit.io.names import base_name

USUAL_KEY = "image"
IMAGE_KEY = re.compile("image|img", re.IGNORECASE)
IMAGE_ENDING = re.compile(r"\.(jpe?g|png|bmp|tiff?|webp|gif|avif)($|\?)", re.IGNORECASE)
UPLOAD_PREFIX = re.compile(r"^.*/upload/(\d+/)?[0-9a-f]{8}-")  # added to an uploaded file's name
FULL_EXPORT_FIX = (
    "Export it as JSON, not JSON-MIN, with each <Image> tag named like its key in the data. Or "
    "give each task one image."
)

Region = dict[str, Any]  # its image's tag and size, the shape's coordinates, its labels and score


def regions_by_image(
    data: dict[str, Any], regions: list[Region], targets: Collection[str]
) -> Iterator[tuple[str, list[Region]]]:
    """Each labelled image of a task, with its regions. `targets` are the export's `to_name`s."""
    images = _images(data)
    if not images:
        raise FieldError("its data names no image.", "Export the project with its data.")
    key_of = {target: _key_for(target, images, len(targets)) for target in targets or [""]}
    for key, names in images.items():
        if key not in key_of.values():  # it is only shown beside the labelled one
            continue
        by_position: list[list[Region]] = [[] for _ in names]
        for region in regions:
            if key_of[region["to_name"]] == key:
                by_position[_position(region, len(names))].append(region)
        yield from zip(names, by_position, strict=True)


def _images(data: dict[str, Any]) -> dict[str, list[str]]:
    """The names of the images under each key that has any."""
    images = {}
    for key, value in data.items():
        urls = value if isinstance(value, list) else [value]
        if not urls or not all(isinstance(url, str) for url in urls):
            continue
        if key == USUAL_KEY or all(map(IMAGE_ENDING.search, urls)):
            images[key] = list(map(_image_name, urls))
    return images


def _key_for(target: str, images: dict[str, list[str]], target_count: int) -> str:
    """The key in the data of the image that a tag shows."""
    if target in images:
        return target
    first = USUAL_KEY if USUAL_KEY in images else next(iter(images))
    # Another key may only repeat the file's name, or hold such a thing as a thumbnail.
    others = [key for key in images if not _repeats(images[key], images[first])]
    if not others:
        return first
    if first == USUAL_KEY and target_count <= 1 and not any(map(IMAGE_KEY.search, others)):
        return first
    problem = f"it has several images ({short_list(list(images))}), and its regions name none."
    raise FieldError(problem, FULL_EXPORT_FIX)


def _repeats(names: list[str], first_names: list[str]) -> bool:
    """Whether they are the same files, with or without their folder."""
    return names in (first_names, list(map(base_name, first_names)))


def _position(region: Region, image_count: int) -> int:
    position = region.get("item_index")
    if position is None and image_count == 1:
        return 0
    if type(position) is not int or not 0 <= position < image_count:
        problem = f"it lists {image_count} images, and a region does not say which it lies on."
        raise FieldError(problem, FULL_EXPORT_FIX)
    return position


def _image_name(url: str) -> str:
    """An uploaded file's own name; for any other, its name with the folder that it lies in."""
    path = unquote(url.rpartition("?d=")[2].partition("?")[0])  # local files are served as ?d=PATH
    if UPLOAD_PREFIX.match(path):
        return UPLOAD_PREFIX.sub("", path)
    return "/".join(path.split("/")[-2:])
