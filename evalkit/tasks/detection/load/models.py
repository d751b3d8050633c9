"""Reading the ground truth once, and then each model's predictions.

Nothing here imports NumPy until the formats have had the chance to begin in the background.
"""

from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.source import Source
from evalkit.tasks.base import Inputs
from evalkit.tasks.detection.catalog import load_class
from evalkit.tasks.detection.formats.base import Format, find_format
from evalkit.tasks.detection.settings.options import DetectionOptions

if TYPE_CHECKING:
    from evalkit.tasks.detection.data.raw import RawAnnotations
    from evalkit.tasks.detection.load.predictions import LoadedModel


def load_models(
    inputs: Inputs, options: DetectionOptions, runtime: Runtime
) -> Generator["LoadedModel", None, None]:
    def opened(source: Source, name: str | None, truth: Format | None) -> Format:
        return find_format(source, name)(source, options, runtime, truth)

    assert inputs.truth is not None
    truth_reader = opened(inputs.truth, options.truth_format, None)
    if options.split and "split" not in truth_reader.uses:
        raise InputError(f"--split does not apply to {truth_reader.title}.", fix="Leave it out.")
    first = inputs.models[0]
    begun = (
        [opened(first[0], options.pred_format, truth_reader)] if _is_whole(first, runtime) else []
    )

    from evalkit.tasks.detection.load.predictions import load_predictions
    from evalkit.tasks.detection.load.truth import load_truth

    geometry = load_class("geometry", options.matching.geometry.location)(options.matching)
    truth = load_truth(truth_reader, geometry)
    runtime.ranks.gather((len(truth.images), len(truth.classes), len(truth.objects)), None)

    def read_one(source: Source) -> "RawAnnotations":
        return opened(source, options.pred_format, truth_reader).load(truth.raw)

    def read(shards: list[Source]) -> "RawAnnotations":
        if _is_whole(shards, runtime):
            return begun.pop().load(truth.raw) if begun else read_one(shards[0])
        from evalkit.tasks.detection.load.shards import read_shards

        return read_shards(shards, read_one, options, runtime)

    for shards in inputs.models:
        yield load_predictions(truth, read(shards), geometry, options, runtime)


def _is_whole(shards: Sequence[Source], runtime: Runtime) -> bool:
    return len(shards) == 1 and runtime.ranks.size == 1
