"""Scaling predictions to the size of the ground truth."""

import numpy as np

from evalkit.compute.backend import Array


def resized_scores(scores: Array, size: tuple[int, ...]) -> Array:
    """(channels, ...) interpolated linearly between pixel centres, as training code does."""
    import torch

    on_host = isinstance(scores, np.ndarray)
    batch = torch.as_tensor(scores.astype(np.float32) if on_host else scores).float()[None]
    mode = "bilinear" if len(size) == 2 else "trilinear"
    resized = torch.nn.functional.interpolate(batch, size, mode=mode)[0]
    return resized.numpy() if on_host else resized


def resized_labels(labels: Array, size: tuple[int, ...]) -> Array:
    """Each pixel takes the label nearest to its centre."""
    for axis, (old, new) in enumerate(zip(tuple(labels.shape), size, strict=True)):
        labels = labels[(slice(None),) * axis + ((2 * np.arange(new) + 1) * old // (2 * new),)]
    return labels
