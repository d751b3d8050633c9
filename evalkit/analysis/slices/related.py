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

# The name of a column that identifies a unit, such as patient or video_id.
UNIT_NAME = re.compile(
    r"((patient|subject|participant|person|speaker|user|customer|animal|case|study|exam|visit"
    r"|series|scan|slide|specimen|video|clip|sequence|seq|scene|track|recording|session|episode"
    r"|document|doc|lot|wafer|group|cluster)s?_?(id|uid|no|number|name|key|code)?|.+_(id|uid))"
)
CAMEL_CASE_ID = re.compile(r"[a-z]I[dD]$")  # such as donorId
# The name of a column that is about the labels or the experiment.
OTHER_ROLE = re.compile(r"class|categor|label|target|pred|truth|model|run|fold|split")
IDENTIFIER = re.compile(r"[^\W\d_]+[\W_]?\d+")  # such as P017 or vid_3
NUMBER = re.compile(r"[-+.\d]+")
LEAST_IDENTIFIERS = 5  # a column with fewer identifiers names conditions, such as cam1 and cam2
LEAST_NAMES = 20  # a column with this many different texts names individuals


def related_samples_warnings(
    sources: Iterable[Source], samples: int, classes: Iterable[str], noun: str
) -> list[ReportWarning]:
    """A warning about the first column of these tables that seems to group related samples."""
    class_names = set(classes)
    for source in sources:
        table = table_of(source)
        if table is None or not table.names:
            continue
        sample_count = _samples_in(table, samples)
        for name, column in zip(table.names, table.columns, strict=True):
            if OTHER_ROLE.search(column_key(name)) or column.is_nested or column.has_fractions():
                continue
            distinct, _ = column.distinct()
            values = [str(value) for value in distinct if value not in (None, "")]
            if 1 < len(values) < sample_count and _names_units(name, values, class_names):
                message = (
                    f"The column {name} of {table.path} has {len(values):,} values for "
                    f"{sample_count:,} {noun}s. Intervals and tests are too confident if {noun}s "
                    f"that share a value are related. Pass --groups {shlex.quote(name)}, or "
                    "--groups none if they are independent."
                )
                return [make_warning("related_samples", message, affects=[RESAMPLING])]
    return []


def _samples_in(table: DataTable, samples: int) -> int:
    """How many samples a table is about. A table of boxes has several rows for each."""
    rows = len(table.columns[0])
    key_counts = []
    for name, column in zip(table.names or (), table.columns, strict=False):
        if column_key(name) in KEY_NAMES:
            distinct, _ = column.distinct()
            key_counts.append(len(distinct))
    if rows == samples or not key_counts:
        return min(rows, samples)
    return max(key_counts)


def _names_units(name: str, values: list[str], class_names: set[str]) -> bool:
    """Whether the column's name or its values identify things such as patients or videos."""
    if UNIT_NAME.fullmatch(column_key(name)) or CAMEL_CASE_ID.search(name):
        return True
    if class_names.issuperset(values):
        return False
    if all(map(IDENTIFIER.fullmatch, values)):
        return len(values) >= LEAST_IDENTIFIERS
    are_numbers = all(map(NUMBER.fullmatch, values))
    return not are_numbers and len(values) >= LEAST_NAMES
