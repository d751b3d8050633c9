"""How `evalkit predict` made a file of predictions. The file records it, and reports show it.

A Parquet file has the record in its metadata, a COCO file in its `info`, and a folder of label maps
in a file of its own. Looking for it in any other input costs no more than a look at its start.
"""

import os
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from evalkit.io.source import Source

KEY = "evalkit_predict"
RECORD_FILE = f"{KEY}.json"
# The first line of a COCO file is COCO_START, the record and COCO_END.
COCO_START = b'{"info":{"%s":' % KEY.encode()
COCO_END = b"},\n"
IMAGE_COLUMN = "image"  # the first of a Parquet file. The others hold scores
SCORE_PREFIX = "score_"


class Provenance(Struct, frozen=True, kw_only=True):
    """The model, and the steps around it. It names no folder."""

    model: str
    weights: str | None = None
    arguments: dict[str, str] = {}
    preprocessing: str
    postprocessing: str | None = None
    names_from: str | None = None
    device: str
    dtype: str | None = None  # if the model was cast
    versions: dict[str, str] = {}

    def sentence(self) -> str:
        """The record as a note of a report."""
        model = self.model
        if self.weights:
            model += f" with {self.weights}"
        if self.dtype:
            model += f" in {self.dtype}"
        parts = [f"Predicted by {model} on {self.device}", f"preprocessing: {self.preprocessing}"]
        if self.postprocessing and self.postprocessing != self.preprocessing:
            parts.append(f"postprocessing: {self.postprocessing}")
        if self.names_from:
            parts.append(f"classes: {self.names_from}")
        return "; ".join(parts)


class FolderRecord(Struct, frozen=True):
    """What a folder of label maps holds beside them."""

    provenance: Provenance
    names: dict[int, str]  # of the classes, by the value of their pixels


def read_provenance(source: Source) -> Provenance | None:
    """The record in a file or folder, or None if `predict` did not write it."""
    if not os.path.exists(source.path):  # as for `speed model.py:Net`
        return None
    if source.kind == "folder":
        record = read_folder_record(source)
        return record.provenance if record else None
    try:
        return msgspec.json.decode(_recorded_json(source), type=Provenance)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def distinct_provenances(sources: Iterable[Source]) -> list[Provenance]:
    """The records of these sources, each once."""
    records: list[Provenance] = []
    for source in sources:
        record = read_provenance(source)
        if record and record not in records:
            records.append(record)
    return records


def read_folder_record(folder: Source) -> FolderRecord | None:
    """The record in a folder of label maps, or None if there is none."""
    path = os.path.join(folder.path, RECORD_FILE)
    if folder.kind != "folder" or not os.path.isfile(path):
        return None
    try:
        return msgspec.json.decode(Source(path).text(), type=FolderRecord)
    except msgspec.DecodeError:
        return None


def _recorded_json(source: Source) -> bytes:
    if source.start.startswith(COCO_START):
        content = source.content()
        return content[len(COCO_START) : max(content.find(COCO_END), 0)]
    if source.kind != "parquet":
        return b""
    import pyarrow as pa
    from pyarrow import parquet

    try:
        metadata = parquet.read_metadata(pa.BufferReader(memoryview(source.content()))).metadata
    except (pa.ArrowException, OSError, ValueError):  # its reader says what is wrong
        return b""
    return (metadata or {}).get(KEY.encode(), b"")
