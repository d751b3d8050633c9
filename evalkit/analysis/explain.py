"""What is added to a report on request: errors, calibration, thresholds and a gallery."""

from contextlib import nullcontext, suppress

from msgspec import Struct

from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.result import TaskResult
from evalkit.errors import InputError
from evalkit.report.data import Sweep, Table
from evalkit.report.overlays import GalleryImage
from evalkit.warning_codes import ReportWarning


class Explanation(Struct):
    tables: list[Table] = []
    page_only: list[str] = []  # the names of the tables that were not asked for
    warnings: list[ReportWarning] = []
    gallery: tuple[GalleryImage, ...] = ()
    sweep: Sweep | None = None

    def add(self, tables: list[Table], asked: bool) -> None:
        self.tables += tables
        if not asked:
            self.page_only += [table.name for table in tables]


def explain(result: TaskResult, plan: AnalysisPlan) -> Explanation:
    """The HTML page also gets what was not asked for, where the input allows it."""
    found = Explanation()
    if result.explainer is None or result.samples is None:
        return found
    explainer = result.explainer()
    if plan.errors or plan.page:
        errors = explainer.errors()
        found.add(errors.tables, asked=plan.errors)
        found.add([errors.by_class] if errors.by_class else [], asked=False)
        if plan.images is not None:
            from evalkit.analysis.gallery import make_gallery

            found.gallery, warnings = make_gallery(
                plan.images, errors.worst, result.samples, explainer
            )
            found.warnings += warnings
    if plan.calibration or plan.page:
        from evalkit.analysis.thresholds.reliability import reliability_table

        with nullcontext() if plan.calibration else suppress(InputError):
            found.add([reliability_table(explainer.confidences())], asked=plan.calibration)
    if plan.targets:
        from evalkit.analysis.thresholds.tables import ThresholdTables

        tables, warnings = ThresholdTables(
            result.report, explainer, plan.targets, result.groups
        ).build()
        found.add(tables, asked=True)
        found.warnings += warnings
    if plan.page or plan.errors or plan.targets:
        from evalkit.analysis.thresholds.grid import make_sweep

        found.sweep = make_sweep(result.report, explainer)
    if plan.targets or plan.calibration:
        found.warnings += explainer.score_warnings()
    return found
