"""The truth and any number of files of predictions, in any format, as scenes.

Nothing here imports NumPy until the workers are decoding.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from evalkit.core.errors import InputError
from evalkit.core.report import Notice
from evalkit.core.runtime import Runtime
from evalkit.core.sources import Source
from evalkit.readers.coco import CocoFile
from evalkit.readers.instance_formats import InstanceReading, Shape, format_of

if TYPE_CHECKING:
    from evalkit.core.instances import Scenes
    from evalkit.readers.listing import Listing
    from evalkit.readers.scenes import AsWritten


def read_scenes(
    truth: Source,
    predictions: Sequence[Source],
    reading: InstanceReading,
    runtime: Runtime,
    shape: Shape,
    meanwhile: Callable[[], object] = lambda: None,
) -> tuple["Scenes", "AsWritten", list[Notice]]:
    """`meanwhile` is called while the workers decode."""
    with ExitStack() as stack:
        files = _Files(stack, reading, runtime, shape)
        finish_only = files.begin_results(predictions[0]) if len(predictions) == 1 else None
        finish_truth = files.begin_truth(truth)
        from evalkit.readers.scenes import build_scenes

        meanwhile()
        objects = finish_truth()
        results = finish_only(objects) if finish_only else files.read_shards(predictions, objects)
    return build_scenes(objects, results, reading, runtime, shape)


class _Files:
    """COCO files are decoded in the background from when they are begun; others, when finished."""

    def __init__(
        self, stack: ExitStack, reading: InstanceReading, runtime: Runtime, shape: Shape
    ) -> None:
        self.stack, self.reading, self.runtime, self.shape = stack, reading, runtime, shape

    def _coco(self, source: Source, truth: bool) -> CocoFile:
        return self.stack.enter_context(
            CocoFile(source, self.runtime, truth=truth, shape=self.shape)
        )

    def begin_truth(self, source: Source) -> Callable[[], "Listing"]:
        format = self.reading.truth_format or format_of(source)
        if format != "yolo" and self.reading.split:
            raise InputError("--split is for YOLO truth.", fix="Leave it out.")
        if format == "coco":
            return self._coco(source, truth=True).finish
        from evalkit.readers.instance_sources import read_truth

        return lambda: read_truth(source, format, self.reading, self.shape)

    def begin_results(self, source: Source) -> Callable[["Listing"], "Listing"]:
        format = self.reading.pred_format or format_of(source)
        if format == "coco":
            file = self._coco(source, truth=False)
            return lambda truth: file.finish()
        from evalkit.readers.instance_sources import read_predictions

        return lambda truth: read_predictions(source, format, truth, self.shape)

    def read_shards(self, sources: Sequence[Source], truth: "Listing") -> "Listing":
        from evalkit.readers.instance_shards import join_listings

        return join_listings(
            self.runtime.share(lambda own: [self.begin_results(s)(truth) for s in own], sources)
        )
