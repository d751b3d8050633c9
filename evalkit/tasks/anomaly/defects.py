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
from evalkit.tasks.anomaly.data import (
    ANY_DEFECT,
    AnomalyData,
    AnomalyImage,
    fitted_map,
    is_in_good_folder,
)
from evalkit.tasks.anomaly.masks import MaskLevels, level_warnings, read_levels
from evalkit.tasks.anomaly.options import AnomalyOptions
from evalkit.warning_codes import ReportWarning, make_warning

GOOD = -1  # in place of a kind
EIGHT_NEIGHBOURS = np.ones((3, 3), bool)
MASK_FIX = "Defects are the pixels that are not 0. If they are black, pass --black-defects."


class Defect(NamedTuple):
    """The defective pixels of one image."""

    size: tuple[int, ...] | None  # of the image
    bits: bytes  # the mask, packed and compressed, so that its file is decoded once
    scores: np.ndarray
    region_sizes: np.ndarray  # for each pixel
    regions: int = 0
    levels: MaskLevels = MaskLevels()
    checksum: int = 0  # of the packed mask, and of any void
    void_bits: bytes = b""  # the unlabelled pixels, if it has any

    def mask(self) -> np.ndarray:
        """Which pixels are defective."""
        return self._unpacked(self.bits)

    def void(self) -> np.ndarray:
        """Which pixels are unlabelled."""
        return self._unpacked(self.void_bits)

    def _unpacked(self, stored: bytes) -> np.ndarray:
        assert self.size is not None
        height, width = self.size
        if not stored:
            return np.zeros(self.size, bool)
        packed = deflate.deflate_decompress(stored, -(-height * width // 8))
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
        defect = self.of_image[image]
        if defect.void_bits:
            labelled = ~defect.void()
            return scores[labelled & ~defect.mask()], float(
                scores[labelled].max(initial=scores.min())
            )
        return scores.ravel() if self.kind[image] == GOOD else scores[~defect.mask()], highest


def find_defects(data: AnomalyData, options: AnomalyOptions, runtime: Runtime) -> Defects:
    resize = options.resize
    images = data.images
    found = runtime.map("Reading masks", lambda image: _defect(image, options), images)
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
        _warnings(images, found, options),
    )


def _defect(image: AnomalyImage, options: AnomalyOptions) -> Defect:
    nothing = Defect(image.size, b"", np.zeros(0, np.float32), np.zeros(0, np.uint32))
    if image.read_mask is None:
        return nothing
    mask, void, levels = read_levels(image.read_mask(), options)
    packed_void = b"" if void is None else np.packbits(void).tobytes()
    void_bits = packed_void and bytes(deflate.deflate_compress(packed_void, 1))
    if (box := bounding_slices(mask)) is None:
        checksum = deflate.crc32(packed_void)
        return nothing._replace(
            size=mask.shape, levels=levels, checksum=checksum, void_bits=void_bits
        )
    if is_in_good_folder(f"{image.kind}/"):
        problem = "it shows a defect, and lies in a folder of good images."
        raise InputError(problem, file=image.mask_file, fix=MASK_FIX)
    inside = mask[box]
    numbered, regions = ndimage.label(inside, EIGHT_NEIGHBOURS)
    region = numbered[inside]
    packed = np.packbits(mask).tobytes()
    return Defect(
        mask.shape,
        bytes(deflate.deflate_compress(packed, 1)),
        fitted_map(image, image.read_map(), mask.shape, options.resize)[box][inside],
        np.bincount(region).astype(np.uint32)[region],
        regions,
        levels,
        deflate.crc32(packed + packed_void),
        void_bits,
    )


def _warnings(
    images: list[AnomalyImage], found: list[Defect], options: AnomalyOptions
) -> list[ReportWarning]:
    pairs, warnings = list(zip(images, found, strict=True)), []
    sorted_by_kind = any(is_in_good_folder(image.name) for image in images)
    empty = [
        image.name
        for image, defect in pairs
        if sorted_by_kind
        and not defect.regions
        and image.kind not in ("", ANY_DEFECT)
        and not is_in_good_folder(image.name)
    ]
    if empty:
        message = (
            f"The masks of {short_list(empty)} are empty, though they lie in a folder of defects. "
            "As good images, their misses would not count. Draw their masks, or move them."
        )
        warnings.append(make_warning("empty_masks", message))
    names = [image.name for image in images]
    levels = [defect.levels for defect in found]
    return [*warnings, *level_warnings(names, levels, [d.regions for d in found], options)]
