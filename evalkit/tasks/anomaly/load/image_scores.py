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
NOT_SCORES = (*NAME_KEYS, *INDEX_KEYS, *LABEL_KEYS)
FOLDER_KEYS = ("folder", "kind", "defect", "defect_type", "type", "category", "class")
FIX = "Give a table with the columns image and score, and names such as crack/000.png."

KeyedColumns = list[tuple[str, TableColumn]]


def scores_file(given: Source, predictions: list[Source], is_only_model: bool) -> Source:
    """One model's file of scores. With several models, it must be in each one's folder."""
    inside = os.path.join(predictions[0].path, given.path)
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
    """The data with the scores in this source, joined by name or else by order."""
    path = source.path
    images = [image.name for image in data.images]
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
    warnings = list(data.warnings)
    if names:
        message = (
            f"The maps have no names, so the rows of {path} were taken in their order, whatever "
            "they are called. Check that order, and leave the column of names out."
        )
        warnings.append(make_warning("joined_by_order", message, suspect=True))
    return replace(data, scores=scores, warnings=warnings)


def _read(source: Source) -> tuple[np.ndarray, list[str] | None]:
    """The scores, and the images' names if the source has them."""
    is_data_frame = hasattr(source.value, "columns")
    if source.kind in ARRAY_KINDS and not is_data_frame:
        return _read_arrays(source)
    table = read_table(source, frozenset({*SCORE_KEYS, *NAME_KEYS}))
    keys = [column_key(name) for name in table.names or ["?"] * len(table.columns)]
    columns = list(zip(keys, table.columns, strict=True))
    return _scores_in(table, columns), _names_in(columns)


def _read_arrays(source: Source) -> tuple[np.ndarray, list[str] | None]:
    path = source.path
    loaded = tensors.by_name(tensors.load(source))
    if not isinstance(loaded, dict):
        return tensors.as_array(loaded, path).reshape(-1), None
    score_keys = [key for key in loaded if key.lower() in SCORE_KEYS]
    name_keys = [key for key in loaded if key.lower() in NAME_KEYS]
    if len(score_keys) != 1:
        raise InputError("it is not clear which entry holds the scores.", file=path, fix=FIX)
    scores = tensors.as_array(loaded[score_keys[0]], path).reshape(-1)
    if len(name_keys) != 1 or source.kind != "memory":
        return scores, None
    return scores, tensors.as_ids(loaded[name_keys[0]], path)


def _scores_in(table: DataTable, columns: KeyedColumns) -> np.ndarray:
    """The column that is named like scores, or else the only numbers that could be scores."""
    named = [column for key, column in columns if key in SCORE_KEYS]
    numeric = [column for key, column in columns if column.is_numeric and key not in NOT_SCORES]
    scores = _only(named or numeric)
    if scores is None:
        raise InputError("it is not clear which column holds the scores.", file=table.path, fix=FIX)
    values, missing = scores.numbers()
    if missing.any():
        place = table.place(int(missing.argmax()))
        raise InputError("the score is not a number.", file=table.path, record=place, fix=FIX)
    return values


def _names_in(columns: KeyedColumns) -> list[str] | None:
    """The images' names. If they repeat, a column of folders is put before them."""
    named = [column for key, column in columns if key in NAME_KEYS]
    texts = [column for _, column in columns if not column.is_numeric]
    named_texts = [column for column in named if column in texts]
    name_column = _only(named_texts or named or texts)
    if name_column is None:
        return None
    names = [str(cell).strip() for cell in name_column.cells]
    folders = _only([column for key, column in columns if key in FOLDER_KEYS and column in texts])
    if folders is not None and len(set(names)) < len(names):
        return [f"{folder}/{name}" for folder, name in zip(folders.cells, names, strict=True)]
    return names


def _only(columns: list[TableColumn]) -> TableColumn | None:
    return columns[0] if len(columns) == 1 else None


def _rows(names: list[str], images: list[str], path: str) -> list[int]:
    """The row of each image. A row's name may have more folders in front, and an extension."""
    paths = [name.replace("\\", "/") for name in names]
    if not set(images) <= set(paths):
        depth = max(image.count("/") for image in images) + 1
        paths = ["/".join(bare_name(name).split("/")[-depth:]) for name in paths]
    join = RowJoin(images, files=paths)
    lacking = join.stray_keys()
    if lacking:
        raise InputError(f"there is not one row for {short_list(lacking)}.", file=path, fix=FIX)
    rows = join.position.tolist()
    if len(set(rows)) < len(rows):
        raise InputError("its names fit images in several folders.", file=path, fix=FIX)
    extra = [names[row] for row in join.unnamed_targets()]
    if extra:
        problem = f"the ground truth has no image for {short_list(extra)}."
        raise InputError(problem, file=path, fix="Give one row for each image, and no others.")
    return rows
