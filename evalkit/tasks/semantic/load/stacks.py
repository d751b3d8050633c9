"""Label maps that are stacked in tensors."""

from evalkit.io.source import Source
from evalkit.maps.arrays import read_stack
from evalkit.maps.pairing import pair_by_position
from evalkit.maps.stored import MapKind, PixelMap, StoredMap
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.load.arrays import PREDICTED_MAPS, TRUE_MAPS, map_of_batch
from evalkit.tasks.semantic.load.scores import PredictedValues, decide
from evalkit.tasks.semantic.options import SemanticOptions


class TensorTruth:
    """A ground truth that is a tensor, or a list of them."""

    def __init__(self, source: Source, options: SemanticOptions) -> None:
        self.options = options
        self.stored = read_stack(source, TRUE_MAPS, options.label_key, options.says_volumes)
        self.maps = [_as_map(stored, TRUE_MAPS, options.says_volumes) for stored in self.stored]

    def pair(self, predictions: list[Source]) -> LabelMaps:
        """One model's maps, from its shards."""
        options = self.options
        truth = self.maps
        size = truth[0].values.shape
        volumes = len(size) == 3
        stored_preds, warnings = pair_by_position(
            self.stored, predictions, PREDICTED_MAPS, options.pred_key, volumes
        )
        preds = [_as_map(stored, PREDICTED_MAPS, volumes) for stored in stored_preds]
        all_preds = (prediction.values for prediction in preds)
        values = PredictedValues.of(preds[0].values, size, all_preds, options.scores)
        decoding = decide(values, options.threshold, options.scores)._replace(volumes=volumes)
        return LabelMaps(
            images=[str(number) for number in range(len(truth))],
            load=lambda number: decoding.apply(truth[number], preds[number]),
            named=False,
            volumes=volumes,
            notes=decoding.notes,
            warnings=warnings,
            channels=decoding.channels,
        )


def _as_map(stored: StoredMap, kind: MapKind, volumes: bool) -> PixelMap:
    values = map_of_batch(stored.values, kind, stored.file, volumes, stored.record)
    return PixelMap(values, stored.file, stored.record)
