"""Whether a file is one that evalkit wrote, in this release or an earlier one.

Only those may be replaced. The patterns must go on matching the files of every release.
"""

import os
import re

import msgspec

from evalkit.errors import InputError

START_BYTES = 1 << 16
TITLE = (
    r"(Binary|Multi-class|Multi-label) classification|(Object|Anomaly) detection|Oriented boxes|"
    r"Keypoints|Instance (masks|boundaries)|Semantic label maps|Panoptic segmentation|Speed of "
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
        r"size,area,objects,map,|list(,example|,image|,case|\r?$)"
    ),
    # Earlier releases left no mark in their charts but the settings of matplotlib.
    ".png": r"(?s).{0,60}Software\0Matplotlib.{0,80}pHYs\0\0\x17\x12",
    ".svg": r"(?s)(?!.*<dc:date>).{0,1200}<dc:title>Matplotlib v",
}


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
    try:
        msgspec.json.decode(content, type=keys)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def refuse_foreign_file(path: str) -> None:
    """Raise `InputError` if writing to this path would destroy something that is not evalkit's."""
    if os.path.isfile(path) and os.path.getsize(path) and not is_written_by_evalkit(path):
        raise InputError(
            "it exists, and evalkit did not write it, so it is not replaced.",
            file=path,
            fix="Choose another name, or delete the file first. If a pattern such as *.json "
            "follows -o, its first match becomes the output.",
        )
