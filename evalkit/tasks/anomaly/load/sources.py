"""The ground truth and each model's anomaly maps."""

from collections.abc import Generator
from functools import partial

import numpy as np
from msgspec.structs import replace

from evalkit.errors import InputError, counted, short_list
from evalkit.io import tensors
from evalkit.io.source import Source
from evalkit.tasks.anomaly.data import ANY_DEFECT, AnomalyData, AnomalyImage
from evalkit.tasks.anomaly.load import pixels
from evalkit.tasks.anomaly.load.folders import FolderTruth
from evalkit.tasks.anomaly.options import AnomalyOptions
from evalkit.tasks.base import Inputs
from evalkit.warning_codes import make_warning


def read_anomaly_data(
    inputs: Inputs, options: AnomalyOptions
) -> Generator[AnomalyData, None, None]:
    assert inputs.truth is not None
    is_folder = inputs.truth.kind == "folder"
    truth = (FolderTruth if is_folder else _StackedTruth)(inputs.truth, options)
    for predictions in inputs.models:
        data = truth.pair(predictions)
        if options.image_scores is not None:
            from evalkit.tasks.anomaly.load.image_scores import scores_file, with_image_scores

            is_only_model = len(inputs.models) == 1 and not inputs.names
            file = scores_file(options.image_scores, predictions, is_only_model)
            data = with_image_scores(file, data)
        yield _negated(data) if options.negate_scores else data


def _negated(data: AnomalyData) -> AnomalyData:
    def read_negated(image: AnomalyImage) -> np.ndarray:
        return -image.read_map()

    images = [image._replace(read_map=partial(read_negated, image)) for image in data.images]
    return replace(data, images=images, scores=None if data.scores is None else -data.scores)


class _StackedTruth:
    def __init__(self, source: Source, options: AnomalyOptions) -> None:
        self.path, self.options = str(source), options
        self.masks = _read_stack(source, options.label_key, is_mask=True)

    def pair(self, predictions: list[Source]) -> AnomalyData:
        where = short_list(predictions, 2)
        maps = [
            (values, str(source), f"image [{number}]")
            for source in predictions
            for number, values in enumerate(_read_stack(source, self.options.pred_key, False))
        ]
        if len(maps) != len(self.masks):
            raise InputError(
                f"{self.path} holds {counted(len(self.masks), 'mask')} and {where} "
                f"{counted(len(maps), 'map')}.",
                fix="Both need the same images in the same order. A good image has an empty mask.",
            )
        images = [
            AnomalyImage(
                str(n),
                ANY_DEFECT,
                self.path,
                file,
                partial(pixels.checked_mask, mask, self.path, f"image [{n}]"),
                partial(pixels.checked_map, values, file, record),
                record=record,
            )
            for n, (mask, (values, file, record)) in enumerate(zip(self.masks, maps, strict=True))
        ]
        message = f"The maps of {where} were paired with {self.path} in that order."
        warnings = [make_warning("joined_by_order", message, False)] if len(predictions) > 1 else []
        return AnomalyData(images, False, [], warnings)


def _read_stack(source: Source, key: str | None, is_mask: bool) -> list[np.ndarray]:
    """One array for each image. A list may hold images or batches of different sizes."""
    path, kind = str(source), source.kind
    if kind == "image":
        return [(pixels.read_mask if is_mask else pixels.read_map)(path)]
    if kind == "folder":
        problem = "this is a folder, and the ground truth is not."
        raise InputError(problem, file=path, fix="Give two folders, or two tensor files.")
    entry = pixels.stored_entry(source, key, is_mask)
    is_list = isinstance(entry, list | tuple) and all(hasattr(part, "ndim") for part in entry)
    images: list[np.ndarray] = []
    for part in entry if is_list else [entry]:
        batch = tensors.as_array(part, path)
        is_one = batch.ndim < 3 or (is_list and batch.ndim == 3 and batch.shape[2] == 1)
        images += [batch] if is_one else list(batch)
    return images
