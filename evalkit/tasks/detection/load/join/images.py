"""Which of the ground truth's images each prediction lies on."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalkit.errors import InputError, counted, short_list
from evalkit.io.entries import positions_by_id
from evalkit.io.fields import Id
from evalkit.io.names import AMBIGUOUS, UNKNOWN, stem
from evalkit.io.samples.join import RowJoin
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
NAMESAKES = "Give the predictions of one split, and name each image in one way."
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
        return ImageJoin(_accepted(_by_name(ids, truth_names), preds))

    truth_has_only_names = truth.raw.layout.images != "id" and any(truth_names)
    if preds.layout.images == "file" or (truth_has_only_names and not preds.images):
        by_name = _by_name(ids, [entry.name or str(entry.id) for entry in truth.image_entries])
        if by_id.count(UNKNOWN) < _unknown(by_name):
            return ImageJoin(by_id)
        return ImageJoin(_accepted(by_name, preds))

    pred_names = names_in_table(preds.images, ids, preds.path, "image")
    if pred_names:
        return ImageJoin(_by_table(preds, pred_names, truth_names, by_id, warnings))

    if UNKNOWN not in by_id:
        return ImageJoin(by_id, _other_images(ids, by_id, truth_names))
    by_name = _by_name(ids, truth_names)
    if by_id.count(UNKNOWN) <= _unknown(by_name):
        return ImageJoin(by_id)
    message = f"The image ids in {preds.path} were joined to the truth's file names."
    warnings.append(make_warning("joined_by_name", message))
    return ImageJoin(_accepted(by_name, preds))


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


def _by_name(keys: Sequence[Id], truth_names: Sequence[str | None]) -> RowJoin:
    """The image whose file each key names.

    Of several keys that fit one image, `RowJoin` keeps the one that is spelled like it, to tell
    val/a.jpg from train/a.jpg. A key without a folder, such as a beside a.jpg, is no other image.
    So those that it drops are joined again on their own.
    """
    names = list(map(str, keys))
    join = RowJoin(names, files=truth_names)
    unknown = np.flatnonzero(join.position == UNKNOWN).tolist()
    without_folder = [n for n in unknown if not re.search(r"[/\\]", names[n])]
    if without_folder and join.matches:
        again = RowJoin([names[n] for n in without_folder], files=truth_names)
        join.position[without_folder] = again.position
    return join


def _unknown(join: RowJoin) -> int:
    """How many keys name no image.

    `RowJoin.matches` would also count against a key that names several. Such a key must be
    refused, and not give way to an id that happens to fit.
    """
    return int((join.position == UNKNOWN).sum())


def _accepted(join: RowJoin, preds: RawAnnotations) -> list[int]:
    """The positions of a join, unless one source has several names that fit the same image.

    Shards may spell an image differently. Folders of label files get `_refuse_two_files`, and a
    name of several images is refused by its row, both later on.
    """
    is_folder = preds.layout.images == "file" and preds.images
    if not (preds.shard_starts or is_folder or AMBIGUOUS in join.position):
        join.refuse_ambiguous(preds.path, "image", NAMESAKES)
    return join.position.tolist()


def _by_table(
    preds: RawAnnotations,
    pred_names: list[str | None],
    truth_names: list[str | None],
    by_id: list[int],
    warnings: list[ReportWarning],
) -> list[int]:
    """Join by the file names that the predictions' own table of images gives their ids."""
    named = [name for name in pred_names if name is not None]
    position_of = dict(zip(named, _accepted(_by_name(named, truth_names), preds), strict=True))
    by_name = [UNKNOWN if name is None else position_of[name] for name in pred_names]
    return TwoTables("images", truth_names, pred_names, by_id, by_name).positions(warnings)


def _other_images(
    ids: Sequence[Id], by_id: list[int], truth_names: list[str | None]
) -> np.ndarray | None:
    """`ImageJoin.other_images`. A look at the first few names spares most runs the second join."""
    stems = [stem(truth_names[position] or "") for position in by_id[:SAMPLE_IDS]]
    if not stems or not stems[0].isdecimal():
        return None
    if all(name.lstrip("0") == str(i) for name, i in zip(stems, ids, strict=False)):
        return None
    by_name = _by_name(ids, truth_names).position.tolist()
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
