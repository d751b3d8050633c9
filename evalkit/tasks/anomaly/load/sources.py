"""The ground truth and each model's anomaly maps."""

from collections.abc import Generator
from functools import partial

import numpy as np
from msgspec.structs import replace

from evalkit.io.source import Source
from evalkit.maps.arrays import read_stack
from evalkit.maps.pairing import pair_by_position
from evalkit.tasks.anomaly.data import ANY_DEFECT, AnomalyData, AnomalyImage
from evalkit.tasks.anomaly.load.folders import FolderTruth
from evalkit.tasks.anomaly.load.pixels import ANOMALY_MAPS, MASKS, read_map, read_mask
from evalkit.tasks.anomaly.options import AnomalyOptions
from evalkit.tasks.base import Inputs

ORDER_FIX = "Both need the same images in the same order. A good image has an empty mask."


def read_anomaly_data(
    inputs: Inputs, options: AnomalyOptions
) -> Generator[AnomalyData, None, None]:
    """The images of each model in turn."""
    assert inputs.truth is not None
    reader = FolderTruth if inputs.truth.kind == "folder" else _StackedTruth
    truth = reader(inputs.truth, options)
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
        scores = image.read_map()
        return np.negative(scores).view(scores.dtype)  # which may record a narrower type

    images = [replace(image, read_map=partial(read_negated, image)) for image in data.images]
    scores = None if data.scores is None else -data.scores
    return replace(data, images=images, scores=scores)


class _StackedTruth:
    """A ground truth that is a tensor of masks, a list of them, or a single image."""

    def __init__(self, source: Source, options: AnomalyOptions) -> None:
        self.options = options
        self.masks = read_stack(source, MASKS, options.label_key)

    def pair(self, predictions: list[Source]) -> AnomalyData:
        """One model's images, from its shards."""
        maps, warnings = pair_by_position(
            self.masks, predictions, ANOMALY_MAPS, self.options.pred_key, fix=ORDER_FIX
        )
        images = [
            AnomalyImage(
                name=str(number),
                kind=ANY_DEFECT,
                mask_file=mask.file,
                map_file=anomaly_map.file,
                record=anomaly_map.record,
                read_mask=partial(read_mask, mask),
                read_map=partial(read_map, anomaly_map),
            )
            for number, (mask, anomaly_map) in enumerate(zip(self.masks, maps, strict=True))
        ]
        return AnomalyData(images, named=False, warnings=warnings)
