"""The files of --save-leaks and --to-coco. Each is about one split."""

import json
import re
from typing import Any

import numpy as np

from evalkit.dataset.findings.check import Findings
from evalkit.dataset.options import DatasetOptions
from evalkit.dataset.pool import PooledSplits
from evalkit.dataset.split_names import VAL, is_training, split_named_in
from evalkit.errors import InputError, counted, nearest, short_list
from evalkit.io.fields import Id
from evalkit.render.files import check_writable
from evalkit.render.ownership import COCO_START, LEAK_LIST_START
from evalkit.tasks.detection.data.raw import NOMINAL_SIZE
from evalkit.warning_codes import ReportWarning, make_warning


def check_exports(pool: PooledSplits, options: DatasetOptions) -> None:
    """Refuse a file that cannot be written, before the time is spent on decoding the pictures."""
    inputs = [split.source.path for split in pool.splits]
    for path, start in ((options.save_leaks, LEAK_LIST_START), (options.to_coco, COCO_START)):
        if path:
            check_writable(path, inputs, start)
            _exported_split(pool, options)


def _exported_split(pool: PooledSplits, options: DatasetOptions) -> int:
    """The position of the split that --split names; or else of val, or of the only one."""
    names = [split.name for split in pool.splits]
    if options.split:
        for name in (options.split, split_named_in(options.split)):
            if name in names:
                return names.index(name)
        raise InputError(f"there is no split '{options.split}'.", fix=nearest(options.split, names))
    held_out = [name for name in names if not is_training(name)]
    validation = [name for name in held_out if name.startswith(VAL)]
    for candidates in (validation, held_out, names):
        if len(candidates) == 1:
            return names.index(candidates[0])
    raise InputError(f"there are several splits ({short_list(names)}).", fix="Pass --split NAME.")


def exported_files(findings: Findings) -> tuple[dict[str, bytes], list[ReportWarning]]:
    """The content of each file that was asked for, by its path."""
    options = findings.options
    files: dict[str, bytes] = {}
    warnings: list[ReportWarning] = []
    if not (options.save_leaks or options.to_coco):
        return files, warnings
    split = _exported_split(findings.pool, options)
    if options.save_leaks:
        files[options.save_leaks] = _leak_list(findings, split)
        warnings += _unsaved_leak_warnings(findings, split)
    if options.to_coco:
        document = json.dumps(_coco_document(findings, split), separators=(",", ":"))
        files[options.to_coco] = f"{document}\n".encode()
    return files, warnings


def _leak_list(findings: Findings, split: int) -> bytes:
    """An empty list says that nothing leaks, so it is never written for a split left unchecked."""
    pool = findings.pool
    name = pool.splits[split].name
    if not findings.can_leak or is_training(name):
        fix = "Give a training split and another, and name the other with --split."
        raise InputError(f"--save-leaks: nothing can leak into {name}.", fix=fix)
    leaked = [leak.image for leak in findings.repeats.leaks if pool.split[leak.image] == split]
    if findings.pictures.unchecked_splits and not leaked:
        raise InputError("--save-leaks needs the pictures.", fix="Pass --images FOLDER.")
    lines = [LEAK_LIST_START.decode() + name]
    for image in leaked:
        file = pool.files[image]
        lines.append(f"./{file}" if file.startswith("#") else file)
    return "".join(f"{line}\n" for line in lines).encode()


def _unsaved_leak_warnings(findings: Findings, split: int) -> list[ReportWarning]:
    pool = findings.pool
    others = [leak.image for leak in findings.repeats.leaks if pool.split[leak.image] != split]
    if not others:
        return []
    message = (
        f"The saved list is of {pool.splits[split].name}, and lacks {counted(len(others), 'leak')} "
        f"of other splits. Save those with --split {pool.split_of(others[0]).name}."
    )
    return [make_warning("leaks_not_saved", message)]


def _coco_document(findings: Findings, position: int) -> dict[str, Any]:
    """A class of a whole image becomes an annotation without a box."""
    split = findings.pool.splits[position]
    labels = split.labels
    if labels is None:
        raise InputError(f"--to-coco: {split.name} has no labels.", fix="Pass --split NAME.")
    if not labels.in_pixels:
        problem = "--to-coco: the boxes are fractions of their images, whose sizes are unknown."
        raise InputError(problem, file=split.source.path, fix="Pass --images FOLDER.")

    _refuse_made_up_sizes(findings, position)

    image_ids = _whole_numbers(split.ids)
    sizes = findings.size[findings.pool.split == position].tolist()
    images = []
    for image_id, file, (height, width) in zip(image_ids, split.files, sizes, strict=True):
        size = {"height": height, "width": width} if height and width else {}
        images.append({"id": image_id, "file_name": file, **size})

    class_ids = _whole_numbers(labels.classes.ids)
    categories = [
        {"id": class_id, "name": name}
        for class_id, name in zip(class_ids, labels.classes.names, strict=True)
    ]
    annotations = []
    for n, (image, label, row) in enumerate(
        np.column_stack([labels.image, labels.label, labels.row])
    ):
        annotation = {"id": n + 1, "image_id": image_ids[image], "category_id": class_ids[label]}
        box = {} if labels.box is None else {"bbox": labels.box[n].tolist()}
        annotations.append(annotation | box | labels.coco_fields(int(row)))
    start = json.loads(COCO_START + b"}")
    return {**start, "images": images, "categories": categories, "annotations": annotations}


def _refuse_made_up_sizes(findings: Findings, split: int) -> None:
    """YOLO's fractions cannot become pixels on a picture whose size cannot be read."""
    pool = findings.pool
    for image in findings.pictures.damaged:
        if pool.split[image] == split and tuple(pool.stated_size[image]) == NOMINAL_SIZE:
            problem = "--to-coco needs its size, and it cannot be read."
            raise InputError(problem, file=str(pool.paths[image]), fix="Replace or remove it.")


def _whole_numbers(ids: list[Id]) -> list[int]:
    """The ids as numbers, which most readers of COCO require. If some are none, they count from 1.

    A name such as 000139 becomes 139, as in Ultralytics' predictions.
    """
    numbers = [int(value) for value in ids if re.fullmatch("-?[0-9]{1,18}", str(value))]
    if len(set(numbers)) == len(ids):
        return numbers
    return list(range(1, len(ids) + 1))
