"""What is added to a report on request: errors, calibration, thresholds and a gallery."""

from typing import TYPE_CHECKING

from msgspec import Struct

from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.result import TaskResult
from evalkit.errors import InputError
from evalkit.report.data import Sweep, Table
from evalkit.report.overlays import GalleryImage
from evalkit.warning_codes import ReportWarning

if TYPE_CHECKING:
    from evalkit.analysis.explainer import Explainer
    from evalkit.analysis.samples import SampleResults


class Explanation(Struct):
    """The parts that `explain` adds to a report."""

    tables: list[Table] = []
    page_only: list[str] = []  # the names of the tables that were not asked for
    warnings: list[ReportWarning] = []
    gallery: tuple[GalleryImage, ...] = ()
    sweep: Sweep | None = None

    def add(self, tables: list[Table], asked: bool) -> None:
        """Add tables. Those that were not asked for appear only on the HTML page."""
        self.tables += tables
        if not asked:
            self.page_only += [table.name for table in tables]


def explain(result: TaskResult, plan: AnalysisPlan) -> Explanation:
    """The explanations that the plan asks for.

    The HTML page also gets the errors, the calibration and the threshold slider unasked, where
    the input allows them. Each part's module is imported only if that part is needed.
    """
    explanation = Explanation()
    is_asked = plan.errors or plan.page or plan.calibration or plan.targets
    if not is_asked or result.explainer is None or result.samples is None:
        return explanation
    explainer = result.explainer()
    if plan.errors or plan.page:
        _add_errors(explanation, explainer, result.samples, plan)
    if plan.calibration or plan.page:
        _add_calibration(explanation, explainer, asked=plan.calibration)
    if plan.targets:
        from evalkit.analysis.thresholds.tables import ThresholdTables

        builder = ThresholdTables(result.report, explainer, plan.targets, result.groups)
        tables, warnings = builder.build()
        explanation.add(tables, asked=True)
        explanation.warnings += warnings
    if plan.page or plan.errors or plan.targets:
        from evalkit.analysis.thresholds.grid import make_sweep

        explanation.sweep = make_sweep(result.report, explainer)
    if plan.targets or plan.calibration:
        explanation.warnings += explainer.score_warnings()
    return explanation


def _add_errors(
    explanation: Explanation, explainer: "Explainer", samples: "SampleResults", plan: AnalysisPlan
) -> None:
    errors = explainer.errors()
    tables = {table.name: table for table in errors.tables}
    if plan.all_suspects:
        tables |= {table.name: table for table in errors.whole_tables()}
    explanation.add(list(tables.values()), asked=plan.errors)
    if errors.by_class:
        explanation.add([errors.by_class], asked=False)
    if errors.gallery and plan.page:
        explanation.gallery, warnings = errors.gallery(samples.keys(), plan.images)
        explanation.warnings += warnings
    elif plan.images is not None:
        from evalkit.analysis.gallery import make_gallery

        gallery, warnings = make_gallery(plan.images, errors, samples, explainer)
        explanation.gallery = gallery
        explanation.warnings += warnings


def _add_calibration(explanation: Explanation, explainer: "Explainer", asked: bool) -> None:
    from evalkit.analysis.thresholds.reliability import reliability_table

    try:
        table = reliability_table(explainer.confidences())
    except InputError:  # the input has no probabilities
        if asked:
            raise
        return
    explanation.add([table], asked)
