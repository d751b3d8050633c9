"""Which classes and samples of another model's result correspond to those of a report."""

from collections.abc import Sequence

import numpy as np

from evalkit.analysis.metric_ref import MetricRef
from evalkit.analysis.samples import SampleKeys
from evalkit.errors import InputError
from evalkit.io.names import class_keys
from evalkit.report.data import TaskReport
from evalkit.report.statistics import ClassId


def baseline_rows(report: TaskReport, baseline: TaskReport) -> dict[ClassId, int]:
    """The baseline's row for each class id of the report. If both have names, they decide."""
    new = report.class_table
    old = baseline.class_table
    if not (new.are_named and old.are_named):
        return {class_id: row for row, class_id in enumerate(old.ids)}
    row_of_name = {name: row for row, name in enumerate(class_keys(old.names))}
    ids_and_names = zip(new.ids, class_keys(new.names), strict=True)
    return {class_id: row_of_name[name] for class_id, name in ids_and_names if name in row_of_name}


def baseline_refs(
    report: TaskReport, baseline: TaskReport, refs: Sequence[MetricRef]
) -> list[MetricRef | None]:
    """The same numbers in the baseline. An entry is None if the baseline lacks its class."""
    rows = baseline_rows(report, baseline)
    counterparts: list[MetricRef | None] = []
    for ref in refs:
        class_id = ref.class_id(report)
        if class_id is None:
            counterparts.append(MetricRef(ref.metric))
        elif class_id in rows:
            counterparts.append(MetricRef(ref.metric, rows[class_id]))
        else:
            counterparts.append(None)
    return counterparts


def baseline_order(new: SampleKeys, old: SampleKeys, path: str) -> np.ndarray | None:
    """For each new sample, the baseline's sample with its id. None if the order is the same."""
    assert new.identity is not None
    assert old.identity is not None
    if list(new.identity) == list(old.identity):
        return None
    position = {key: n for n, key in enumerate(old.identity)}
    if len(position) < len(old.identity):
        problem = "its rows are in another order and some share an id, so they cannot be paired."
        raise InputError(problem, file=path, fix="Give each example an id of its own.")
    return np.array([position[key] for key in new.identity])
