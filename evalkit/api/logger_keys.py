"""Keys for a report's values that experiment loggers accept.

MLflow is the strictest. It takes few characters besides letters and digits, and at most 250 of
them. Its file store makes a path of each key, so `auroc` cannot stand beside `auroc/0`. Weights &
Biases and TensorBoard group their charts by the part before the slash.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable

from evalkit.api.report_parts import class_suffixes
from evalkit.report.data import ReportData
from evalkit.report.statistics import Value

MOST_BYTES = 80  # of one name in a key
HASH_DIGITS = 8


def values_by_safe_key(report: ReportData, per_class: bool) -> dict[str, Value]:
    """Return every value, under keys such as `map`, `ap_by_class/car` and `map_on_light/night`."""
    safe_metrics = safe_names(report.metrics)
    values = {safe_metrics[metric]: value for metric, value in report.metrics.items()}

    safe_columns = safe_names(part.column for part in report.slices)
    for column, safe_column in safe_columns.items():
        slices = [part for part in report.slices if part.column == column]
        safe_values = safe_names(part.value for part in slices)
        for part in slices:
            for metric, value in part.metrics.items():
                values[f"{_plain(metric)}_on_{safe_column}/{safe_values[part.value]}"] = value

    if per_class:
        names = {key: suffix[1:] for key, suffix in class_suffixes(report.classes).items()}
        safe_classes = safe_names(names.values())
        for row in report.classes:
            safe_class = safe_classes[names[row["id"]]]
            for metric, value in row.items():
                if metric not in ("id", "name"):
                    values[f"{_plain(metric)}_by_class/{safe_class}"] = value
    return values


def safe_names(names: Iterable[str]) -> dict[str, str]:
    """Give each name a distinct form that holds only letters, digits and underscores.

    Names that would become alike, such as `C+` and `C++`, each end in a hash of the whole name.
    Letter case does not tell names apart, since some disks ignore it.
    """
    plain = {name: _plain(name) for name in names}
    uses = Counter(text.casefold() for text in plain.values())
    safe = {}
    for name, text in plain.items():
        if uses[text.casefold()] > 1 or not text.strip("_"):
            digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()
            safe[name] = f"{text}_{digest[:HASH_DIGITS]}"
        else:
            safe[name] = text
    return safe


def _plain(name: str) -> str:
    text = re.sub(r"\W+", "_", name)
    return text.encode()[:MOST_BYTES].decode(errors="ignore")
