"""Whether a baseline can be compared with a report, and how their samples and classes pair up."""

import numpy as np

from evalkit.analysis.samples import SampleKeys
from evalkit.errors import InputError, short_list, short_repr
from evalkit.io.names import case_folded, class_keys
from evalkit.report.data import TaskReport
from evalkit.report.fingerprint import BY_ID, BY_NAME
from evalkit.report.statistics import ClassId
from evalkit.warning_codes import TIMES_AGAINST_BASELINE, ReportWarning, make_warning

OTHER_TRUTH = "it was evaluated on different ground truth"
EVALUATE_AGAIN = (
    "Scores on different data cannot be compared. Evaluate the earlier model on this ground truth."
)


def check_comparable(report: TaskReport, baseline: TaskReport, path: str) -> list[ReportWarning]:
    if baseline.task != report.task:
        problem = f"it is a report of {baseline.task}, not of {report.task}."
        raise InputError(problem, file=path, fix="Give a baseline of the same command.")
    if settings := _differing_settings(report, baseline):
        fix = "Use the same options, or make the baseline again with these."
        if any(text.startswith("positive") for text in settings):
            fix = "Name the positive class with --positive, in the baseline's run too."
        raise InputError(
            f"it was made with different settings: {short_list(settings)}.", file=path, fix=fix
        )
    _check_truth(report, baseline, path)
    if hardware := differing(report.settings, baseline.settings, report.fingerprint.hardware):
        message = (
            f"{path} was timed on other hardware: {short_list(hardware)}. That alone can change "
            "the times. Time both on one machine."
        )
        return [make_warning("other_hardware", message, affects=[TIMES_AGAINST_BASELINE])]
    return []


def differing(ours: dict[str, object], theirs: dict[str, object], keys: list[str]) -> list[str]:
    return [
        f"{key} {short_repr(theirs.get(key))} there and {short_repr(ours.get(key))} here"
        for key in keys
        if theirs.get(key) != ours.get(key)
    ]


def _differing_settings(report: TaskReport, baseline: TaskReport) -> list[str]:
    ours, theirs = report.fingerprint, baseline.fingerprint
    named = sorted(ours.settings_by_name.keys() & theirs.settings_by_name.keys())
    plain = sorted({*ours.settings, *theirs.settings}.difference(named))
    return [
        *differing(report.settings, baseline.settings, plain),
        *differing(ours.settings_by_name, theirs.settings_by_name, named),
    ]


def _check_truth(report: TaskReport, baseline: TaskReport, path: str) -> None:
    view = report.fingerprint.matching_view(baseline.fingerprint)
    if view is not None and BY_NAME in view:
        return
    ours, theirs = report.fingerprint, baseline.fingerprint
    has_same_numbers = view is not None or ours.truth == theirs.truth
    if has_same_numbers and (renamed := _renamed_classes(report, baseline)):
        fix = (
            "If it is the same data, give its classes the same names in both runs. "
            f"{EVALUATE_AGAIN}"
        )
        raise InputError(f"{OTHER_TRUTH}: {short_list(renamed, 3)}.", file=path, fix=fix)
    if view is None:
        has_ids = BY_ID in ours.views and BY_ID in theirs.views
        detail = ": its ids, or their labels, are not the same" if has_ids else ""
        raise InputError(f"{OTHER_TRUTH}{detail}.", file=path, fix=EVALUATE_AGAIN)


def _renamed_classes(report: TaskReport, baseline: TaskReport) -> list[str]:
    if not (report.class_table.are_named and baseline.class_table.are_named):
        return []
    earlier = {row["id"]: row["name"] for row in baseline.classes}
    return [
        f"class {row['id']} is {short_repr(earlier[row['id']])} there and "
        f"{short_repr(row['name'])} here"
        for row in report.classes
        if row["support"]
        and case_folded(earlier.get(row["id"], row["name"])) != case_folded(row["name"])
    ]


def baseline_rows(report: TaskReport, baseline: TaskReport) -> dict[ClassId, int]:
    """For each class id of the report, its row in the baseline: by name, if both have names."""
    ours, theirs = report.class_table, baseline.class_table
    if not (ours.are_named and theirs.are_named):
        return {class_id: row for row, class_id in enumerate(theirs.ids)}
    row_of = {key: row for row, key in enumerate(class_keys(theirs.names))}
    named = zip(ours.ids, class_keys(ours.names), strict=True)
    return {class_id: row_of[key] for class_id, key in named if key in row_of}


def baseline_order(ours: SampleKeys, theirs: SampleKeys, path: str) -> np.ndarray | None:
    """For each of our samples, the baseline's with its id. None if they are in one order."""
    assert ours.identity is not None
    assert theirs.identity is not None
    if list(ours.identity) == list(theirs.identity):
        return None
    position = {key: n for n, key in enumerate(theirs.identity)}
    if len(position) < len(theirs.identity):
        problem = "its rows are in another order and some share an id, so they cannot be paired."
        raise InputError(problem, file=path, fix="Give each example an id of its own.")
    return np.array([position[key] for key in ours.identity])
