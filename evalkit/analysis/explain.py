"""What is added to a report on request: errors, thresholds, calibration and pictures."""

from collections.abc import Iterable
from contextlib import suppress

from evalkit.analysis.explainer import Explainer
from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.samples import SampleResults, TaskResult
from evalkit.errors import InputError, short_list
from evalkit.report.data import ReportData, Table
from evalkit.report.overlays import GalleryImage
from evalkit.warning_codes import make_warning

GALLERY = 12


def explain(result: TaskResult, plan: AnalysisPlan) -> TaskResult:
    """A page also gets what was not asked for, where the input allows it."""
    report, sample_results = result.report, result.sample_results
    if result.explainer is None or sample_results is None:
        return result
    explainer = result.explainer()
    if plan.errors or plan.page:
        errors = explainer.errors()
        _add(report, errors.tables, asked=plan.errors)
        if plan.images is not None:
            pictures = _pictures(plan.images, errors.worst, report, sample_results, explainer)
            result = result._replace(pictures=pictures)
    if plan.calibration or plan.page:
        from evalkit.analysis.thresholds.reliability import reliability_table

        with suppress(*() if plan.calibration else (InputError,)):
            _add(report, [reliability_table(explainer.confidences())], asked=plan.calibration)
    if plan.targets:
        from evalkit.analysis.thresholds.tables import ThresholdTables

        ThresholdTables(report, explainer, plan.targets).add_to_report()
    if plan.targets or plan.calibration:
        report.warnings += explainer.score_warnings()
    return result


def _add(report: ReportData, tables: Iterable[Table], asked: bool) -> None:
    for table in tables:
        report.tables.append(table)
        if not asked:
            report.display.page_only.append(table.name)


def _pictures(
    folder: str,
    worst: list[int],
    report: ReportData,
    sample_results: SampleResults,
    explainer: Explainer,
) -> tuple[GalleryImage, ...]:
    from evalkit.analysis.gallery import find_pictures, read_picture

    keys = sample_results.keys()
    files, warnings = find_pictures(folder, keys)
    pictures, missing = [], []
    for sample in worst[:GALLERY]:
        file, overlay = files[sample], explainer.overlay(sample)
        if file is None or (read := read_picture(file, overlay.size)) is None:
            missing.append(keys.name(sample))
            continue
        overlay = overlay if all(overlay.size) else overlay._replace(size=read[1])
        pictures.append(GalleryImage(": ".join(sample_results.describe(sample)), read[0], overlay))
    if missing:
        message = (
            f"{folder} has no readable picture for {short_list(missing)}; the gallery lacks them."
        )
        warnings.append(make_warning("missing_pictures", message))
    report.warnings += warnings
    return tuple(pictures)
