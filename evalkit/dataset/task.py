"""Checking a data set, as a task."""

from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.result import TaskResult
from evalkit.compute.runtime import Runtime
from evalkit.dataset.options import DatasetOptions
from evalkit.options.declaration import CLASSES
from evalkit.tasks.base import Inputs, Outline, Task, Usage
from evalkit.warning_codes import ReportWarning

if TYPE_CHECKING:
    from evalkit.dataset.pool import PooledSplits


class ReadDataset(NamedTuple):
    """The labels of a data set. Its pictures have been found, but not decoded."""

    pool: "PooledSplits"
    warnings: Sequence[ReportWarning]


class DatasetTask(Task[DatasetOptions, ReadDataset]):
    """The `data` command. Its inputs are ground truths, and it has no predictions."""

    command = "data"
    name = "data sets"
    options = DatasetOptions
    traits = frozenset({CLASSES})
    usage = Usage(
        summary="a data set: leaks from training, duplicates, faulty labels and rare classes",
        truth="A data.yaml, a folder of splits, or ground truths as train=FILE val=FILE",
        predictions="",
        examples=[
            "data data.yaml -o report.html",
            "data train=train.json val=val.json --images photos",
            "data dataset --save-leaks leaks.txt --gate 'leaked_images == 0'",
        ],
        terms={"gate": "leaked_images == 0", "baseline": "its saved report"},
        verb="Check",
    )

    def configure(self, options: DatasetOptions, plan: AnalysisPlan) -> DatasetOptions:
        for gate in plan.gates:
            if gate.needs_resampling:
                fix = "Gate the count itself, as in 'leaked_images == 0'."
                raise gate.error("a data set's counts have no intervals or tests.", fix)
        return replace(options, shows_pictures=plan.page)

    def reads_images(self, inputs: Inputs, options: DatasetOptions) -> bool:
        return True

    def read(
        self, inputs: Inputs, options: DatasetOptions, runtime: Runtime
    ) -> Generator[ReadDataset, None, None]:
        from evalkit.dataset.pool import PooledSplits
        from evalkit.dataset.read.columns import read_groups
        from evalkit.dataset.read.splits import read_splits
        from evalkit.dataset.results.exports import check_exports

        splits, warnings = read_splits(inputs.truths, inputs.names, options, runtime)
        groups = None
        if options.group_column:
            groups = read_groups(splits, options.group_column, options.slices)
        pool = PooledSplits(splits, groups)
        check_exports(pool, options)
        yield ReadDataset(pool, warnings)

    def outline(self, data: ReadDataset | None, options: DatasetOptions) -> Outline | None:
        from evalkit.dataset.results.metrics import OVERALL, class_metrics

        if data is None:  # the metrics of a class are named after the splits
            return None
        return Outline(OVERALL, class_metrics(data.pool.splits), data.pool.classes)

    def evaluate(self, data: ReadDataset, options: DatasetOptions, runtime: Runtime) -> TaskResult:
        from evalkit.dataset.findings.check import check_dataset
        from evalkit.dataset.results.exports import exported_files
        from evalkit.dataset.results.gallery import dataset_gallery
        from evalkit.dataset.results.report import dataset_report

        findings = check_dataset(data.pool, options, runtime)
        files, export_warnings = exported_files(findings)
        report = dataset_report(findings, [*data.warnings, *export_warnings])
        gallery = dataset_gallery(findings) if options.shows_pictures else ()
        return TaskResult(report, gallery=gallery, files=files)


TASKS = [DatasetTask()]
