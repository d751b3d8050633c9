"""The gallery of worst samples: finding their images, and reading them at a small size."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from evalkit.analysis.explainer import Explainer
from evalkit.analysis.samples import SampleKeys, SampleResults
from evalkit.errors import InputError, counted, short_list
from evalkit.io.files import files_under, relative_paths
from evalkit.io.images.pairing import without_affixes
from evalkit.io.images.sizes import IMAGE_SUFFIXES
from evalkit.io.names import UNKNOWN
from evalkit.io.samples.join import RowJoin
from evalkit.report.overlays import GalleryImage
from evalkit.warning_codes import ReportWarning, make_warning

LONGEST_SIDE = 640
MOST_IMAGES = 12
DEEP_MODES = ("I", "F")  # Pillow's modes with more than eight bits a pixel begin with these
SMALLEST_RANGE = 1e-12  # keeps an image of one value from being divided by 0


class _Thumbnail(NamedTuple):
    pixels: np.ndarray  # RGB
    full_size: tuple[int, int]  # the height and width before it was reduced


def make_gallery(
    folder: str, worst: list[int], samples: SampleResults, explainer: Explainer
) -> tuple[tuple[GalleryImage, ...], list[ReportWarning]]:
    """The images in `folder` of the worst samples, each with a caption and what to draw on it."""
    keys = samples.keys()
    files, warnings = pictures_of_samples(folder, files_under(folder, IMAGE_SUFFIXES), keys)
    gallery = []
    missing = []
    for sample in worst[:MOST_IMAGES]:
        overlay = explainer.overlay(sample)
        file = files[sample]
        thumbnail = None if file is None else _read_thumbnail(file, overlay.size)
        if thumbnail is None:
            missing.append(keys.name(sample))
            continue
        if not all(overlay.size):
            overlay = overlay._replace(size=thumbnail.full_size)
        caption = overlay.caption or ": ".join(samples.describe(sample))
        gallery.append(GalleryImage(caption, thumbnail.pixels, overlay, sample=keys.name(sample)))
    if missing:
        message = (
            f"{folder} has no readable image for {short_list(missing)}; the gallery lacks them."
        )
        warnings.append(make_warning("missing_pictures", message))
    return tuple(gallery), warnings


def pictures_of_samples(
    folder: str, paths: list[str], keys: SampleKeys
) -> tuple[list[str | None], list[ReportWarning]]:
    """Which of the `paths` in the folder is each sample's picture, or None if it has none."""
    if not paths:
        raise InputError("it holds no pictures.", file=f"--images {folder}", fix="Check the path.")
    if keys.ids is not None:
        return _images_by_name(folder, paths, keys), []
    message = (
        f"The rows have no ids, so the gallery takes the pictures of {folder} in the order of "
        "their paths, as ImageFolder does."
    )
    return _images_in_order(folder, paths, keys), [make_warning("joined_by_order", message)]


def _images_by_name(folder: str, paths: list[str], keys: SampleKeys) -> list[str | None]:
    file_names = relative_paths(paths, folder)
    sample_names = [keys.name(sample) for sample in range(len(keys.rows))]
    join = RowJoin(sample_names, files=file_names)
    if (join.position == UNKNOWN).all():
        join = RowJoin(without_affixes(sample_names), ids=without_affixes(file_names))
    join.refuse_ambiguous(f"--images {folder}", "picture", "Give the folder of one split.")
    return [paths[position] if position >= 0 else None for position in join.position.tolist()]


def _images_in_order(folder: str, paths: list[str], keys: SampleKeys) -> list[str | None]:
    if len(paths) != keys.total:
        raise InputError(
            f"it holds {counted(len(paths), 'picture')} for {keys.total:,} rows that have no ids.",
            file=f"--images {folder}",
            fix="Save file names with the predictions, under 'filename'.",
        )
    file_names = relative_paths(paths, folder)
    order = sorted(range(len(paths)), key=lambda position: file_names[position].split("/"))
    return [paths[order[row]] for row in keys.rows]


def _read_thumbnail(path: str, truth_size: tuple[int, int]) -> _Thumbnail | None:
    """The image at a reduced size, or None if it cannot be read.

    `truth_size` is the height and width that the truth gives, or zeros if it gives none.
    """
    try:
        with Image.open(path) as stored:
            image = _as_labelled(stored, truth_size)
            if image.mode.startswith(DEEP_MODES):
                image = _stretched_to_eight_bits(image)
            image = image.convert("RGB")
    except Exception:  # Pillow's decoders fail in many ways
        return None
    full_size = (image.height, image.width)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return _Thumbnail(np.asarray(image), full_size)


def _as_labelled(stored: Image.Image, truth_size: tuple[int, int]) -> Image.Image:
    """The image turned upright, unless the truth's size shows that it was labelled as stored.

    Some labelling tools ignore the rotation that EXIF gives.
    """
    upright = ImageOps.exif_transpose(stored)
    if upright.size != stored.size and (stored.height, stored.width) == truth_size:
        return stored
    return upright


def _stretched_to_eight_bits(image: Image.Image) -> Image.Image:
    levels = np.nan_to_num(np.asarray(image, float))
    level_range = max(float(np.ptp(levels)), SMALLEST_RANGE)
    stretched = (levels - levels.min()) * 255 / level_range
    return Image.fromarray(stretched.astype(np.uint8))
