"""The samples on which a model does worse than its baseline, and those on which it does better."""

import numpy as np

from evalkit.analysis.samples import SampleResults
from evalkit.report.statistics import Flip, Flips

MOST_FLIPS = 1000  # listed in each direction


def find_flips(new: SampleResults, old: SampleResults) -> Flips:
    """Count and list the samples whose number of mistakes changed. Both must be in one order."""
    added_mistakes = new.mistakes().astype(np.int64) - old.mistakes()
    return Flips(
        noun=new.noun,
        worse_count=int((added_mistakes > 0).sum()),
        better_count=int((added_mistakes < 0).sum()),
        worse=_largest(added_mistakes, new, old),
        better=_largest(-added_mistakes, new, old),
    )


def _largest(amounts: np.ndarray, new: SampleResults, old: SampleResults) -> list[Flip]:
    """The samples whose amount is above 0, the largest first."""
    count = min(int((amounts > 0).sum()), MOST_FLIPS)
    largest_first = np.argsort(-amounts, kind="stable")[:count]
    flips = []
    for sample in largest_first.tolist():
        name, new_outcome = new.describe(sample)
        _, old_outcome = old.describe(sample)
        flips.append(Flip(name, old_outcome, new_outcome))
    return flips
