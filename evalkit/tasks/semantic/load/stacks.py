"""Label maps that are stacked in tensors."""

from msgspec.structs import replace

from evalkit.io.source import Source
from evalkit.maps.arrays import read_stack
from evalkit.maps.pairing import pair_by_position
from evalkit.maps.stored import MapKind, PixelMap, StoredMap
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.load.arrays import (
    PREDICTED_MAPS,
    TRUE_MAPS,
    map_of_batch,
    thin_volume_notes,
)
from evalkit.tasks.semantic.load.channels import TRUE_CHANNELS, StoredPair, channel_maps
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
        notes = list(decoding.notes)
        if not options.says_volumes:
            notes += thin_volume_notes(truth[0].values)
        return LabelMaps(
            images=[str(number) for number in range(len(truth))],
            load=lambda number: decoding.apply(truth[number], preds[number]),
            named=False,
            volumes=volumes,
            notes=notes,
            warnings=warnings,
            channels=decoding.channels,
        )


class ChannelTensorTruth:
    """As `TensorTruth`, for classes that overlap."""

    def __init__(self, source: Source, options: SemanticOptions) -> None:
        self.options = options
        kind = TRUE_MAPS if options.regions else TRUE_CHANNELS
        self.stored = read_stack(source, kind, options.label_key, options.says_volumes)

    def pair(self, predictions: list[Source]) -> LabelMaps:
        """One model's maps, from its shards."""
        options = self.options
        truth = self.stored
        volumes = options.says_volumes
        preds, warnings = pair_by_position(
            truth, predictions, PREDICTED_MAPS, options.pred_key, volumes
        )

        def read(number: int) -> StoredPair:
            return StoredPair(_as_stored(truth[number]), _as_stored(preds[number]), volumes)

        maps = channel_maps([str(number) for number in range(len(truth))], read, options)
        return replace(maps, named=False, warnings=warnings)


def _as_stored(stored: StoredMap) -> PixelMap:
    assert stored.values is not None
    return PixelMap(stored.values, stored.file, stored.record)


def _as_map(stored: StoredMap, kind: MapKind, volumes: bool) -> PixelMap:
    values = map_of_batch(stored.values, kind, stored.file, volumes, stored.record)
    return PixelMap(values, stored.file, stored.record)
