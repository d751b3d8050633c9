"""The truth and any number of files of predictions, in any format, as scenes.

Nothing here imports NumPy until the native core has begun to scan the COCO files.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.sources import Source
from evalkit.tasks.detection.formats.base import InstanceReading, Shape, format_of
from evalkit.tasks.detection.formats.coco import CocoFile
from evalkit.warning_codes import ReportWarning

if TYPE_CHECKING:
    from evalkit.tasks.detection.data.instances import DetectionData
    from evalkit.tasks.detection.data.raw import RawAnnotations
    from evalkit.tasks.detection.load.assemble import OriginalDetections


class InstanceFiles:
    """COCO files are scanned in the background from now on. Others are read by `read`."""

    def __init__(
        self,
        truth: Source,
        predictions: Sequence[Source],
        reading: InstanceReading,
        runtime: Runtime,
        shape: Shape,
    ) -> None:
        self.truth, self.predictions = truth, predictions
        self.reading, self.runtime, self.shape = reading, runtime, shape
        self.truth_format = reading.truth_format or format_of(truth)
        if self.truth_format != "yolo" and reading.split:
            raise InputError("--split is for YOLO truth.", fix="Leave it out.")
        self._coco_truth = None
        if self.truth_format == "coco":
            self._coco_truth = CocoFile(truth, runtime, truth=True, shape=shape)
        self._only_results = self._open_results(predictions[0]) if len(predictions) == 1 else None

    def read(self) -> tuple["DetectionData", "OriginalDetections", list[ReportWarning]]:
        from evalkit.tasks.detection.load.assemble import assemble

        truth = self._read_truth()
        if self._only_results:
            results = self._read_results(self.predictions[0], self._only_results, truth)
        else:
            results = self._read_shards(truth)
        return assemble(truth, results, self.reading, self.runtime, self.shape)

    def _read_truth(self) -> "RawAnnotations":
        if self._coco_truth:
            return self._coco_truth.finish()
        from evalkit.tasks.detection.formats.others import read_truth

        return read_truth(self.truth, self.truth_format, self.reading, self.shape)

    def _open_results(self, source: Source) -> CocoFile | str:
        """The file if it is COCO, and otherwise its format."""
        format = self.reading.pred_format or format_of(source)
        if format != "coco":
            return format
        return CocoFile(source, self.runtime, truth=False, shape=self.shape, after=self._coco_truth)

    def _read_results(
        self, source: Source, opened: CocoFile | str, truth: "RawAnnotations"
    ) -> "RawAnnotations":
        if isinstance(opened, CocoFile):
            return opened.finish()
        from evalkit.tasks.detection.formats.others import read_predictions

        return read_predictions(source, opened, truth, self.shape)

    def _read_shards(self, truth: "RawAnnotations") -> "RawAnnotations":
        from evalkit.tasks.detection.load.shards import join_annotations

        def read(own: Sequence[Source]) -> list["RawAnnotations"]:
            return [self._read_results(shard, self._open_results(shard), truth) for shard in own]

        return join_annotations(self.runtime.share(read, self.predictions))
