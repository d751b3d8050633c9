"""A score for each image, from a table or a tensor."""

import os

import numpy as np
from msgspec.structs import replace

from evalkit.errors import InputError, short_list
from evalkit.io import tensors
from evalkit.io.keys import ID_KEYS, INDEX_KEYS, LABEL_KEYS, column_key
from evalkit.io.kinds import ARRAY_KINDS
from evalkit.io.names import bare_name
from evalkit.io.samples.join import RowJoin
from evalkit.io.source import InMemorySource, Source
from evalkit.io.tables.reader import read_table
from evalkit.io.tables.table import DataTable, TableColumn
from evalkit.tasks.anomaly.data import AnomalyData
from evalkit.warning_codes import make_warning

SCORE_KEYS = ("score", "scores", "anomaly_score", "image_score", "pred_score", "pred_scores")
NAME_KEYS = (*ID_KEYS, "name")
FOLDER_KEYS = ("folder", "kind", "defect", "defect_type", "type", "category", "class")
FIX = "Give a table with the columns image and score, and names such as crack/000.png."


def scores_file(given: Source, predictions: list[Source], is_only_model: bool) -> Source:
    """Each model has its own scores, so with several the file is in each one's folder."""
    inside = os.path.join(str(predictions[0]), str(given))
    is_relative = not isinstance(given, InMemorySource) and not os.path.isabs(given.path)
    if is_relative and os.path.isfile(inside):
        return given.at(inside)
    if not is_only_model:
        problem = (
            f"--image-scores is for one model, and {predictions[0]} has no {given} of its own."
        )
        fix = "Put a table of that name in each model's folder of maps, or compare saved reports."
        raise InputError(problem, fix=fix)
    return given


def with_image_scores(source: Source, data: AnomalyData) -> AnomalyData:
    path, images = str(source), [image.name for image in data.images]
    scores, names = _read(source)
    if not np.isfinite(scores).all():
        raise InputError("it holds NaN or infinity.", file=path, fix="Give each image a score.")
    if names and (data.named or sorted(names) == sorted(images)):
        return replace(data, scores=scores[_rows(names, images, path)])
    if data.named:
        raise InputError("it does not say which image each score is for.", file=path, fix=FIX)
    if len(scores) != len(images):
        problem = f"it has {len(scores):,} scores for {len(images):,} images."
        raise InputError(problem, file=path, fix="Give one for each, in the order of the maps.")
    message = (
        f"The maps have no names, so the rows of {path} were taken in their order, whatever they "
        "are called. Check that order, and leave the column of names out."
    )
    warnings = [make_warning("joined_by_order", message, suspect=True)] if names else []
    return replace(data, scores=scores, warnings=[*data.warnings, *warnings])


def _read(source: Source) -> tuple[np.ndarray, list[str] | None]:
    """The scores, and any names."""
    path, source = str(source), source
    if source.kind in ARRAY_KINDS and not hasattr(source.value, "columns"):
        loaded = tensors.by_name(tensors.load(source))
        if not isinstance(loaded, dict):
            return tensors.as_array(loaded, path).reshape(-1), None
        keys = [
            [key for key in loaded if key.lower() in usual] for usual in (SCORE_KEYS, NAME_KEYS)
        ]
        if len(keys[0]) != 1:
            raise InputError("it is not clear which entry holds the scores.", file=path, fix=FIX)
        scores = tensors.as_array(loaded[keys[0][0]], path).reshape(-1)
        has_names = len(keys[1]) == 1 and source.kind == "memory"
        return scores, tensors.as_ids(loaded[keys[1][0]], path) if has_names else None
    return _columns(read_table(source, frozenset({*SCORE_KEYS, *NAME_KEYS})))


def _columns(table: DataTable) -> tuple[np.ndarray, list[str] | None]:
    keys = [column_key(name) for name in table.names or ["?"] * len(table.columns)]
    columns = list(zip(keys, table.columns, strict=True))

    def only(*choices: list[TableColumn]) -> TableColumn | None:
        found = next(filter(None, choices), [])
        return found[0] if len(found) == 1 else None

    scores = only(
        [column for key, column in columns if key in SCORE_KEYS],
        [
            c
            for key, c in columns
            if c.is_numeric and key not in (*NAME_KEYS, *INDEX_KEYS, *LABEL_KEYS)
        ],
    )
    if scores is None:
        raise InputError("it is not clear which column holds the scores.", file=table.path, fix=FIX)
    values, missing = scores.numbers()
    if missing.any():
        place = table.place(int(missing.argmax()))
        raise InputError("the score is not a number.", file=table.path, record=place, fix=FIX)
    named = [column for key, column in columns if key in NAME_KEYS]
    texts = [column for _, column in columns if not column.is_numeric]
    names = only([column for column in named if column in texts], named, texts)
    if names is None:
        return values, None
    cells = [str(cell).strip() for cell in names.cells]
    folders = only([column for key, column in columns if key in FOLDER_KEYS and column in texts])
    if folders is not None and len(set(cells)) < len(cells):
        cells = [f"{folder}/{name}" for folder, name in zip(folders.cells, cells, strict=True)]
    return values, cells


def _rows(names: list[str], images: list[str], path: str) -> list[int]:
    """The row of each image. A row's name may have more folders in front, and an extension."""
    paths = [name.replace("\\", "/") for name in names]
    if not set(images) <= set(paths):
        depth = max(image.count("/") for image in images) + 1
        paths = ["/".join(bare_name(name).split("/")[-depth:]) for name in paths]
    join = RowJoin(images, files=paths)
    if lacking := join.stray_keys():
        raise InputError(f"there is not one row for {short_list(lacking)}.", file=path, fix=FIX)
    rows = join.position.tolist()
    if len(set(rows)) < len(rows):
        raise InputError("its names fit images in several folders.", file=path, fix=FIX)
    if extra := [names[row] for row in join.unnamed_targets()]:
        problem = f"the ground truth has no image for {short_list(extra)}."
        raise InputError(problem, file=path, fix="Give one row for each image, and no others.")
    return rows
