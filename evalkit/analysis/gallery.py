"""The gallery of worst samples: finding their images, and reading them at a small size."""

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


def make_gallery(
    folder: str, worst: list[int], samples: SampleResults, explainer: Explainer
) -> tuple[tuple[GalleryImage, ...], list[ReportWarning]]:
    keys = samples.keys()
    files, warnings = _find_images(folder, keys)
    gallery, missing = [], []
    for sample in worst[:MOST_IMAGES]:
        file, overlay = files[sample], explainer.overlay(sample)
        if file is None or (read := _read_image(file, overlay.size)) is None:
            missing.append(keys.name(sample))
            continue
        overlay = overlay if all(overlay.size) else overlay._replace(size=read[1])
        caption = overlay.caption or ": ".join(samples.describe(sample))
        gallery.append(GalleryImage(caption, read[0], overlay))
    if missing:
        message = (
            f"{folder} has no readable image for {short_list(missing)}; the gallery lacks them."
        )
        warnings.append(make_warning("missing_pictures", message))
    return tuple(gallery), warnings


def _find_images(folder: str, keys: SampleKeys) -> tuple[list[str | None], list[ReportWarning]]:
    """The file of each sample, where it has one."""
    paths = files_under(folder, IMAGE_SUFFIXES)
    if not paths:
        raise InputError("it holds no pictures.", file=f"--images {folder}", fix="Check the path.")
    names = relative_paths(paths, folder)
    if keys.ids is None:
        if len(paths) != keys.total:
            raise InputError(
                f"it holds {counted(len(paths), 'picture')} for {keys.total:,} rows that have no "
                "ids.",
                file=f"--images {folder}",
                fix="Save file names with the predictions, under 'filename'.",
            )
        order = sorted(range(len(paths)), key=lambda n: names[n].split("/"))
        message = (
            f"The rows have no ids, so the gallery takes the pictures of {folder} in the order of "
            "their paths, as ImageFolder does."
        )
        return [paths[order[row]] for row in keys.rows], [make_warning("joined_by_order", message)]
    wanted = [keys.name(n) for n in range(len(keys.rows))]
    join = RowJoin(wanted, files=names)
    if (join.position == UNKNOWN).all():
        join = RowJoin(without_affixes(wanted), ids=without_affixes(names))
    join.refuse_ambiguous(f"--images {folder}", "picture", "Give the folder of one split.")
    return [paths[n] if n >= 0 else None for n in join.position.tolist()], []


def _read_image(path: str, size: tuple[int, int]) -> tuple[np.ndarray, tuple[int, int]] | None:
    """Reduced RGB pixels, and the full height and width. `size` is the truth's, if known."""
    try:
        with Image.open(path) as stored:
            # Some labelling tools ignore EXIF's rotation; then the truth has the stored size.
            upright = ImageOps.exif_transpose(stored)
            as_stored = upright.size != stored.size and stored.size == size[::-1]
            image = stored if as_stored else upright
            full = image.height, image.width
            if image.mode.startswith(("I", "F")):  # more than eight bits: stretch them
                levels = np.nan_to_num(np.asarray(image, float))
                levels = (levels - levels.min()) * 255 / max(float(np.ptp(levels)), 1e-12)
                image = Image.fromarray(levels.astype(np.uint8))
            image = image.convert("RGB")
    except Exception:  # Pillow's decoders fail in many ways
        return None
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return np.asarray(image), full
