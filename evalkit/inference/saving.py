"""Writing predictions, whole or not at all. Only what `predict` wrote is ever replaced."""

import os
import re
import shlex
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from evalkit.compute.score_kinds import within_unit_range
from evalkit.errors import InputError
from evalkit.inference.pictures import PictureFile
from evalkit.inference.predictions import ClassScores, FoundObjects, LabelMapFile, Prediction
from evalkit.io.source import Source
from evalkit.models.recognition import FILE_ENDING
from evalkit.report import provenance
from evalkit.report.provenance import FolderRecord, Provenance, read_provenance

COORDINATE_DECIMALS = 3  # of a pixel


class PredictionSet(NamedTuple):
    """All that a run saves."""

    pictures: Sequence[PictureFile]
    predictions: Sequence[Any]  # a `Prediction` for each picture, all of one type
    names: dict[int, str]
    provenance: Provenance


class Storage(NamedTuple):
    """How one type of prediction is saved."""

    noun: str
    ending: str  # empty for a folder
    write: Callable[[str, PredictionSet], None]


def check_output(path: str) -> None:
    """Refuse a path that cannot be written, or that holds anything of the user's."""
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise InputError("its folder does not exist.", file=path, fix="Create it first.")
    if not os.access(folder, os.W_OK):
        raise InputError("it cannot be written.", file=path, fix="Choose another path.")
    if os.path.exists(path) and not _is_replaceable(path):
        problem = "it exists, and holds what evalkit predict did not write, so it is not replaced."
        raise InputError(problem, file=path, fix="Choose another name, or delete it first.")


def check_storage(
    path: str, prediction: Prediction, pictures: Sequence[PictureFile], images: str
) -> None:
    """Once the first prediction shows the type, refuse a path that does not suit it."""
    storage = STORAGES[type(prediction)]
    stem, ending = os.path.splitext(os.path.normpath(path))
    if storage.ending:
        is_suitable = ending.lower() == storage.ending and not os.path.isdir(path)
    else:
        is_suitable = not FILE_ENDING.search(path) and not os.path.isfile(path)
    if not is_suitable:
        place = f"a {storage.ending} file" if storage.ending else "a folder"
        problem = f"the model gives {storage.noun}, which are saved in {place}."
        raise InputError(problem, file=path, fix=f"Pass -o {shlex.quote(stem + storage.ending)}")
    if not storage.ending:
        _check_map_folder(path, pictures, images)


def save(path: str, saved: PredictionSet) -> None:
    """Write the predictions in the form that suits their type."""
    check_output(path)  # the run may have taken hours
    with _draft_of(path) as draft:
        STORAGES[type(saved.predictions[0])].write(draft, saved)


def _is_replaceable(path: str) -> bool:
    if os.path.isdir(path):
        files = [file for file in Path(path).rglob("*") if not file.is_dir()]
        if any(file.suffix != ".png" and file.name != provenance.RECORD_FILE for file in files):
            return False
        is_empty = not files
    elif os.path.isfile(path):
        is_empty = not os.path.getsize(path)
    else:
        return False
    return is_empty or read_provenance(Source(path)) is not None


@contextmanager
def _draft_of(path: str) -> Iterator[str]:
    """Give a path to write to, whose file or folder then takes the place of `path`."""
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    try:
        with tempfile.TemporaryDirectory(".part", f".{name}.", folder) as scratch:
            draft = os.path.join(scratch, "new")
            yield draft
            if os.path.isdir(target):  # a folder cannot be replaced in one step
                os.rename(target, os.path.join(scratch, "old"))
            os.replace(draft, target)
    except OSError as error:
        problem = f"it cannot be written: {error.strerror or error}."
        raise InputError(problem, file=path, fix="Choose another path.") from None


def _write_scores(path: str, saved: PredictionSet) -> None:
    """A table with a row for each picture, and a column for each class."""
    import pyarrow as pa
    from pyarrow import parquet

    from evalkit.io.tables import arrow

    columns = np.stack([prediction.values for prediction in saved.predictions], axis=1)
    if len(columns) == 1 and saved.names:
        columns = _for_both_classes(columns[0])
    table = {provenance.IMAGE_COLUMN: arrow.from_texts([file.name for file in saved.pictures])}
    for name, column in zip(_column_classes(saved.names, len(columns)), columns, strict=True):
        table[f"{provenance.SCORE_PREFIX}{name}"] = arrow.from_numpy(column)
    metadata = {provenance.KEY: msgspec.json.encode(saved.provenance)}
    parquet.write_table(pa.table(table, metadata=metadata), path, use_dictionary=False)


def _column_classes(names: dict[int, str], columns: int) -> list[str]:
    """A distinct name for each column. A repeated one, such as ImageNet's crane, gets its index."""
    if columns == 1:
        return ["1"]
    if not names:
        return list(map(str, range(columns)))
    uses = Counter(names.values())
    return [name if uses[name] == 1 else f"{name} ({n})" for n, name in names.items()]


def _for_both_classes(scores: np.ndarray) -> np.ndarray:
    """Two columns that say what one class's probability or logit says, so that both have a name."""
    if within_unit_range(scores.min(), scores.max()):
        return np.stack([1 - scores, scores])
    return np.stack([np.zeros_like(scores), scores])  # the softmax of these is the sigmoid


def _write_objects(path: str, saved: PredictionSet) -> None:
    """A COCO data set, whose annotations have scores. They are encoded one picture at a time."""
    encode = msgspec.json.encode
    pairs = list(zip(saved.pictures, saved.predictions, strict=True))
    images = [
        {"id": file.id, "file_name": file.name, "height": objects.size[0], "width": objects.size[1]}
        for file, objects in pairs
    ]
    categories = [{"id": n, "name": name} for n, name in saved.names.items()]
    with open(path, "wb") as output:
        output.write(provenance.COCO_START + encode(saved.provenance) + provenance.COCO_END)
        output.write(b'"categories":%s,\n"images":%s,\n' % (encode(categories), encode(images)))
        output.write(b'"annotations":[')
        separator = b"\n"
        for file, objects in pairs:
            for record in _records(file, objects):
                output.write(separator + encode(record))
                separator = b",\n"
        output.write(b"\n]}\n")


def _records(file: PictureFile, objects: FoundObjects) -> Iterator[dict[str, Any]]:
    columns = {"category_id": objects.labels.tolist(), "score": objects.scores.tolist()}
    for key, shapes in objects.shapes.items():
        if isinstance(shapes, np.ndarray):
            shapes = shapes.round(COORDINATE_DECIMALS).tolist()
        columns[key] = shapes
    for values in zip(*columns.values(), strict=True):
        yield {"image_id": file.id, **dict(zip(columns, values, strict=True))}


def _write_label_maps(path: str, saved: PredictionSet) -> None:
    """A PNG for each picture, in the same subfolder, and the record beside them."""
    for file, prediction in zip(saved.pictures, saved.predictions, strict=True):
        target = Path(path, _map_name(file))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(prediction.png)
    record = msgspec.json.encode(FolderRecord(saved.provenance, saved.names))
    Path(path, provenance.RECORD_FILE).write_bytes(msgspec.json.format(record) + b"\n")


def _map_name(picture: PictureFile) -> str:
    """The picture's name as a PNG's. A COCO file's name may lead out of its folder; this cannot."""
    parts = re.split(r"[/\\:]", os.path.splitext(picture.name)[0])
    return "/".join(part for part in parts if part not in ("", ".", "..")) + ".png"


def _check_map_folder(path: str, pictures: Sequence[PictureFile], images: str) -> None:
    if Path(path).resolve().is_relative_to(Path(images).resolve()):
        problem = f"it lies in {images}, where the next run would take its maps for pictures."
        raise InputError(problem, file=path, fix="Choose a folder elsewhere.")
    first_picture: dict[str, PictureFile] = {}
    for picture in pictures:
        other = first_picture.setdefault(_map_name(picture), picture)
        if other != picture:
            problem = f"its label map would have the same name as that of {other.path}."
            raise InputError(problem, file=picture.path, fix="Rename or remove one of the two.")


STORAGES: dict[type, Storage] = {
    ClassScores: Storage("class scores", ".parquet", _write_scores),
    FoundObjects: Storage("objects", ".json", _write_objects),
    LabelMapFile: Storage("label maps", "", _write_label_maps),
}
