"""All findings about a data set."""

from typing import NamedTuple

import numpy as np

from evalkit.compute.runtime import Runtime
from evalkit.dataset.copies.search import find_copies
from evalkit.dataset.copies.signatures import read_signatures
from evalkit.dataset.findings import faults, sample_size
from evalkit.dataset.findings.repeats import Repeats, find_repeats
from evalkit.dataset.options import DatasetOptions
from evalkit.dataset.pool import PooledSplits


class Findings(NamedTuple):
    """What the metrics, the tables and the pictures of the report are made from."""

    pool: PooledSplits
    options: DatasetOptions
    size: np.ndarray  # (images, 2) the height and width that the labels refer to
    shown_size: np.ndarray  # (images, 2) those of the pictures; 0 if one cannot be read
    repeats: Repeats
    pictures: faults.PictureFaults
    boxes: faults.BoxFaults
    label_counts: np.ndarray  # (splits, classes)
    independent_counts: np.ndarray  # (splits, classes) images or groups

    @property
    def has_pictures(self) -> bool:
        """Whether any picture was found."""
        return len(self.pictures.unchecked_splits) < len(self.pool.splits)

    @property
    def can_leak(self) -> bool:
        """Whether there are both training images and others."""
        return bool(self.pool.is_training.any() and not self.pool.is_training.all())

    @property
    def labelled_splits(self) -> list[int]:
        """The positions of the splits that have labels."""
        return [n for n in range(len(self.pool.splits)) if self.label_counts[n].any()]

    @property
    def scored_splits(self) -> list[int]:
        """Those of them that a model is scored on. If none is held out, that is all of them."""
        is_training = self.pool.is_training[self.pool.starts[:-1]]
        return [n for n in self.labelled_splits if not is_training[n]] or self.labelled_splits

    def missing_classes(self, split: int) -> np.ndarray:
        """The classes that another split has, and this one lacks."""
        return np.flatnonzero(self.label_counts.any(axis=0) & (self.label_counts[split] == 0))


def check_dataset(pool: PooledSplits, options: DatasetOptions, runtime: Runtime) -> Findings:
    """Decode every picture, and look for everything that can be wrong."""
    signatures = read_signatures(pool.paths, runtime)
    pairs = find_copies(pool.paths, signatures, pool.split, runtime)
    size = faults.labelled_sizes(pool, signatures)
    return Findings(
        pool=pool,
        options=options,
        size=size,
        shown_size=faults.shown_sizes(signatures),
        repeats=find_repeats(pool, pairs, size, options.group_column),
        pictures=faults.picture_faults(pool, signatures),
        boxes=faults.box_faults(pool, size),
        label_counts=sample_size.label_counts(pool),
        independent_counts=sample_size.independent_counts(pool),
    )
