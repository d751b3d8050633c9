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
    """The data of each model in turn."""
    assert inputs.truth is not None
    truth_format = find_format(inputs.truth, options.truth_format)
    truth_reader = truth_format(inputs.truth, options, runtime, None)
    if options.split and "split" not in truth_reader.uses:
        raise InputError(f"--split does not apply to {truth_reader.title}.", fix="Leave it out.")

    def open_preds(source: Source) -> Format:
        pred_format = find_format(source, options.pred_format, is_truth=False)
        return pred_format(source, options, runtime, truth_reader)

    begun: list[Format] = []  # the first model's reader, until it is used
    if _is_whole(inputs.models[0], runtime):
        begun.append(open_preds(inputs.models[0][0]))

    from evalkit.tasks.detection.load.across_ranks import check_same_truth
    from evalkit.tasks.detection.load.predictions import load_predictions
    from evalkit.tasks.detection.load.truth import load_truth

    geometry = load_class("geometry", options.matching.geometry.location)(options.matching)
    truth = load_truth(truth_reader, geometry)
    check_same_truth(truth, runtime.ranks)

    def read_source(source: Source) -> "RawAnnotations":
        reader = begun.pop() if begun else open_preds(source)
        return reader.load(truth.raw)

    def read_model(shards: list[Source]) -> "RawAnnotations":
        if _is_whole(shards, runtime):
            return read_source(shards[0])
        from evalkit.tasks.detection.load.shards import read_shards

        return read_shards(shards, read_source, options, runtime)

    for shards in inputs.models:
        yield load_predictions(truth, read_model(shards), geometry, options, runtime)


def _is_whole(shards: Sequence[Source], runtime: Runtime) -> bool:
    """Whether this process reads all of a model's predictions, from one source."""
    return len(shards) == 1 and runtime.ranks.size == 1
