"""Anomaly detection, as a task for folders and one for tensors."""

from collections.abc import Generator
from typing import TYPE_CHECKING

from evalkit.compute.runtime import Runtime
from evalkit.io.source import Source
from evalkit.options.declaration import CLASSES, COMPUTES, SAMPLES, SCORES
from evalkit.tasks.anomaly.options import IN_FOLDERS, IN_TENSORS, AnomalyOptions
from evalkit.tasks.base import Inputs, Outline, Task, Usage

if TYPE_CHECKING:
    from evalkit.analysis.result import TaskResult
    from evalkit.tasks.anomaly.data import AnomalyData

USAGE = Usage(
    summary="anomaly maps (AUROC and AUPRO)",
    truth="A category's folder in MVTec AD's layout, a folder of masks, or a tensor of them",
    predictions="A folder of anomaly maps, or a tensor of them",
    examples=[
        "anomaly mvtec/bottle maps/bottle/test --target-recall 0.95",
        "anomaly masks.pt maps.pt --resize --threshold 12.5",
    ],
    terms={"gate": "image_auroc[*] >= 0.95"},
)


class AnomalyTask(Task[AnomalyOptions, "AnomalyData"]):
    """Anomaly maps that are stored in one way: IN_FOLDERS or IN_TENSORS."""

    command = "anomaly"
    options = AnomalyOptions

    def __init__(self, name: str, storage: str, usage: Usage | None = None) -> None:
        self.name = name
        self.usage = usage
        self.traits = frozenset({COMPUTES, SAMPLES, CLASSES, SCORES, storage})

    def recognises(self, truth: Source) -> bool:
        return (truth.kind == "folder") == (IN_FOLDERS in self.traits)

    def picture_folder(self, truth: Source, options: AnomalyOptions) -> str | None:
        from evalkit.tasks.anomaly.load.folders import FolderTruth

        if truth.kind != "folder":
            return None
        folders = FolderTruth(truth, options)
        return folders.picture_folder if folders.picture_of_mask else None

    def read(
        self, inputs: Inputs, options: AnomalyOptions, runtime: Runtime
    ) -> Generator["AnomalyData", None, None]:
        from evalkit.tasks.anomaly.load.sources import read_anomaly_data

        return read_anomaly_data(inputs, options)

    def outline(self, data: "AnomalyData | None", options: AnomalyOptions) -> Outline:
        from evalkit.tasks.anomaly.metrics import kind_metrics, overall_metrics

        return Outline(overall_metrics(options), kind_metrics(options))

    def evaluate(
        self, data: "AnomalyData", options: AnomalyOptions, runtime: Runtime
    ) -> "TaskResult":
        from evalkit.tasks.anomaly.evaluate import evaluate

        return evaluate(runtime.xp, data, options, runtime)


TASKS = [
    AnomalyTask("anomaly maps in folders", IN_FOLDERS, USAGE),
    AnomalyTask("anomaly maps in tensors", IN_TENSORS),
]
