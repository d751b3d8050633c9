"""A warning for tasks whose headline is a mean over classes."""

from evalkit.core.errors import counted, listing
from evalkit.core.report import Notice, Report

LEAST_HEADLINE = 0.2
FAILING_SHARE = 0.25  # of the headline


def hidden_classes(
    report: Report, headline: str, per_class: str, least_support: int
) -> list[Notice]:
    overall = report.metrics[headline]
    if overall is None or overall < LEAST_HEADLINE:
        return []
    label = {metric.name: metric.label for metric in report.definitions}
    supported = (row for row in report.classes if row["support"] >= least_support)
    failing = [row for row in supported if row[per_class] < overall * FAILING_SHARE]
    if not failing:
        return []
    parts = [
        f"{row['name']} ({label[per_class]} {row[per_class]:.3f}, {row['support']:,} "
        f"{label['support'].lower()})"
        for row in sorted(failing, key=lambda row: row[per_class])
    ]
    hides = f"{label[headline]} {overall:.3f} hides {counted(len(failing), 'failing class')}"
    return [Notice("hidden_class", f"{hides}: {listing(parts, 3)}.")]
