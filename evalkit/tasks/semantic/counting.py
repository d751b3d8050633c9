"""From each pair of label maps to its few (true value, predicted value, pixels) cells."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from evalkit.core.arrays import count_pairs, run_lengths
from evalkit.core.backend import Array, Backend
from evalkit.core.devices import usable_cores
from evalkit.core.errors import InputError
from evalkit.core.label_maps import LabelMap, LabelMaps
from evalkit.core.runtime import Runtime

MOST_THREADS = 16
LARGEST_LABEL = 1 << 30


def count_all(xp: Backend, maps: LabelMaps, resize: bool, runtime: Runtime) -> np.ndarray:
    """(cells, 4): image, true value, predicted value, pixels. Each thread holds one pair."""

    def count(image: int) -> np.ndarray:
        cells = count_pair(xp, *maps.load(image), resize)
        return np.column_stack([np.full(len(cells), image), cells])

    # Pillow and the array libraries release the GIL, so threads keep every core busy.
    with ThreadPoolExecutor(min(usable_cores(), MOST_THREADS)) as pool:
        parts = pool.map(count, range(len(maps.images)))
        return np.concatenate(list(runtime.track("Counting pixels", parts, len(maps.images))))


def count_pair(xp: Backend, truth: LabelMap, prediction: LabelMap, resize: bool) -> np.ndarray:
    values = prediction.values
    if values.shape[-2:] != truth.values.shape:
        values = _resized(prediction, truth, resize)
    predicted = xp.put(values)
    if values.ndim == 3:
        predicted = xp.argmax(predicted if values.dtype.kind == "f" else xp.ints(predicted), 0)
    true, predicted = xp.put(truth.values).reshape(-1), predicted.reshape(-1)

    # Label maps are long runs of one value: counting runs is ten times quicker than pixels.
    changes = true[1:] != true[:-1]
    changes |= predicted[1:] != predicted[:-1]
    starts = xp.concat([xp.zeros(1, "int64"), xp.nonzero(changes) + 1])
    pixels = run_lengths(xp, starts, len(true))
    true, predicted = _labels(xp, true[starts], truth), _labels(xp, predicted[starts], prediction)
    low = int(xp.minimum(true, predicted).min())
    span = int(xp.maximum(true, predicted).max()) - low + 1
    cells = count_pairs(xp, true - low, predicted - low, span, pixels)
    cells[:, :2] += low
    return cells


def _labels(xp: Backend, values: Array, source: LabelMap) -> Array:
    if (
        source.values.itemsize > 2
        and (largest := float(abs(xp.floats(values)).max())) >= LARGEST_LABEL
    ):
        problem = f"{largest:.0f} is too large to be a class index."
        raise InputError(
            problem, file=source.file, record=source.record, fix="Number the classes from 0."
        )
    return xp.ints(values)


def _resized(prediction: LabelMap, truth: LabelMap, allowed: bool) -> np.ndarray:
    values, size = prediction.values, truth.values.shape
    channels_last = values.ndim == 3 and values.shape[:2] == size
    if not allowed or channels_last:
        fix = "Pass --resize to scale predictions to the truth's size."
        raise InputError(
            f"its size is {values.shape[-1]} x {values.shape[-2]}, and that of {truth.file} is "
            f"{size[1]} x {size[0]}.",
            file=prediction.file,
            record=prediction.record,
            fix="Put the classes before height and width: permute(0, 3, 1, 2)."
            if channels_last
            else fix,
        )
    if values.ndim == 3:  # scores are interpolated before the argmax, as in training code
        import torch

        scores = torch.from_numpy(values.astype(np.float32))[None]
        return torch.nn.functional.interpolate(scores, size, mode="bilinear")[0].numpy()
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(values.shape, size, strict=True)
    )
    return values[rows][:, columns]
