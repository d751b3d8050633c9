"""Samples that come twice, as those do with which DistributedSampler pads its shards."""

from collections.abc import Sequence

import numpy as np

from evalkit.errors import InputError, counted
from evalkit.warning_codes import ReportWarning, make_warning


def first_rows(ids: Sequence[object], labels: np.ndarray | None, source: str) -> np.ndarray:
    """For each row, the first with its id. One id with two labels is no repeat but a mix-up."""
    seen: dict[object, int] = {}
    first = np.array([seen.setdefault(key, row) for row, key in enumerate(ids)], np.int64)
    if labels is not None and len(first):
        differs = (labels != labels[first]).reshape(len(first), -1).any(axis=1)
        if differs.any():
            raise mixed_up(ids[int(differs.argmax())], source)
    return first


def mixed_up(key: object, source: str) -> InputError:
    return InputError(
        f"the id {key!r} comes twice, with different truth.",
        file=source,
        fix="Ids must name samples of the whole data set, not of one batch or shard.",
    )


def repeat_warning(count: int, noun: str, shards: int) -> ReportWarning:
    """A sampler pads with fewer repeats than there are shards."""
    message = f"{counted(count, noun)} came more than once, and only the first counts."
    if count >= shards:
        message += " That is more than padding: check that the parts are of one run, and differ."
    return make_warning("repeated_samples", message, suspect=count >= shards)
