"""Which of the ground truth's images each prediction lies on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalkit.errors import InputError, counted, short_list
from evalkit.io.entries import positions_by_id
from evalkit.io.fields import Id
from evalkit.io.names import AMBIGUOUS, FILE_SPELLINGS, UNKNOWN, positions_by_name, stem
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.load.across_ranks import first_error
from evalkit.tasks.detection.load.join.tables import TwoTables, names_in_table
from evalkit.tasks.detection.load.truth import GroundTruth
from evalkit.tasks.detection.load.unmatched import unmatched_ids
from evalkit.warning_codes import ReportWarning, make_warning

OTHER_SPLIT = "Check that both files are of the same split, or pass --skip-unknown-images."
NO_OBJECTS = (
    "If they have no objects, pass --images FOLDER, so that their false positives count. If they "
    "are not labelled, pass --skip-unknown-images."
)
SAMPLE_IDS = 50  # how many ids are compared with their images' file names


class ImageJoin(NamedTuple):
    """Where the predictions' image ids lie among the ground truth's images."""

    positions: list[int]  # for each distinct id; UNKNOWN or AMBIGUOUS if it has none
    # Set if every id is also the stem of an image, and not always of the same one. For each image
    # that an id was joined to, it has the image with that stem.
    other_images: np.ndarray | None = None


def join_images(
    truth: GroundTruth, preds: RawAnnotations, image_ids: str | None, warnings: list[ReportWarning]
) -> ImageJoin:
    """Join by position, by id or by file name. `image_ids` is the value of --image-ids."""
    if preds.layout.images == "position":
        return ImageJoin(_in_order(truth, preds, warnings))
    ids = preds.image.values
    truth_names = truth.images.file_names
    by_id = positions_by_id(truth.image_entries, ids)
    if image_ids == "ids":
        return ImageJoin(by_id)
    if image_ids == "names":
        return ImageJoin(_by_name(ids, truth_names))

    truth_has_only_names = truth.raw.layout.images != "id" and any(truth_names)
    if preds.layout.images == "file" or (truth_has_only_names and not preds.images):
        names_or_ids = [entry.name or str(entry.id) for entry in truth.image_entries]
        by_name = _by_name(ids, names_or_ids)
        return ImageJoin(_with_fewer_unknown(by_name, by_id))

    pred_names = names_in_table(preds.images, ids, preds.path, "image")
    if pred_names:
        by_name = _by_name(pred_names, truth_names)
        tables = TwoTables("images", truth_names, pred_names, by_id, by_name)
        return ImageJoin(tables.positions(warnings))

    if UNKNOWN not in by_id:
        return ImageJoin(by_id, _other_images(ids, by_id, truth_names))
    positions = _with_fewer_unknown(by_id, _by_name(ids, truth_names))
    if positions != by_id:
        message = f"The image ids in {preds.path} were joined to the truth's file names."
        warnings.append(make_warning("joined_by_name", message))
    return ImageJoin(positions)


def refuse_unjoined_images(
    truth: GroundTruth, preds: RawAnnotations, positions: list[int], skip_unknown: bool
) -> None:
    """Refuse two files for one image, a name of several images, and an unknown image."""
    if preds.layout.images == "file" and preds.images and not preds.shard_starts:
        _refuse_two_files(truth, preds, positions)
    if AMBIGUOUS in positions:
        raise first_error(
            preds,
            preds.image.mapped(positions) == AMBIGUOUS,
            f"several images in {truth.raw.path} have its file name.",
            "Refer to images by the truth's ids, or by its full file names. Ultralytics does "
            "so with save_txt=True and save_conf=True.",
        )
    if UNKNOWN in positions and not skip_unknown:
        unknown = unmatched_ids(preds.image, positions)
        raise first_error(
            preds,
            preds.image.mapped(positions) == UNKNOWN,
            f"{truth.raw.path} does not list this image. The detections name "
            f"{counted(len(unknown), 'unknown image')} ({short_list(unknown)}); the truth's "
            f"ids are {short_list(truth.images.ids, 3)}.",
            OTHER_SPLIT if truth.reader.lists_empty_images else NO_OBJECTS,
        )


def _refuse_two_files(truth: GroundTruth, preds: RawAnnotations, positions: list[int]) -> None:
    first_code: dict[int, int] = {}
    for code, position in enumerate(positions):
        if position >= 0 and first_code.setdefault(position, code) != code:
            raise first_error(
                preds,
                preds.image.codes == code,
                f"the image {truth.images.file_names[position]} comes twice: also as "
                f"{preds.image.values[first_code[position]]}.",
                "Keep one of the two.",
            )


def _by_name(keys: Sequence[Id | None], truth_names: Sequence[str | None]) -> list[int]:
    """The image whose file each key names. A key of None names none."""
    wanted = [None if key is None else str(key) for key in keys]
    return positions_by_name(truth_names, wanted, FILE_SPELLINGS)


def _with_fewer_unknown(preferred: list[int], other: list[int]) -> list[int]:
    """A name of several images is not unknown. It must be refused, and not read as an id."""
    return other if other.count(UNKNOWN) < preferred.count(UNKNOWN) else preferred


def _other_images(
    ids: Sequence[Id], by_id: list[int], truth_names: list[str | None]
) -> np.ndarray | None:
    """`ImageJoin.other_images`. A look at the first few names spares most runs the second join."""
    stems = [stem(truth_names[position] or "") for position in by_id[:SAMPLE_IDS]]
    if not stems or not stems[0].isdecimal():
        return None
    if all(name.lstrip("0") == str(i) for name, i in zip(stems, ids, strict=False)):
        return None
    by_name = _by_name(ids, truth_names)
    if min(by_name) < 0 or by_name == by_id:
        return None
    other_images = np.full(len(truth_names), UNKNOWN)
    other_images[by_id] = by_name
    return other_images


def _in_order(
    truth: GroundTruth, preds: RawAnnotations, warnings: list[ReportWarning]
) -> list[int]:
    """Predictions without ids must have an entry for each image, in the truth's order."""
    entries = truth.image_entries
    if len(preds.images) != len(entries):
        raise InputError(
            f"it has no image ids, and its {len(preds.images):,} entries are not one "
            f"for each of the truth's {len(entries):,} images.",
            file=preds.path,
            fix="Add 'image_id' to each entry.",
        )
    listed_ids = [entry.id for entry in truth.raw.images]
    if truth.raw.layout.images == "position":
        return positions_by_id(entries, [listed_ids[int(n)] for n in preds.image.values])

    order = list(range(len(entries)))
    is_by_stem = truth.raw.layout.images == "file" and all(entry.name for entry in entries)
    if is_by_stem:
        order.sort(key=lambda n: stem(entries[n].name or ""))
    message = (
        f"{preds.path} has no image ids, so its entries are taken in the order of the "
        f"truth's {'file names' if is_by_stem else 'ids'}."
    )
    has_two_orders = not is_by_stem and listed_ids != truth.images.ids
    if has_two_orders:
        message += " The truth lists its images in another order. Add 'image_id' to each entry."
    warnings.append(make_warning("joined_by_order", message, suspect=has_two_orders))
    return [order[int(n)] for n in preds.image.values]
