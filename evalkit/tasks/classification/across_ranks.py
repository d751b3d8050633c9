"""What a classifier's ranks exchange, beside what `SpreadRows` exchanges itself.

Other modules work on the rows that their rank holds, and combine the results here. Every rank must
make the same calls in the same order.
"""

from collections.abc import Callable
from itertools import chain

import numpy as np

from evalkit.compute.ranks import Ranks
from evalkit.compute.spread_rows import Matrix, SpreadRows, is_spread


def holds_on_all_ranks(check: Callable[[SpreadRows], bool], scores: SpreadRows) -> bool:
    """Whether a check, which looks only at its own rank's rows, is true on every rank."""
    return all(scores.ranks.gather(check.__name__, check(scores)))


def summed_over_ranks(counts: np.ndarray, scores: SpreadRows) -> np.ndarray:
    """Add up whole numbers that each rank has counted in its rows of `scores`."""
    return scores.ranks.total("counts", counts)


def truth_of_all_ranks(parts: list[np.ndarray], ranks: Ranks) -> list[np.ndarray]:
    """Return every rank's parts of the truth, in the order of the ranks."""
    return list(chain(*ranks.gather("labels", parts)))


def preds_of_all_ranks(parts: list[Matrix], ranks: Ranks) -> list[Matrix]:
    """Return every rank's parts of the predictions, in the order of the ranks.

    The rows of a `SpreadRows` are not sent. The other ranks learn only its shape.
    """
    outlines = [part.outline() if is_spread(part) else part for part in parts]
    by_rank = ranks.gather("preds", outlines)
    by_rank[ranks.rank] = parts
    return [part.among(ranks) if is_spread(part) else part for part in chain(*by_rank)]
