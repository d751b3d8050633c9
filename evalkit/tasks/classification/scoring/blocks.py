"""Working through a matrix of scores, a block of rows at a time."""

from collections.abc import Callable

import numpy as np

from evalkit.compute.arrays import even_blocks
from evalkit.compute.backend import Array, Backend
from evalkit.compute.runtime import Runtime
from evalkit.compute.spread_rows import SpreadRows


def by_row(
    xp: Backend, scores: SpreadRows, work: Callable[[slice], list[Array]], runtime: Runtime
) -> list[np.ndarray]:
    """Run `work` on blocks of this rank's rows, and return its arrays for all ranks' examples.

    Each array that `work` gives has a row for each row of its block.
    """
    blocks = even_blocks(len(scores.local), 2 * xp.block_size // scores.shape[1])
    by_block = xp.map(lambda block: list(map(xp.get, work(block))), blocks)
    by_array = zip(*runtime.track("Scoring", by_block, len(blocks)), strict=True)
    return scores.for_all_rows(*map(np.concatenate, by_array))


def suits_native_core(scores: np.ndarray) -> bool:
    """Whether the kernels can read the array as it lies in memory."""
    is_plain = scores.flags.c_contiguous and scores.flags.aligned
    return is_plain and scores.dtype in (np.float32, np.float64)
