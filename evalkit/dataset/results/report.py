"""The report of a data set: its first sentences, its notes and its warnings."""

from collections.abc import Iterator, Sequence
from typing import Any

from evalkit.analysis.metric import definitions, metric_names, metric_values
from evalkit.dataset.findings.check import Findings
from evalkit.dataset.findings.sample_size import examples_for
from evalkit.dataset.results import metrics
from evalkit.dataset.results.tables import dataset_tables
from evalkit.errors import counted, short_list
from evalkit.report.data import Display, MetricView, TaskReport
from evalkit.warning_codes import ReportWarning, make_warning, undercounted

TITLE = "Data set"
OF_PICTURES = ("leaked_images", "overlapping_images", "duplicate_images", "conflicting_images")


def dataset_report(findings: Findings, reading_warnings: Sequence[ReportWarning]) -> TaskReport:
    """Lay out the findings."""
    pool = findings.pool
    options = findings.options
    values = metric_values(metrics.OVERALL, findings)
    classes = _class_rows(findings)
    views = {"Images": metrics.IMAGES, "Labels": metrics.LABELS, "Boxes": metrics.BOXES}
    summary = []
    for title, view_metrics in views.items():
        checked = [name for name in metric_names(view_metrics) if values[name] is not None]
        if checked:
            summary.append(MetricView(title, checked))
    return TaskReport(
        task="data",
        settings={
            "splits": [split.name for split in pool.splits],
            "groups": options.group_column,
            "margin": options.margin,
            "expected_recall": options.expected_recall,
        },
        counts={"images": len(pool), "labels": len(pool.label), "splits": len(pool.splits)},
        metrics=values,
        classes=classes,
        warnings=[*reading_warnings, *_warnings(findings)],
        tables=dataset_tables(findings),
        definitions=definitions(metrics.OVERALL, metrics.class_metrics(pool.splits)),
        display=Display(
            title=TITLE,
            notes=list(_notes(findings)),
            summary=summary,
            class_views=[_class_view(findings)] if classes else [],
            weakest_by="margin" if classes else None,
            compared=["leaked_images", "duplicate_images", "unreadable_images", "images"],
            opening=_opening(findings),
        ),
        advice=_advice(findings),
    )


def _class_rows(findings: Findings) -> list[dict[str, Any]]:
    if not findings.labelled_splits:
        return []
    classes = findings.pool.classes
    class_metrics = metrics.class_metrics(findings.pool.splits)
    columns = {metric.name: metric.compute(findings).tolist() for metric in class_metrics}
    rows = []
    for n, (class_id, name) in enumerate(zip(classes.ids, classes.names, strict=True)):
        rows.append({"id": class_id, "name": name} | {key: columns[key][n] for key in columns})
    return rows


def _class_view(findings: Findings) -> MetricView:
    supports = metrics.support_metrics(findings.pool.splits)
    shown = [supports[split] for split in findings.labelled_splits]
    return MetricView("Labels by class", metric_names([*shown, *metrics.SAMPLE_SIZE]))


def _opening(findings: Findings) -> str:
    if not findings.can_leak:
        return "Leaks were not looked for: that takes a training split and another."
    held_out = counted(int((~findings.pool.is_training).sum()), "held-out image")
    leaks = len(findings.repeats.leaks)
    if leaks:
        return f"{leaks:,} of {held_out} also {'occurs' if leaks == 1 else 'occur'} in training."
    if findings.pictures.unchecked_splits:
        return "Leaks were not looked for: that takes the pictures."
    return f"No leak was found among {held_out}."


def _advice(findings: Findings) -> str:
    """The step that matters most."""
    if findings.repeats.leaks and findings.options.save_leaks:
        return "To score a model without the leaks, pass the saved list as --skip-images."
    if findings.repeats.leaks:
        return (
            "Leaks flatter every score. Split the data again, or list them with --save-leaks FILE "
            "and score with --skip-images FILE."
        )
    if findings.repeats.conflicts:
        return "Some copies of one picture have different labels, so one of them is wrong."
    return ""


def _notes(findings: Findings) -> Iterator[str]:
    pool = findings.pool
    formats = dict.fromkeys(split.read_as for split in pool.splits)
    splits = counted(len(pool.splits), "split")
    yield f"{counted(len(pool), 'image')} in {splits}, read as {' and '.join(formats)}"
    if findings.labelled_splits:
        options = findings.options
        unit = "image" if pool.groups is None else "group"
        needed = counted(examples_for(options.margin, options.expected_recall), unit)
        yield (
            f"Margin is half the 95% interval of a recall of {options.expected_recall:g}; for "
            f"{options.margin:g}, a class needs {needed}"
        )


def _warnings(findings: Findings) -> Iterator[ReportWarning]:
    pool = findings.pool
    pictures = findings.pictures
    if pictures.unchecked_splits:
        names = short_list([split.name for split in pictures.unchecked_splits])
        message = (
            f"The pictures of {names} were not found, so they were not checked for copies. Pass "
            "--images FOLDER."
        )
        affects = [*OF_PICTURES, "unreadable_images", "wrong_size_images"]
        yield make_warning("pictures_not_checked", message, affects=affects)
    if len(pictures.missing):
        names = short_list([pool.files[image] for image in pictures.missing], 3)
        message = (
            f"No picture was found for {counted(len(pictures.missing), 'image')} ({names}), so "
            "copies among them are unknown. Add them, or pass --images FOLDER."
        )
        yield make_warning("pictures_not_checked", message, affects=OF_PICTURES)
    if len(pictures.damaged):
        names = short_list([pool.files[image] for image in pictures.damaged], 3)
        message = (
            f"{counted(len(pictures.damaged), 'picture')} cannot be decoded ({names}), so copies "
            "among them are unknown. Repair or remove them."
        )
        yield make_warning("pictures_not_checked", message, affects=map(undercounted, OF_PICTURES))
    for split in findings.labelled_splits:
        missing = [pool.classes.names[n] for n in findings.missing_classes(split)]
        if missing:
            message = f"The split {pool.splits[split].name} has no {short_list(missing)}."
            yield make_warning("classes_missing_from_split", message)
