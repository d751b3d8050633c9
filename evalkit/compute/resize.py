"""Scaling predictions to the size of the ground truth."""

import numpy as np

from evalkit.compute.backend import Array


def resized_scores(scores: Array, size: tuple[int, ...]) -> Array:
    """Scale scores of shape (channels, ...) linearly between pixel centres, as training does."""
    import torch

    on_host = isinstance(scores, np.ndarray)
    if on_host:
        scores = scores.astype(np.float32)
    batch = torch.as_tensor(scores).float()[None]
    mode = "bilinear" if len(size) == 2 else "trilinear"
    resized = torch.nn.functional.interpolate(batch, size, mode=mode)[0]
    return resized.numpy() if on_host else resized


def resized_labels(labels: Array, size: tuple[int, ...]) -> Array:
    """Scale a label map. Each pixel takes the label nearest to its centre."""
    for axis, (old, new) in enumerate(zip(tuple(labels.shape), size, strict=True)):
        nearest = (2 * np.arange(new) + 1) * old // (2 * new)  # floor((i + 0.5) * old / new)
        earlier_axes = (slice(None),) * axis
        labels = labels[(*earlier_axes, nearest)]
    return labels
