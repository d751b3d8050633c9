"""One table for the images of several models' detections, where no ground truth lists them."""

from collections.abc import Sequence
from pathlib import PureWindowsPath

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

    def __init__(
        self, sides: Sequence[RawAnnotations], list_all: Sequence[bool], join_by: str | None
    ) -> None:
        """`list_all` says for each side whether its table has every image that it was run on.

        `join_by` is the value of --image-ids.
        """
        _check_positions(sides)
        self._join_by = join_by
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
                    fix=f"{SAME_IMAGES} If their ids agree, pass --image-ids ids.",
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
        """The position in the table of each of a side's images, or UNKNOWN."""
        join = self._better_join(images, path)
        in_same_folder = _are_in_same_folder(join)
        if 2 * in_same_folder.sum() > join.matches:
            # cat/1.jpg is not dog/1.jpg, although each may be the only 1.jpg with detections.
            return np.where(in_same_folder, join.position, UNKNOWN).tolist()
        join.refuse_ambiguous(path, "image", SAME_IMAGES)
        return join.position.tolist()

    def _better_join(self, images: list[ImageEntry], path: str) -> RowJoin:
        """Names decide where both sides have them, since ids mean something only in one file.

        The numbers of a side without names may be the other's ids, or the stems of its files.
        """
        by_id = RowJoin([str(image.id) for image in images], [known.id for known in self.entries])
        if self._join_by == "ids":
            return by_id
        by_name = RowJoin(_keys(images), files=_keys(self.entries))
        have_names = all(image.name for image in [*images, *self.entries])
        if have_names or self._join_by == "names" or by_name.matches > by_id.matches:
            return by_name
        if by_name.matches == by_id.matches and (by_name.position != by_id.position).any():
            raise InputError(
                "one side has only numbers for its images, and they fit both the other side's ids "
                "and its file names.",
                file=path,
                fix="Pass --image-ids ids or --image-ids names.",
            )
        return by_id

    def _refuse_missing(self, path: str, positions: set[int]) -> None:
        missing = [entry for n, entry in enumerate(self.entries) if n not in positions]
        if missing:
            raise InputError(
                f"it lacks {counted(len(missing), 'image')} of the other side "
                f"({short_list(_keys(missing), 3)}).",
                file=path,
                fix=SAME_IMAGES,
            )


def _are_in_same_folder(join: RowJoin) -> np.ndarray:
    """For each key, whether it names an image whose folder has the same name as its own.

    It is false for all if no key has a folder.
    """
    folders = [PureWindowsPath(key).parent.name for key in join.keys]  # it splits at / and \\
    are_same = np.zeros(len(folders), bool)
    if any(folders):
        for row in np.flatnonzero(join.position >= 0).tolist():
            target = PureWindowsPath(join.name(join.position[row]))
            are_same[row] = folders[row] == target.parent.name
    return are_same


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
