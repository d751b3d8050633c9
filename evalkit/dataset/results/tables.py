"""The tables of a data set: its splits, its object sizes, and a list of each kind of finding."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.explainer import ListedRows, example_table
from evalkit.dataset.findings.check import Findings
from evalkit.dataset.findings.repeats import Repeat
from evalkit.dataset.findings.sample_size import margin_of
from evalkit.dataset.pool import PooledSplits
from evalkit.report.data import Column, Table, count_column, text_column

Row = dict[str, Any]

# The sections of the page.
LEAKS = "Leaks"
DUPLICATES = "Duplicates"
FAULTS = "Faults"

COCO_SIZES = (32**2, 96**2)  # the areas between small, medium and large
IMAGE_COLUMNS = [text_column("split", "Split"), text_column("image", "Image")]
FAULT_COLUMN = text_column("fault", "Fault")


def dataset_tables(findings: Findings) -> list[Table]:
    """All tables. A list without rows is left out."""
    pool = findings.pool
    repeats = findings.repeats
    lists = [
        _repeat_table("leaks", "Leaked images", LEAKS, repeats.leaks, pool),
        _repeat_table("overlaps", "In two held-out splits", LEAKS, repeats.overlaps, pool),
        _repeat_table(
            "conflicts", "Copies whose labels differ", DUPLICATES, repeats.conflicts, pool
        ),
        _repeat_table("duplicates", "Duplicates", DUPLICATES, repeats.duplicates, pool),
        _list("picture_faults", "Faulty pictures", FAULTS, [FAULT_COLUMN], _picture_rows(findings)),
        _list(
            "box_faults",
            "Faulty boxes",
            FAULTS,
            [text_column("class", "Class"), FAULT_COLUMN],
            _box_rows(findings),
        ),
    ]
    tables = [_split_table(findings), _size_table(findings), *lists]
    return [table for table in tables if table.rows]


def _split_table(findings: Findings) -> Table:
    pool = findings.pool
    has_labels = np.bincount(pool.image, minlength=len(pool)) > 0
    leaked = pool.split[[leak.image for leak in findings.repeats.leaks]]
    rows = []
    for position, split in enumerate(pool.splits):
        images = slice(pool.starts[position], pool.starts[position + 1])
        is_training = pool.is_training[images.start]
        independent = len(split) if pool.groups is None else len(set(pool.groups[images]))
        row: Row = {
            "split": split.name,
            "images": len(split),
            "labels": int(findings.label_counts[position].sum()),
            "unlabelled": int(np.count_nonzero(~has_labels[images])),
            "leaked": None,
            "margin": None,
        }
        if not is_training:
            row["margin"] = margin_of(independent, findings.options.expected_recall)
        if not is_training and findings.can_leak and not findings.pictures.unchecked_splits:
            row["leaked"] = int(np.count_nonzero(leaked == position))
        rows.append(row)
    columns = [
        text_column("split", "Split"),
        count_column("images", "Images"),
        count_column("labels", "Labels"),
        count_column("unlabelled", "Unlabelled"),
        count_column("leaked", "Leaked"),
        Column("margin", "Margin", better="lower"),
    ]
    return Table("splits", "Splits", columns, rows)


def _size_table(findings: Findings) -> Table:
    pool = findings.pool
    area = np.clip(pool.box[:, 2:], 0, None).prod(axis=1)
    rows = []
    for position, split in enumerate(pool.splits):
        areas = area[pool.split[pool.image] == position]
        if not (split.labels and split.labels.in_pixels) or np.isnan(areas).all():
            continue
        small, medium, large = np.bincount(np.digitize(areas, COCO_SIZES), minlength=3).tolist()
        sizes = {"small": small, "medium": medium, "large": large}
        rows.append({"split": split.name, **sizes, "median_side": float(np.median(areas) ** 0.5)})
    columns = [
        text_column("split", "Split"),
        count_column("small", "Under 32²"),
        count_column("medium", "To 96²"),
        count_column("large", "Larger"),
        Column("median_side", "Median side", "measure", None),
    ]
    return Table("object_sizes", "Sizes of the boxes, in pixels", columns, rows)


def _list(name: str, title: str, section: str, columns: list[Column], rows: Iterator[Row]) -> Table:
    """Every row is kept, so that a script can act on all of them."""
    all_rows = list(rows)
    listed = ListedRows(all_rows, len(all_rows))
    return replace(example_table(name, title, [*IMAGE_COLUMNS, *columns], listed), section=section)


def _repeat_table(
    name: str, title: str, section: str, repeats: Sequence[Repeat], pool: PooledSplits
) -> Table:
    rows = (
        _image_row(pool, repeat.image)
        | {"original": place(pool, repeat.original), "how": repeat.how}
        for repeat in repeats
    )
    columns = [text_column("original", "Repeats"), text_column("how", "How")]
    return _list(name, title, section, columns, rows)


def place(pool: PooledSplits, image: int) -> str:
    """An image's split and its name, as "train: 0001.jpg"."""
    return f"{pool.split_of(image).name}: {pool.files[image]}"


def _image_row(pool: PooledSplits, image: int) -> Row:
    return {"split": pool.split_of(image).name, "image": pool.files[image]}


def _picture_rows(findings: Findings) -> Iterator[Row]:
    pool = findings.pool
    for image in findings.pictures.missing:
        yield _image_row(pool, image) | {"fault": "not found"}
    for image in findings.pictures.damaged:
        yield _image_row(pool, image) | {"fault": "cannot be decoded"}
    for image in findings.pictures.wrong_size:
        height, width = findings.shown_size[image]
        stated_height, stated_width = findings.size[image]
        fault = f"is {width} x {height}, stated as {stated_width} x {stated_height}"
        yield _image_row(pool, image) | {"fault": fault}


def _box_rows(findings: Findings) -> Iterator[Row]:
    pool = findings.pool
    for fault, labels in findings.boxes._asdict().items():
        for label in labels:
            row = _image_row(pool, pool.image[label])
            row |= {"class": pool.classes.names[pool.label[label]], "fault": fault}
            yield row | dict(
                zip(("x", "y", "width", "height"), pool.box[label].tolist(), strict=True)
            )
