"""One table for the images of several models' detections, where no ground truth lists them."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from evalkit.errors import InputError, counted, short_list
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import id_order
from evalkit.io.names import UNKNOWN
from evalkit.io.samples.join import RowJoin
from evalkit.tasks.detection.data.instances import Images
from evalkit.tasks.detection.data.raw import RawAnnotations

SAME_IMAGES = "Run both models on the same images, and name them in the same way."


class ImageUnion:
    """The images that any side lists or has a detection on.

    A list of results cannot tell an image without detections from one that was never run. So an
    image is refused as missing only where a file lists all of its images.
    """

    def __init__(self, sides: Sequence[RawAnnotations], list_all: Sequence[bool]) -> None:
        """`list_all` says for each side whether its table has every image that it was run on."""
        _check_positions(sides)
        self.entries: list[ImageEntry] = []
        self._position_by_id = []  # for each side
        for raw in sides:
            listed = _images_of(raw)
            positions = self._add(listed, raw.path, sides[0].path)
            self._position_by_id.append(
                {image.id: position for image, position in zip(listed, positions, strict=True)}
            )
        for raw, is_complete, positions_of_side in zip(
            sides, list_all, self._position_by_id, strict=True
        ):
            if is_complete:
                self._refuse_missing(raw.path, set(positions_of_side.values()))

    def positions(self, side: int, raw: RawAnnotations) -> np.ndarray:
        """The position of the image of each of a side's detections."""
        position_by_id = self._position_by_id[side]
        return raw.image.mapped([position_by_id[image_id] for image_id in raw.image.values])

    def table(self) -> Images:
        """The images, with a size of 0 where no side gives it."""
        sizes = np.array([(entry.height, entry.width) for entry in self.entries], np.int64)
        ids = [entry.id for entry in self.entries]
        return Images(ids, [entry.name for entry in self.entries], sizes.reshape(-1, 2))

    def _add(self, images: list[ImageEntry], path: str, reference_path: str) -> list[int]:
        """Find one side's images in the table, and add those that are new."""
        positions = [UNKNOWN] * len(images)
        if self.entries and images:
            positions = self._find(images, path)
            if max(positions) < 0:
                raise InputError(
                    f"the two sides have no image in common: {reference_path} has "
                    f"{short_list(_keys(self.entries), 3)}, and {path} has "
                    f"{short_list(_keys(images), 3)}.",
                    fix=SAME_IMAGES,
                )
        for number, image in enumerate(images):
            position = positions[number]
            if position < 0:
                positions[number] = len(self.entries)
                self.entries.append(image)
            else:
                self.entries[position] = _completed(self.entries[position], image)
        return positions

    def _find(self, images: list[ImageEntry], path: str) -> list[int]:
        """Names decide where both sides have them, since ids mean something only in one file."""
        known_ids = [entry.id for entry in self.entries]
        known_names = [entry.name for entry in self.entries]
        ids = [str(image.id) for image in images]
        names = [image.name for image in images]
        if all(names) and all(known_names):
            join = RowJoin(_keys(images), files=known_names)
        elif any(names):  # the ids in the table may be the stems of these names
            by_id = RowJoin(ids, known_ids, is_exact=True)
            by_name = RowJoin(_keys(images), known_ids)
            join = by_name if by_name.matches > by_id.matches else by_id
        else:
            join = RowJoin(ids, known_ids, known_names if any(known_names) else None)
        join.refuse_ambiguous(path, "image", SAME_IMAGES)
        if join.matches < len(images) and join.other_folder():
            # cat/1.jpg is not dog/1.jpg, although each is the only 1.jpg with detections.
            return _within_folders(join)
        return join.position.tolist()

    def _refuse_missing(self, path: str, positions: set[int]) -> None:
        missing = [entry for n, entry in enumerate(self.entries) if n not in positions]
        if missing:
            raise InputError(
                f"it lacks {counted(len(missing), 'image')} of the other side "
                f"({short_list(_keys(missing), 3)}).",
                file=path,
                fix=SAME_IMAGES,
            )


def _within_folders(join: RowJoin) -> list[int]:
    """The join's positions. If most keys are in their image's folder, the others name none."""
    positions = join.position.tolist()
    same_folder = [
        position >= 0 and key.split("/")[-2:-1] == join.name(position).split("/")[-2:-1]
        for key, position in zip(join.keys, positions, strict=True)
    ]
    if 2 * sum(same_folder) <= join.matches:
        return positions
    return np.where(same_folder, positions, UNKNOWN).tolist()


def _keys(images: Sequence[ImageEntry]) -> list[str]:
    return [image.name or str(image.id) for image in images]


def _images_of(raw: RawAnnotations) -> list[ImageEntry]:
    """A side's images in the order of their ids. An id that is a text is also the name."""
    by_id = {image_id: ImageEntry(image_id, None) for image_id in raw.image.values}
    by_id |= {entry.id: entry for entry in raw.images}
    images = [by_id[image_id] for image_id in sorted(by_id, key=id_order)]
    are_names = raw.layout.images == "file" or any(isinstance(key, str) for key in by_id)
    if not are_names:
        return images
    return [replace(image, name=image.name or str(image.id)) for image in images]


def _completed(known: ImageEntry, image: ImageEntry) -> ImageEntry:
    """The entry with the name and the size that only the second side gives."""
    if not (known.height and known.width):
        known = replace(known, height=image.height, width=image.width)
    return replace(known, name=known.name or image.name)


def _check_positions(sides: Sequence[RawAnnotations]) -> None:
    """Lists without ids are paired in order, and so only with one another."""
    by_position = [raw for raw in sides if raw.layout.images == "position"]
    by_id = [raw for raw in sides if raw.layout.images != "position" and len(raw)]
    if by_position and by_id:
        problem = f"it has no image ids, and {by_id[0].path} has."
        raise InputError(problem, file=by_position[0].path, fix="Add 'image_id' to each entry.")
    for raw in by_position[1:]:
        first = by_position[0]
        if len(raw.images) != len(first.images):
            images = counted(len(first.images), "image")
            problem = f"{first.path} has {images}, and {raw.path} has {len(raw.images):,}."
            raise InputError(problem, fix="Run both models on the same images, in the same order.")
