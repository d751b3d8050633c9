"""Signs that the predicted label maps were saved flipped or turned."""

import numpy as np

from evalkit.compute.backend import NumpyBackend
from evalkit.maps.counting import label_pair
from evalkit.maps.orientation import orientation_warnings, sample_of
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.readings.cells import CellValues, SideReading
from evalkit.warning_codes import ReportWarning

LOW_KAPPA = 0.6  # above it, no flip could gain enough
CERTAIN_KAPPA = 0.8  # no untrained model reaches it


def flip_doubts(
    maps: LabelMaps,
    truth: SideReading,
    preds: SideReading,
    pixels: np.ndarray,
    ignored: list[int],
    resize: bool,
) -> list[ReportWarning]:
    """A warning if another orientation fits far better. `pixels` are those of each cell."""
    if maps.counts:  # an accumulator has kept no pixels
        return []
    if _kappa(CellValues(truth.read_as, preds.read_as, pixels), ignored) >= LOW_KAPPA:
        return []

    def agreement(true: np.ndarray, predicted: np.ndarray) -> float:
        cells = CellValues(truth.translate(true), preds.translate(predicted), np.ones(len(true)))
        return _kappa(cells, ignored)

    images = sample_of(range(len(maps.images)))
    pairs = [label_pair(NumpyBackend(), *maps.load(image), resize) for image in images]
    if maps.layers:  # the layer of the largest class stands for all
        layer = np.bincount(truth.read_as.clip(0), pixels * (truth.read_as >= 0)).argmax()
        pairs = [(true[layer], predicted[layer]) for true, predicted in pairs]
    return orientation_warnings(pairs, agreement, certain=CERTAIN_KAPPA)


def _kappa(cells: CellValues, ignored: list[int]) -> float:
    """Cohen's kappa. It is 1 where both sides hold a single class, which no flip can improve."""
    kept = ~np.isin(cells.true, ignored)
    both_sides = np.append(cells.true[kept], cells.predicted[kept])
    values, position = np.unique(both_sides, return_inverse=True)
    true, predicted = position.reshape(2, -1)
    shares = cells.pixels[kept] / max(cells.pixels[kept].sum(), 1)
    chance = np.bincount(true, shares, len(values)) @ np.bincount(predicted, shares, len(values))
    if chance > 1 - 1e-12:
        return 1.0
    observed = shares[true == predicted].sum()
    return float((observed - chance) / (1 - chance))
