"""The gallery of volumes. Their slices are drawn over the scans, or on black without those."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from evalkit.analysis.gallery import LONGEST_SIDE, MOST_IMAGES, pictures_of_samples
from evalkit.analysis.samples import SampleKeys
from evalkit.errors import short_list
from evalkit.report.overlays import GalleryImage
from evalkit.tasks.semantic.gallery.overlays import DrawnCase
from evalkit.tasks.semantic.gallery.scans import read_scan, scan_files
from evalkit.warning_codes import ReportWarning, make_warning

WINDOW = (1, 99)  # the percentiles of a slice that become black and white


def volume_gallery(
    draw: Callable[[int], DrawnCase], worst: list[int], keys: SampleKeys, folder: str | None
) -> tuple[tuple[GalleryImage, ...], list[ReportWarning]]:
    """The pictures of the worst cases. `folder` is that of --images."""
    files: list[str | None] = [None] * len(keys.rows)
    warnings: list[ReportWarning] = []
    if folder is not None:
        path_by_name = scan_files(folder, list(map(keys.name, range(len(files)))))
        names, warnings = pictures_of_samples(folder, list(path_by_name), keys)
        files = [name and path_by_name[name] for name in names]
    gallery = []
    missing = []
    for case in worst[:MOST_IMAGES]:
        drawn = draw(case)
        file = files[case]
        scan = read_scan(file, drawn.truth_file, drawn.size) if file else None
        if scan is None:
            missing.append(keys.name(case))
            levels = np.zeros(drawn.overlay.size)
        else:
            levels = scan[drawn.slice_index]
        overlay = drawn.overlay
        picture = _picture(levels)
        gallery.append(GalleryImage(overlay.caption, picture, overlay, sample=keys.name(case)))
    if missing and folder is not None:
        message = (
            f"{folder} has no readable scan on the truth's grid for {short_list(missing)}; the "
            "gallery shows their labels alone."
        )
        warnings.append(make_warning("missing_pictures", message))
    return tuple(gallery), warnings


def _picture(levels: np.ndarray) -> np.ndarray:
    """A slice in grey, as RGB. A small one is enlarged, so that its voxels stay sharp."""
    levels = np.nan_to_num(levels.astype(np.float32), posinf=0, neginf=0)
    black, white = np.percentile(levels, WINDOW)
    if black == white:
        black = levels.min()
        white = max(levels.max(), black + 1)
    grey = np.interp(levels, (black, white), (0, 255)).astype(np.uint8)
    scale = LONGEST_SIDE / max(levels.shape)
    height, width = (max(round(length * scale), 1) for length in levels.shape)
    image = Image.fromarray(grey).resize((width, height), Image.Resampling.NEAREST)
    return np.asarray(image.convert("RGB"))
