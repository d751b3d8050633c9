"""The first pass: what each mask shows, and the scores of the defective pixels."""

from typing import NamedTuple

import deflate
import numpy as np
from msgspec import Struct
from scipy import ndimage

from evalkit.compute.cropping import bounding_slices
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, short_list
from evalkit.io.classes.table import Classes
from evalkit.tasks.anomaly.data import ANY_DEFECT, AnomalyData, AnomalyImage, fitted_map
from evalkit.tasks.anomaly.load.folders import is_good
from evalkit.warning_codes import ReportWarning, make_warning

GOOD = -1  # in place of a kind
EIGHT_NEIGHBOURS = np.ones((3, 3), bool)
MOST_LEVELS = 30  # in a mask; with more it seems to be soft
MASK_FIX = "Defects are the pixels that are not 0."


class Defect(NamedTuple):
    """The defective pixels of one image."""

    size: tuple[int, ...] | None  # of the image
    bits: bytes  # the mask, packed and compressed, so that its file is decoded once
    scores: np.ndarray
    region_sizes: np.ndarray  # for each pixel
    regions: int = 0
    is_soft: bool = False
    checksum: int = 0  # of the packed mask

    def mask(self) -> np.ndarray:
        assert self.size is not None
        height, width = self.size
        packed = deflate.deflate_decompress(self.bits, -(-height * width // 8))
        bits = np.unpackbits(np.frombuffer(packed, np.uint8), count=height * width)
        return bits.view(bool).reshape(self.size)


class Defects(Struct, frozen=True):
    data: AnomalyData
    resize: bool
    of_image: list[Defect]
    kind: np.ndarray  # (images,) a position in `kinds`, or GOOD
    kinds: Classes
    warnings: list[ReportWarning]

    def scores(self, image: int) -> tuple[np.ndarray, float]:
        """The image's map at the size of its ground truth, and its maximum as stored."""
        stored = self.data.images[image].read_map()
        fitted = fitted_map(self.data.images[image], stored, self.of_image[image].size, self.resize)
        return fitted, float(stored.max())

    def good_scores(self, image: int) -> tuple[np.ndarray, float]:
        """The scores of the image's good pixels."""
        scores, highest = self.scores(image)
        is_good = self.kind[image] == GOOD
        return scores.ravel() if is_good else scores[~self.of_image[image].mask()], highest


def find_defects(data: AnomalyData, resize: bool, runtime: Runtime) -> Defects:
    images = data.images
    found = runtime.map("Reading masks", lambda image: _defect(image, resize), images)
    if unknown := [n for n, defect in enumerate(found) if defect.size is None]:
        sizes = {defect.size for defect in found} - {None}
        if len(sizes) > 1 and resize:
            problem = (
                "it has no mask and the other masks differ in size, so --resize cannot tell "
                "which size to use."
            )
            raise InputError(problem, file=images[unknown[0]].map_file, fix="Add an empty mask.")
        for n in unknown if len(sizes) == 1 else ():
            found[n] = found[n]._replace(size=next(iter(sizes)))
    kinds = [
        image.kind if defect.regions else None for image, defect in zip(images, found, strict=True)
    ]
    names = sorted({kind for kind in kinds if kind is not None})
    if not names:
        raise InputError("no mask shows a defect.", fix=MASK_FIX)
    position = {name: n for n, name in enumerate(names)}
    return Defects(
        data,
        resize,
        found,
        np.array([GOOD if kind is None else position[kind] for kind in kinds]),
        Classes(list(range(len(names))), names),
        _warnings(images, found),
    )


def _defect(image: AnomalyImage, resize: bool) -> Defect:
    nothing = Defect(image.size, b"", np.zeros(0, np.float32), np.zeros(0, np.uint32))
    if image.read_mask is None:
        return nothing
    values = image.read_mask()
    mask = values != 0
    if (box := bounding_slices(mask)) is None:
        return nothing._replace(size=mask.shape)
    if is_good(f"{image.kind}/"):
        problem = "it shows a defect, and lies in a folder of good images."
        raise InputError(problem, file=image.mask_file, fix=MASK_FIX)
    inside = mask[box]
    numbered, regions = ndimage.label(inside, EIGHT_NEIGHBOURS)
    region, levels = numbered[inside], values[box][inside]
    packed = np.packbits(mask).tobytes()
    return Defect(
        mask.shape,
        bytes(deflate.deflate_compress(packed, 1)),
        fitted_map(image, image.read_map(), mask.shape, resize)[box][inside],
        np.bincount(region).astype(np.uint32)[region],
        regions,
        bool(levels.min() != levels.max() and len(np.unique(levels)) > max(MOST_LEVELS, regions)),
        deflate.crc32(packed),
    )


def _warnings(images: list[AnomalyImage], found: list[Defect]) -> list[ReportWarning]:
    pairs, warnings = list(zip(images, found, strict=True)), []
    sorted_by_kind = any(is_good(image.name) for image in images)
    empty = [
        image.name
        for image, defect in pairs
        if sorted_by_kind
        and not defect.regions
        and image.kind not in ("", ANY_DEFECT)
        and not is_good(image.name)
    ]
    if empty:
        message = (
            f"The masks of {short_list(empty)} are empty, so these images were scored as good, "
            "though they lie in a folder of defects. Draw their masks, or move them."
        )
        warnings.append(make_warning("empty_masks", message))
    if soft := [image.name for image, defect in pairs if defect.is_soft]:
        message = (
            f"The masks of {short_list(soft)} hold many grey levels, and every pixel above 0 was "
            "taken for a defect. If their edges are soft, make them black and white. Check too "
            "that the masks come before the maps."
        )
        warnings.append(make_warning("soft_masks", message))
    return warnings
