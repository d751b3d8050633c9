"""What is added to a report on request: errors, thresholds, calibration and pictures."""

from collections.abc import Iterable
from contextlib import suppress

from evalkit.analysis.plan import Plan
from evalkit.core.errors import InputError, listing
from evalkit.core.evidence import Evaluated, Evidence
from evalkit.core.explanations import Explainer, Picture
from evalkit.core.report import Notice, Report, Table

GALLERY = 12


def explain(evaluated: Evaluated, plan: Plan) -> Evaluated:
    """A page also gets what was not asked for, where the input allows it."""
    report, evidence = evaluated.report, evaluated.evidence
    if evaluated.explainer is None or evidence is None:
        return evaluated
    explainer = evaluated.explainer()
    if plan.errors or plan.page:
        errors = explainer.errors()
        _add(report, errors.tables, asked=plan.errors)
        if plan.images is not None:
            pictures = _pictures(plan.images, errors.worst, report, evidence, explainer)
            evaluated = evaluated._replace(pictures=pictures)
    if plan.calibration or plan.page:
        from evalkit.analysis.reliability import reliability_table

        with suppress(*() if plan.calibration else (InputError,)):
            _add(report, [reliability_table(explainer.confidences())], asked=plan.calibration)
    if plan.goals:
        from evalkit.analysis.operating_points import ThresholdTables

        ThresholdTables(report, explainer, plan.goals).add_to_report()
    if plan.goals or plan.calibration:
        report.warnings += explainer.score_notices()
    return evaluated


def _add(report: Report, tables: Iterable[Table], asked: bool) -> None:
    for table in tables:
        report.tables.append(table)
        if not asked:
            report.display.page_only.append(table.name)


def _pictures(
    folder: str, worst: list[int], report: Report, evidence: Evidence, explainer: Explainer
) -> tuple[Picture, ...]:
    from evalkit.readers.pictures import find_pictures, read_picture

    keys = evidence.keys()
    files, notices = find_pictures(folder, keys)
    pictures, missing = [], []
    for sample in worst[:GALLERY]:
        file, sketch = files[sample], explainer.sketch(sample)
        if file is None or (read := read_picture(file, sketch.size)) is None:
            missing.append(keys.name(sample))
            continue
        sketch = sketch if all(sketch.size) else sketch._replace(size=read[1])
        pictures.append(Picture(": ".join(evidence.describe(sample)), read[0], sketch))
    if missing:
        message = (
            f"{folder} has no readable picture for {listing(missing)}; the gallery lacks them."
        )
        notices.append(Notice("missing_pictures", message))
    report.warnings += notices
    return tuple(pictures)
