"""Whether a file is one that evalkit wrote, in this release or an earlier one.

Only those may be replaced. The patterns must go on matching the files of every release.
"""

import os
import re
from contextlib import suppress

import msgspec

from evalkit.errors import InputError

START_BYTES = 1 << 16
TITLE = (
    r"(Binary|Multi-class|Multi-label) classification|(Object|Anomaly) detection|Oriented boxes|"
    r"Keypoints|Instance (masks|boundaries)|Semantic label maps|Panoptic segmentation|Speed of "
    r"|Data set|Agreement of "
)
VERDICT = r"[\d,]+ of [\d,]+ gates? (passed|failed)|No gate failed|Gates (passed|failed)"
PATTERNS = {  # by file ending, for the start of the file
    ".html": r"(?s)<!doctype html>.{0,600}<title>[^<]* · evalkit</title>",
    ".xml": r'<\?xml[^>]*>\s*<testsuites name="evalkit\b',
    ".md": (
        rf"## ({VERDICT}|The run was refused)\b[^\n]*\s+\*\*"
        rf"|## ({TITLE})[^\n]*\n\r?\n(\*\*[^\n]*\s+)?"
        r"([\d,]+ (example|image|volume)s?\b|Input |Means over |\s+[>|*])"
    ),
    ".csv": (
        r"id,name,support,\w+,|model,passed,standing,|run,(accuracy|map|miou|pq|\w+_auroc),|"
        r"case,class,(state|objects),|batch_size,fps,|"
        r"size,area,objects,map,|list(,split|,example|,image|,case|\r?$)"
    ),
    # Earlier releases left no mark in their charts but the settings of matplotlib.
    ".png": r"(?s).{0,60}Software\0Matplotlib.{0,80}pHYs\0\0\x17\x12",
    ".svg": r"(?s)(?!.*<dc:date>).{0,1200}<dc:title>Matplotlib v",
}
# How the files of `data` begin. They may have become inputs, so only their own kind replaces them.
LEAK_LIST_START = b"# evalkit found these leaks in "
COCO_START = b'{"info":{"description":"Converted by evalkit"}'


class _ReportKeys(msgspec.Struct):
    """Keys that every JSON report has, in any order or layout."""

    schema_version: int
    task: str
    metrics: msgspec.Raw
    definitions: msgspec.Raw


class _HistoryKeys(msgspec.Struct):
    """Keys that every JSON history has."""

    history_version: int
    runs: msgspec.Raw


def is_written_by_evalkit(path: str) -> bool:
    """Whether this existing file holds the kind of output that its ending stands for."""
    ending = os.path.splitext(path)[1].lower()
    try:
        with open(path, "rb") as file:
            if ending == ".json":
                content = file.read()
                return _has_keys(content, _ReportKeys) or _has_keys(content, _HistoryKeys)
            start = file.read(START_BYTES)
    except OSError:
        return False
    pattern = PATTERNS.get(ending, PATTERNS[".csv"])  # --errors-csv takes any name
    return bool(re.match(pattern, start.decode(errors="replace")))


def _has_keys(content: bytes, keys: type[msgspec.Struct]) -> bool:
    # A file name that is not valid Unicode is stored as a lone surrogate, which msgspec refuses.
    content = re.sub(rb"\\u[dD][89a-fA-F]", rb"\\u00", content)
    try:
        msgspec.json.decode(content, type=keys)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _is_same_export(path: str, new_content: bytes) -> bool:
    for start in (LEAK_LIST_START, COCO_START):
        if new_content.startswith(start):
            with suppress(OSError), open(path, "rb") as file:
                return file.read(len(start)) == start
    return False


def refuse_foreign_file(path: str, new_content: bytes = b"") -> None:
    """Raise `InputError` if writing to this path would destroy something that is not evalkit's."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return
    if not (_is_same_export(path, new_content) or is_written_by_evalkit(path)):
        raise InputError(
            "it exists, and evalkit did not write it, so it is not replaced.",
            file=path,
            fix="Choose another name, or delete the file first. If a pattern such as *.json "
            "follows -o, its first match becomes the output.",
        )
