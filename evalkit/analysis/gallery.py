"""The gallery of worst samples: finding their images, and reading them at a small size."""

from collections.abc import Iterator

from evalkit.analysis.crops import cropped
from evalkit.analysis.explainer import TO_REVIEW, ErrorAnalysis, Explainer
from evalkit.analysis.samples import SampleKeys, SampleResults
from evalkit.errors import InputError, counted, short_list
from evalkit.io.files import files_under, relative_paths
from evalkit.io.images.pairing import without_affixes
from evalkit.io.images.pictures import read_as_labelled, read_thumbnail
from evalkit.io.images.sizes import IMAGE_SUFFIXES
from evalkit.io.names import UNKNOWN
from evalkit.io.samples.join import RowJoin
from evalkit.report.overlays import GalleryImage
from evalkit.warning_codes import ReportWarning, make_warning

LONGEST_SIDE = 640
MOST_IMAGES = 12


def make_gallery(
    folder: str, errors: ErrorAnalysis, samples: SampleResults, explainer: Explainer
) -> tuple[tuple[GalleryImage, ...], list[ReportWarning]]:
    """The images in `folder` of the suspect labels and the worst samples, with their overlays."""
    keys = samples.keys()
    files, warnings = pictures_of_samples(folder, files_under(folder, IMAGE_SUFFIXES), keys)
    gallery = list(_crops_to_review(errors, files))
    missing = []
    for sample in errors.worst[:MOST_IMAGES]:
        overlay = explainer.overlay(sample)
        file = files[sample]
        thumbnail = None if file is None else read_thumbnail(file, overlay.size, LONGEST_SIDE)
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


def _crops_to_review(errors: ErrorAnalysis, files: list[str | None]) -> Iterator[GalleryImage]:
    for sample, overlay in errors.to_review:
        file = files[sample]
        picture = None if file is None else read_as_labelled(file, overlay.size)
        if picture is not None:
            pixels, crop_overlay = cropped(picture, overlay)
            yield GalleryImage(overlay.caption, pixels, crop_overlay, TO_REVIEW)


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
