"""The first pass: what each mask shows, and the scores of the defective pixels."""

import math
from typing import NamedTuple

import deflate
import numpy as np
from msgspec import Struct

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, short_list
from evalkit.io.classes.table import Classes
from evalkit.maps.objects import connected_objects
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
MASK_FIX = "Defects are the pixels that are not 0. If they are black, pass --black-defects."


class Defect(NamedTuple):
    """The defective pixels of one image. A good image has none."""

    size: tuple[int, ...] | None  # of the image, if it is known
    scores: np.ndarray  # of each pixel
    region_sizes: np.ndarray  # for each pixel, that of the connected region that it is in
    region_peaks: np.ndarray = np.zeros(0)  # the highest score in each region
    levels: MaskLevels = MaskLevels()
    checksum: int = 0  # of the packed mask and void. The report's fingerprint is made of it
    # The masks are kept packed and compressed, so that their file is decoded only once.
    defect_bits: bytes = b""
    void_bits: bytes = b""

    @property
    def regions(self) -> int:
        """The number of connected regions."""
        return len(self.region_peaks)

    def mask(self) -> np.ndarray:
        """Which pixels are defective."""
        return self._unpacked(self.defect_bits)

    def void(self) -> np.ndarray:
        """Which pixels are unlabelled."""
        return self._unpacked(self.void_bits)

    def _unpacked(self, compressed: bytes) -> np.ndarray:
        assert self.size is not None
        if not compressed:
            return np.zeros(self.size, bool)
        pixels = math.prod(self.size)
        packed = deflate.deflate_decompress(compressed, math.ceil(pixels / 8))
        bits = np.unpackbits(np.frombuffer(packed, np.uint8), count=pixels)
        return bits.view(bool).reshape(self.size)


class Defects(Struct, frozen=True):
    """The defects of all images."""

    data: AnomalyData
    resize: bool
    of_image: list[Defect]
    kind: np.ndarray  # of each image: a position in `kinds`, or GOOD
    kinds: Classes
    warnings: list[ReportWarning]

    def scores(self, image: int) -> np.ndarray:
        """The image's map, at the size of its ground truth."""
        return self._fitted(image, self.data.images[image].read_map())

    def good_scores(self, image: int) -> tuple[np.ndarray, float]:
        """The scores of the image's good pixels, and the maximum of its map.

        That is the maximum before any resizing, or that of the labelled pixels if some are void.
        """
        stored = self.data.images[image].read_map()
        scores = self._fitted(image, stored)
        defect = self.of_image[image]
        if defect.void_bits:
            is_labelled = ~defect.void()
            maximum = scores[is_labelled].max(initial=scores.min())
            return scores[is_labelled & ~defect.mask()], float(maximum)
        good = scores.ravel() if self.kind[image] == GOOD else scores[~defect.mask()]
        return good, float(stored.max())

    def _fitted(self, image: int, stored: np.ndarray) -> np.ndarray:
        return fitted_map(self.data.images[image], stored, self.of_image[image].size, self.resize)


def find_defects(data: AnomalyData, options: AnomalyOptions, runtime: Runtime) -> Defects:
    """Read every mask, and the maps of the images whose masks show a defect."""
    images = data.images
    defects = runtime.map("Reading masks", lambda image: _read_defect(image, options), images)
    defects = _with_sizes(images, defects, options.resize)
    pairs = list(zip(images, defects, strict=True))
    names = sorted({image.kind for image, defect in pairs if defect.regions})
    if not names:
        raise InputError("no mask shows a defect.", fix=MASK_FIX)
    position = {name: n for n, name in enumerate(names)}
    kind = [position[image.kind] if defect.regions else GOOD for image, defect in pairs]
    return Defects(
        data=data,
        resize=options.resize,
        of_image=defects,
        kind=np.array(kind),
        kinds=Classes(list(range(len(names))), names),
        warnings=_mask_warnings(images, defects, options),
    )


def _read_defect(image: AnomalyImage, options: AnomalyOptions) -> Defect:
    no_defect = Defect(image.size, np.zeros(0, np.float32), np.zeros(0, np.uint32))
    if image.read_mask is None:
        return no_defect
    mask, void, levels = read_levels(image.read_mask(), options)
    packed_void = b"" if void is None else np.packbits(void).tobytes()
    if not mask.any():
        return no_defect._replace(
            size=mask.shape,
            levels=levels,
            checksum=deflate.crc32(packed_void),
            void_bits=_compressed(packed_void),
        )
    if is_in_good_folder(f"{image.kind}/"):
        problem = "it shows a defect, and lies in a folder of good images."
        raise InputError(problem, file=image.mask_file, fix=MASK_FIX)
    regions = connected_objects(mask)
    region = regions.owner_of_pixels()
    scores = fitted_map(image, image.read_map(), mask.shape, options.resize)[mask]
    peaks = np.full(regions.total, scores.min())
    np.maximum.at(peaks, region, scores)
    packed = np.packbits(mask).tobytes()
    return Defect(
        size=mask.shape,
        scores=scores,
        region_sizes=regions.sizes.astype(np.uint32)[region],
        region_peaks=peaks,
        levels=levels,
        checksum=deflate.crc32(packed + packed_void),
        defect_bits=_compressed(packed),
        void_bits=_compressed(packed_void),
    )


def _compressed(packed: bytes) -> bytes:
    if packed:
        return bytes(deflate.deflate_compress(packed, 1))
    return b""


def _with_sizes(images: list[AnomalyImage], defects: list[Defect], resize: bool) -> list[Defect]:
    """An image without a mask gets the size of the others, if they all have the same one."""
    unknown = [n for n, defect in enumerate(defects) if defect.size is None]
    sizes = {defect.size for defect in defects} - {None}
    if unknown and len(sizes) > 1 and resize:
        problem = (
            "it has no mask and the other masks differ in size, so --resize cannot tell "
            "which size to use."
        )
        raise InputError(problem, file=images[unknown[0]].map_file, fix="Add an empty mask.")
    if not unknown or len(sizes) != 1:
        return defects
    (size,) = sizes
    return [defect._replace(size=size) for defect in defects]


def _mask_warnings(
    images: list[AnomalyImage], defects: list[Defect], options: AnomalyOptions
) -> list[ReportWarning]:
    names = [image.name for image in images]
    warnings = []
    empty = [
        image.name
        for image, defect in zip(images, defects, strict=True)
        if not defect.regions and _is_in_defect_folder(image)
    ]
    # Only a folder of good images shows that the other folders are those of defects.
    if empty and any(map(is_in_good_folder, names)):
        message = (
            f"The masks of {short_list(empty)} are empty, though they lie in a folder of defects. "
            "As good images, their misses would not count. Draw their masks, or move them."
        )
        warnings.append(make_warning("empty_masks", message))
    levels = [defect.levels for defect in defects]
    regions = [defect.regions for defect in defects]
    warnings += level_warnings(names, levels, regions, options)
    return warnings


def _is_in_defect_folder(image: AnomalyImage) -> bool:
    return image.kind not in ("", ANY_DEFECT) and not is_in_good_folder(image.name)
