"""The steps of `predict`, from the arguments to the saved predictions."""

import os
import sys
import zlib
from collections.abc import Generator, Sequence
from contextlib import chdir, closing
from itertools import zip_longest
from typing import Any, NamedTuple

import torch

from evalkit.compute.devices import is_out_of_memory
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, short_repr
from evalkit.inference import batches, saving
from evalkit.inference.batches import Stack
from evalkit.inference.options import PredictOptions
from evalkit.inference.outputs import OutputReader
from evalkit.inference.pictures import PictureFile, list_pictures
from evalkit.inference.predictions import ClassScores, Prediction
from evalkit.inference.processing import (
    ChosenProcessing,
    choose_processing,
    with_recorded_processing,
)
from evalkit.inference.saving import PredictionSet
from evalkit.inference.summary import RunSummary, summarise
from evalkit.io.source import Source, display_name
from evalkit.models.device import default_threads
from evalkit.models.importing import restoring_imports
from evalkit.models.model import Model
from evalkit.models.model_file import read_model
from evalkit.models.runnable import Runnable, make_runnable, pixels_of
from evalkit.models.user_code import users_code
from evalkit.report.provenance import Provenance
from evalkit.version import VERSION

MOST_WORKERS = 8


class _ReadyModel(NamedTuple):
    model: Model
    processing: ChosenProcessing
    runnable: Runnable


def predict_and_save(
    model_source: Source, images: Source, output: str, options: PredictOptions, runtime: Runtime
) -> RunSummary | None:
    """Run the model on the pictures. Each rank takes a share. The first saves, and sums up."""
    ranks = runtime.ranks
    is_first_rank = ranks.rank == 0
    if is_first_rank:
        saving.check_output(output)
    pictures = list_pictures(images, options)
    # A step with another name is refused, so this also checks that all ranks see the same pictures.
    ranks.gather(_checksum(pictures.files), None)
    share = pictures.files[ranks.rank :: ranks.size]

    predictions: dict[int, Prediction] = {}  # by position in the share
    with default_threads(), restoring_imports():
        ready = _ready_model(model_source, options, runtime)
        with closing(_predict(ready, share, options, runtime)) as results:
            for position, prediction in runtime.track("Predicting", results, len(share)):
                if not predictions:
                    saving.check_storage(output, prediction, pictures.files, images.path)
                predictions[position] = prediction

    in_order = _on_first_rank([predictions[n] for n in range(len(share))], runtime)
    if not is_first_rank:
        return None
    _refuse_mixed(in_order, pictures.files, ready.model)
    saved = PredictionSet(pictures.files, in_order, ready.processing.names, _record(ready, options))
    saving.save(output, saved)
    notes = [*(warning.message for warning in ready.runnable.warnings), *pictures.notes]
    return summarise(saved, pictures.listed_by, images.path, output, options.split, notes)


def _checksum(pictures: Sequence[PictureFile]) -> int:
    return zlib.crc32("\n".join(picture.name for picture in pictures).encode(errors="replace"))


def _ready_model(source: Source, options: PredictOptions, runtime: Runtime) -> _ReadyModel:
    with chdir(os.getcwd()):  # a model's file may change the folder, and paths are relative to it
        model = read_model(source, options.args, options.weights)
    if options.preprocess is None:
        model = with_recorded_processing(model)
    with chdir(os.getcwd()):
        processing = choose_processing(model, options)
    return _ReadyModel(model, processing, make_runnable(model, runtime, options.dtype))


def _predict(
    ready: _ReadyModel, pictures: Sequence[PictureFile], options: PredictOptions, runtime: Runtime
) -> Generator[tuple[int, Prediction], None, None]:
    """Yield each picture's position and prediction. Within a batch they may come in any order."""
    if not pictures:  # there are more ranks than pictures
        return
    processing = ready.processing
    example = batches.first_input(pictures[0], processing)
    batch_size = _batch_size(ready, options.batch_size, example)
    workers = options.workers
    if workers is None:
        workers = _usual_workers(runtime)
    reader = OutputReader(processing, pictures, ready.model.file)
    with closing(
        batches.load_batches(pictures, processing, batch_size, workers, example)
    ) as stacks:
        for stack in stacks:
            with torch.inference_mode():
                predictions = reader.predictions(_output(ready, stack), stack)
            yield from zip(stack.positions, predictions, strict=True)


def _batch_size(ready: _ReadyModel, given: int | None, example: torch.Tensor) -> int:
    fixed = ready.runnable.fixed_batch_size
    if fixed and given and given != fixed:
        problem = f"it was exported for batches of {fixed}, so --batch-size {given} cannot apply."
        raise InputError(problem, file=ready.model.file, fix="Leave it out.")
    return fixed or given or batches.usual_batch_size(example)


def _usual_workers(runtime: Runtime) -> int:
    """The ranks on one machine share its cores."""
    local_ranks = os.environ.get("LOCAL_WORLD_SIZE", "")
    sharing = int(local_ranks) if local_ranks.isdecimal() and runtime.ranks.size > 1 else 1
    return min(max(runtime.threads // max(sharing, 1), 1), MOST_WORKERS)


def _output(ready: _ReadyModel, stack: Stack) -> Any:
    model = ready.model
    shape = ",".join(map(str, pixels_of(stack.inputs).shape))
    fix = (
        f"Check that the preprocessing ({ready.processing.preprocess.origin}) gives what the model "
        "takes. If it takes one picture at a time, pass --batch-size 1."
    )
    try:
        with users_code(model.file, f"running {model.name} on a batch of shape {shape}", fix):
            return ready.runnable.call(stack.inputs)
    except InputError as error:
        if not (error.__cause__ and is_out_of_memory(error.__cause__)):
            raise
        problem = f"it runs out of memory on {ready.runnable.device}, at a batch of shape {shape}."
        raise InputError(problem, file=model.file, fix="Pass a smaller --batch-size.") from None


def _on_first_rank(share: list[Prediction], runtime: Runtime) -> list[Prediction]:
    """The predictions of all ranks in the order of the pictures. The other ranks get none."""
    ranks = runtime.ranks
    shares = ranks.deal("predictions", [share, *([] for _ in range(1, ranks.size))])
    in_turns = zip_longest(*shares)
    return [prediction for turn in in_turns for prediction in turn if prediction is not None]


def _refuse_mixed(
    predictions: Sequence[Prediction], pictures: Sequence[PictureFile], model: Model
) -> None:
    def form(prediction: Prediction) -> object:
        return prediction.values.shape if isinstance(prediction, ClassScores) else type(prediction)

    for prediction, picture in zip(predictions, pictures, strict=True):
        if form(prediction) != form(predictions[0]):
            problem = f"its outputs for {pictures[0].path} and {picture.path} differ in form."
            raise InputError(problem, file=model.file, fix="Resize all pictures to one size.")


def _record(ready: _ReadyModel, options: PredictOptions) -> Provenance:
    model, processing, runnable = ready
    libraries = ["torch", model.library]
    if model.kind == "onnx":
        libraries.append("onnxruntime")
    versions = {name: str(sys.modules[name].__version__) for name in libraries if name}
    return Provenance(
        model=model.name,
        weights=display_name(options.weights) if options.weights else None,
        arguments={key: _without_folders(value) for key, value in options.args.items()},
        preprocessing=processing.preprocess.origin,
        postprocessing=processing.postprocess.origin if processing.postprocess else None,
        names_from=processing.names_from,
        device=runnable.device.partition(":")[0],
        dtype=options.dtype,
        versions={"evalkit": VERSION, **versions},
    )


def _without_folders(argument: object) -> str:
    if isinstance(argument, str | os.PathLike) and os.path.exists(argument):
        return display_name(os.fspath(argument))
    return short_repr(argument)
