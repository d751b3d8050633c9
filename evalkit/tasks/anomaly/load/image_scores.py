"""A score for each image, from a table or a tensor."""

import os

import numpy as np

from evalkit.errors import InputError, short_list
from evalkit.io import tensors
from evalkit.io.images.pairing import bare_name
from evalkit.io.keys import ID_KEYS, INDEX_KEYS, LABEL_KEYS, column_key
from evalkit.io.names import FILE_SPELLINGS, positions_by_name
from evalkit.io.recognition import ARRAY_KINDS, Probe
from evalkit.io.sources import Source
from evalkit.io.tables.reader import read_table
from evalkit.io.tables.table import DataTable, TableColumn
from evalkit.tasks.anomaly.data import AnomalyData

SCORE_KEYS = ("score", "scores", "anomaly_score", "image_score", "pred_score", "pred_scores")
NAME_KEYS = (*ID_KEYS, "name")
FIX = "Give a table with the columns image and score, and names such as crack/000.png."


def scores_file(given: Source, predictions: list[Source], is_only_model: bool) -> Source:
    """Each model has its own scores, so with several the file is in each one's folder."""
    inside = os.path.join(str(predictions[0]), str(given))
    if isinstance(given, str) and not os.path.isabs(given) and os.path.isfile(inside):
        return inside
    if not is_only_model:
        problem = (
            f"--image-scores is for one model, and {predictions[0]} has no {given} of its own."
        )
        fix = "Put a table of that name in each model's folder of maps, or compare saved reports."
        raise InputError(problem, fix=fix)
    return given


def read_image_scores(source: Source, data: AnomalyData) -> np.ndarray:
    path, probe = str(source), Probe(source)
    is_table = hasattr(probe.value, "columns") or isinstance(probe.value, dict)
    if probe.kind in ARRAY_KINDS and not is_table:
        scores, names = tensors.as_array(tensors.load(source), path).reshape(-1), None
    else:
        scores, names = _columns(read_table(source, frozenset({*SCORE_KEYS, *NAME_KEYS})))
    if not np.isfinite(scores).all():
        raise InputError("it holds NaN or infinity.", file=path, fix="Give each image a score.")
    if data.named:
        if names is None:
            raise InputError("it does not say which image each score is for.", file=path, fix=FIX)
        return scores[_rows(names, [image.name for image in data.images], path)]
    if len(scores) != len(data.images):
        problem = f"it has {len(scores):,} scores for {len(data.images):,} images."
        raise InputError(problem, file=path, fix="Give one for each, in the order of the maps.")
    if names and sorted(names) == sorted(positions := [image.name for image in data.images]):
        return scores[_rows(names, positions, path)]
    return scores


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
    return values, None if names is None else [str(cell).strip() for cell in names.cells]


def _rows(names: list[str], images: list[str], path: str) -> list[int]:
    """The row of each image. A row's name may have more folders in front, and an extension."""
    paths = [name.replace("\\", "/") for name in names]
    rows = positions_by_name(paths, images, FILE_SPELLINGS[:1])
    if min(rows) < 0:
        depth = max(image.count("/") for image in images) + 1
        tails = ["/".join(bare_name(name).split("/")[-depth:]) for name in paths]
        rows = positions_by_name(tails, images, FILE_SPELLINGS)
    if lacking := [image for image, row in zip(images, rows, strict=True) if row < 0]:
        raise InputError(f"there is not one row for {short_list(lacking)}.", file=path, fix=FIX)
    if len(set(rows)) < len(rows):
        raise InputError("its names fit images in several folders.", file=path, fix=FIX)
    if extra := [names[row] for row in sorted(set(range(len(names))) - set(rows))]:
        problem = f"the ground truth has no image for {short_list(extra)}."
        raise InputError(problem, file=path, fix="Give one row for each image, and no others.")
    return rows
