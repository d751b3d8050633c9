"""The few sentences with which every report starts, in the terminal, in Markdown and on the page.

What is particular to a task comes from the report: `display.opening` and `advice`.
"""

import re

from evalkit.errors import counted
from evalkit.render.tables.classes import weakest_classes
from evalkit.render.tables.conclusion import conclusion
from evalkit.render.tables.metrics import cell, printable
from evalkit.report.data import ReportData

WEAKEST_NAMED = 3
METRIC_FIELD = re.compile(r"\{(\w+)\}")  # in `display.opening`

# On 400 examples, a share's 95% interval reaches up to 0.05 to either side. An image usually
# holds several objects, and so tells more than an example.
ENOUGH_SAMPLES = {"examples": 400, "images": 200}
WIDEST_USEFUL_INTERVAL = 0.1
ENOUGH_SUPPORT = 10  # below it, one more mistake moves a class's recall by over 0.1
TOO_SMALL = "The data is too small to tell close models apart"


def lead_sentences(report: ReportData) -> list[str]:
    """The result, the weakest classes, the step that would gain most, and any lack of data.

    The gates' verdict stands above these.
    """
    sentences = [
        conclusion(report) or _headline(report),
        _weakest(report),
        report.advice,
        _too_little_data(report),
    ]
    return [printable(sentence) for sentence in sentences if sentence]


def _headline(report: ReportData) -> str:
    display = report.display
    declared = report.declared

    def value(name: str) -> str:
        return cell(report.metrics.get(name), declared[name])

    if display.opening:
        return METRIC_FIELD.sub(lambda field: value(field[1]), display.opening)
    if not display.has_headline:
        return ""
    label = declared[display.headline].label
    if report.metrics.get(display.headline) is None:
        return f"{label} is undefined on this data."
    return f"{label} is {value(display.headline)}."


def _weakest(report: ReportData) -> str:
    """Name the classes that do worst. One that does as well as the average is not weak."""
    if report.display.weakest_by is None:
        return ""
    metric = report.declared[report.display.weakest_by]
    rows = [row for row in weakest_classes(report) if row["support"]]
    rows = [row for row in rows if row[metric.name] is not None]
    if not rows:
        return ""
    average = sum(row[metric.name] for row in rows) / len(rows)
    best = rows[-1][metric.name]
    named = []
    for row in rows[:WEAKEST_NAMED]:
        value = row[metric.name]
        if value != best and metric.sign * value < metric.sign * average:
            named.append(f"{row['name']} ({cell(value, metric)})")
    if not named:
        return ""
    *others, last = named
    if not others:
        return f"The weakest class by {metric.label} is {last}."
    return f"The weakest classes by {metric.label} are {', '.join(others)} and {last}."


def _too_little_data(report: ReportData) -> str:
    if not report.fingerprint.truth or not report.display.weakest_by:
        return ""
    if report.runs or _has_paired_tests(report):  # they measure the noise, and say what it hides
        return ""

    width = _headline_interval_width(report)
    samples = report.counts.get(report.sample_noun, 0)
    if width is None and samples < ENOUGH_SAMPLES[report.sample_noun]:
        return f"{TOO_SMALL}; --intervals shows the noise."
    if width is not None and width > WIDEST_USEFUL_INTERVAL:
        return f"{TOO_SMALL}."

    rare = sum(0 < row["support"] < ENOUGH_SUPPORT for row in report.classes)
    if not rare:
        return ""
    return f"For {counted(rare, 'class')}, the data is too small to tell close models apart."


def _has_paired_tests(report: ReportData) -> bool:
    if report.comparison and report.comparison.paired:
        return True
    return any(entry.standing for entry in report.models)


def _headline_interval_width(report: ReportData) -> float | None:
    """The width of the headline's 95% interval, if one was computed and the metric is a share."""
    headline = report.display.headline
    for interval in report.intervals:
        if interval.metric != headline or interval.class_id is not None:
            continue
        is_share = report.declared[headline].unit == "fraction"
        if is_share and interval.lower is not None and interval.upper is not None:
            return interval.upper - interval.lower
    return None
