"""The scans that volumes were labelled on, for the gallery."""

import re
from collections.abc import Sequence

import numpy as np

from evalkit.errors import InputError
from evalkit.io.files import files_under
from evalkit.io.names import stem
from evalkit.io.source import Source
from evalkit.maps.decoding import decode_map
from evalkit.maps.stored import ARRAYS, NIFTI, MapKind, StoredMap
from evalkit.tasks.semantic.load.arrays import classes_first

SCANS = MapKind("scans", is_truth=False, shape_fix="", entry_keys=("image", "data"))
SCAN_ENDINGS = (*NIFTI, ".tif", ".tiff", *ARRAYS)
FIRST_CHANNEL = re.compile(r"_0000(?=\.[a-z.]+$)")  # as nnU-Net names the files of one case


def scan_files(folder: str, cases: Sequence[str]) -> dict[str, str]:
    """The path of each scan, by the path to pair it by. Of a case's channels, the first serves."""
    paths = files_under(folder, SCAN_ENDINGS)
    case_stems = set(map(stem, cases))
    first_channels = {}
    for path in paths:
        without_channel, has_channel = FIRST_CHANNEL.subn("", path)
        if has_channel and stem(without_channel) in case_stems:
            first_channels[without_channel] = path
    return first_channels or {path: path for path in paths}


def read_scan(path: str, truth_file: str, size: tuple[int, ...]) -> np.ndarray | None:
    """The scan's first channel, turned like the truth. None if it is unreadable or does not fit."""
    try:
        values = _values(Source(path), truth_file)
    except InputError:
        return None
    if values.ndim == len(size) + 1:
        values = classes_first(values, size)[0]
    return values if values.shape == size else None


def _values(scan: Source, truth_file: str) -> np.ndarray:
    if not scan.path.lower().endswith(NIFTI):
        return decode_map(StoredMap.single(scan), SCANS).values

    from evalkit.tasks.semantic.load.alignment import aligned
    from evalkit.tasks.semantic.load.nifti import read_nifti

    return aligned(read_nifti(scan), read_nifti(Source(truth_file))).values.T
