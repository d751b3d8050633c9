"""What a user types to apply a threshold."""

import re
import shlex
from collections import Counter

from evalkit.report.data import TaskReport
from evalkit.report.statistics import ClassId

PLACEHOLDER = "{}"
PLAIN_NAME = re.compile(r"\w([^=,]*[^\s=,])?")  # one that can be read back from CLASS=VALUE


def class_prefixes(report: TaskReport) -> dict[ClassId, str]:
    """The `CLASS=` to type before each class's threshold. It is empty for all classes together.

    A class goes by its name if that is plain and unique, and by its id otherwise.
    """
    uses = Counter(row["name"] for row in report.classes)
    prefixes: dict[ClassId, str] = {None: ""}
    for row in report.classes:
        name = row["name"]
        if uses[name] == 1 and PLAIN_NAME.fullmatch(name):
            prefixes[row["id"]] = f"{name}="
        else:
            prefixes[row["id"]] = f"{row['id']}="
    return prefixes


def threshold_option(flag: str, prefix: str, threshold: str = PLACEHOLDER) -> str:
    """The option that applies a threshold, quoted for a shell."""
    # Quote it with a digit in the threshold's place, since the placeholder would force quotes.
    before, _, after = shlex.quote(f"{prefix}0").rpartition("0")
    return f"{flag} {before}{threshold}{after}"
