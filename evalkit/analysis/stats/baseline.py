"""Whether a baseline can be compared with a report."""

from collections.abc import Mapping, Sequence

from evalkit.errors import InputError, short_list, short_repr
from evalkit.io.names import case_folded
from evalkit.report.data import TaskReport
from evalkit.report.fingerprint import BY_ID, BY_NAME
from evalkit.warning_codes import TIMES_AGAINST_BASELINE, ReportWarning, make_warning

OTHER_TRUTH = "it was evaluated on different ground truth"
USE_SAME_OPTIONS = "Use the same options, or make the baseline again with these."
EVALUATE_AGAIN = (
    "Scores on different data cannot be compared. Evaluate the earlier model on this ground truth."
)


def check_comparable(report: TaskReport, baseline: TaskReport, path: str) -> list[ReportWarning]:
    """Refuse a baseline of another task, other settings or other ground truth.

    Other hardware only gives a warning. `path` names the baseline in messages.
    """
    if baseline.task != report.task:
        problem = f"it is a report of {baseline.task}, not of {report.task}."
        raise InputError(problem, file=path, fix="Give a baseline of the same command.")
    _check_settings(report, baseline, path)
    _check_truth(report, baseline, path)
    hardware = differing(report.settings, baseline.settings, report.fingerprint.hardware)
    if not hardware:
        return []
    message = (
        f"{path} was timed on other hardware: {short_list(hardware)}. That alone can change "
        "the times. Time both on one machine."
    )
    return [make_warning("other_hardware", message, affects=[TIMES_AGAINST_BASELINE])]


def differing(
    here: Mapping[str, object], there: Mapping[str, object], keys: Sequence[str]
) -> list[str]:
    """A phrase for each of these settings that differs, as "beta 1.0 there and 2.0 here"."""
    return [
        f"{key} {short_repr(there.get(key))} there and {short_repr(here.get(key))} here"
        for key in keys
        if there.get(key) != here.get(key)
    ]


def changed_settings(report: TaskReport, baseline: TaskReport) -> list[str]:
    """The names of the settings, hardware included, that should be equal and are not."""
    here, there = _compared_settings(report, baseline)
    for key in report.fingerprint.hardware:
        here[key] = report.settings.get(key)
        there[key] = baseline.settings.get(key)
    return [key for key in here if here[key] != there[key]]


def has_same_truth(report: TaskReport, baseline: TaskReport) -> bool:
    """Whether both reports were evaluated on the same ground truth."""
    try:
        _check_truth(report, baseline, path="")
    except InputError:
        return False
    return True


def _compared_settings(
    report: TaskReport, baseline: TaskReport
) -> tuple[dict[str, object], dict[str, object]]:
    """The values of the settings that must be equal, in the report and in the baseline."""
    new = report.fingerprint
    old = baseline.fingerprint
    # A setting that holds class ids is compared by the classes' names, if both runs have them.
    by_name = sorted(new.settings_by_name.keys() & old.settings_by_name.keys())
    by_value = sorted({*new.settings, *old.settings}.difference(by_name))
    here = {key: report.settings.get(key) for key in by_value}
    here |= {key: new.settings_by_name[key] for key in by_name}
    there = {key: baseline.settings.get(key) for key in by_value}
    there |= {key: old.settings_by_name[key] for key in by_name}
    return here, there


def _check_settings(report: TaskReport, baseline: TaskReport, path: str) -> None:
    here, there = _compared_settings(report, baseline)
    fixes = report.fingerprint.fixes
    changed = [key for key in here if here[key] != there[key]]
    if not changed:
        return
    differences = differing(here, there, changed)
    fix = next((fixes[key] for key in changed if key in fixes), USE_SAME_OPTIONS)
    problem = f"it was made with different settings: {short_list(differences)}."
    raise InputError(problem, file=path, fix=fix)


def _check_truth(report: TaskReport, baseline: TaskReport, path: str) -> None:
    new = report.fingerprint
    old = baseline.fingerprint
    view = new.matching_view(old)
    if view is not None and BY_NAME in view:
        return
    has_same_numbers = view is not None or new.truth == old.truth
    if has_same_numbers and (renamed := _renamed_classes(report, baseline)):
        fix = (
            "If it is the same data, give its classes the same names in both runs. "
            f"{EVALUATE_AGAIN}"
        )
        raise InputError(f"{OTHER_TRUTH}: {short_list(renamed, 3)}.", file=path, fix=fix)
    if view is None:
        problem = OTHER_TRUTH
        if BY_ID in new.views and BY_ID in old.views:
            problem += ": its ids, or their labels, are not the same"
        raise InputError(f"{problem}.", file=path, fix=EVALUATE_AGAIN)


def _renamed_classes(report: TaskReport, baseline: TaskReport) -> list[str]:
    """A phrase for each class with ground truth whose id has another name in the baseline."""
    if not (report.class_table.are_named and baseline.class_table.are_named):
        return []
    old_names = {row["id"]: row["name"] for row in baseline.classes}
    phrases = []
    for row in report.classes:
        name = row["name"]
        old_name = old_names.get(row["id"], name)
        if row["support"] and case_folded(old_name) != case_folded(name):
            phrases.append(
                f"class {row['id']} is {short_repr(old_name)} there and {short_repr(name)} here"
            )
    return phrases
