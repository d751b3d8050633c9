"""Columns that show that samples are related, as the scans of one patient are."""

import re
import shlex
from collections.abc import Iterable

from evalkit.analysis.slices.grouping import table_of
from evalkit.analysis.slices.keys import KEY_NAMES
from evalkit.io.keys import column_key
from evalkit.io.source import Source
from evalkit.io.tables.table import DataTable
from evalkit.warning_codes import RESAMPLING, ReportWarning, make_warning

UNIT_NAME = re.compile(
    r"((patient|subject|participant|person|speaker|user|customer|animal|case|study|exam|visit"
    r"|series|scan|slide|specimen|video|clip|sequence|seq|scene|track|recording|session|episode"
    r"|document|doc|lot|wafer|group|cluster)s?_?(id|uid|no|number|name|key|code)?|.+_(id|uid))"
)
OTHER_ROLE = re.compile(r"class|categor|label|target|pred|truth|model|run|fold|split")
IDENTIFIER = re.compile(r"[^\W\d_]+[\W_]?\d+")  # such as P017 or vid_3
LEAST_IDENTIFIERS = 5  # fewer values are conditions, such as cam1 and cam2
LEAST_NAMES = 20  # so many kinds of any text are individuals, and not conditions


def related_samples_warnings(
    sources: Iterable[Source], samples: int, classes: Iterable[str], noun: str
) -> list[ReportWarning]:
    """A warning for the first column of these tables that groups the samples."""
    class_names = set(classes)
    for source in sources:
        table = table_of(source)
        if table is None or not table.names:
            continue
        rows = _samples_in(table, samples)
        for name, column in zip(table.names, table.columns, strict=True):
            if OTHER_ROLE.search(column_key(name)) or column.is_nested or column.has_fractions():
                continue
            values = [str(value) for value in column.distinct()[0] if value not in (None, "")]
            if 1 < len(values) < rows and _names_units(name, values, class_names):
                message = (
                    f"The column {name} of {table.path} has {len(values):,} values for {rows:,} "
                    f"{noun}s. Intervals and tests are too confident if {noun}s that share a value "
                    f"are related. Pass --groups {shlex.quote(name)}, or --groups none if they are "
                    "independent."
                )
                return [make_warning("related_samples", message, affects=[RESAMPLING])]
    return []


def _samples_in(table: DataTable, samples: int) -> int:
    """How many samples a table is about. A table of boxes has several rows for each."""
    rows = len(table.columns[0])
    named = zip(table.names or (), table.columns, strict=False)
    keys = [len(column.distinct()[0]) for name, column in named if column_key(name) in KEY_NAMES]
    if rows == samples or not keys:
        return min(rows, samples)
    return max(keys)


def _names_units(name: str, values: list[str], class_names: set[str]) -> bool:
    """Whether the column's name or its values identify things such as patients or videos."""
    if UNIT_NAME.fullmatch(column_key(name)) or re.search(r"[a-z]I[dD]$", name):
        return True
    if class_names.issuperset(values):
        return False
    if all(map(IDENTIFIER.fullmatch, values)):
        return len(values) >= LEAST_IDENTIFIERS
    are_numbers = all(re.fullmatch(r"[-+.\d]+", value) for value in values)
    return not are_numbers and len(values) >= LEAST_NAMES
