"""How often a threshold chosen on a sample misses its target on the population.

Scores are normal, so the true recall and precision of any threshold have closed forms.
"""

import numpy as np
from scipy.stats import norm

from evalkit.analysis.explainer import RankedScores
from evalkit.analysis.thresholds.sweep import ThresholdSweep

RECALL, PRECISION = 0.95, 0.8
SEPARATION, PREVALENCE = 2.0, 0.3
SHARED = 0.6  # of the variance of a score, with the other objects of its image


def recall_misses(positives: int, trials: int, together: int = 1) -> tuple[float, float]:
    """The share of trials that miss, with the plain threshold and with the confident one."""
    missed = np.zeros(2)
    for trial in range(trials):
        rng = np.random.default_rng(trial)
        image = np.arange(positives) // together
        score = rng.normal(0, SHARED**0.5, positives)[image]
        score += rng.normal(0, (1 - SHARED) ** 0.5, positives)
        order = np.argsort(-score)
        samples = (image[order], image) if together > 1 else None
        cuts = ThresholdSweep(
            RankedScores(None, score[order], np.ones(positives, bool), positives, samples=samples)
        )
        for n, cut in enumerate((cuts.for_recall(RECALL), cuts.surely_for_recall(RECALL))):
            missed[n] += norm.sf(cuts.threshold(cut)) < RECALL
    return tuple(missed / trials)


def precision_misses(examples: int, trials: int) -> tuple[float, float]:
    missed = np.zeros(2)
    for trial in range(trials):
        rng = np.random.default_rng(trial)
        hit = rng.random(examples) < PREVALENCE
        score = rng.normal(SEPARATION * hit)
        order = np.argsort(-score)
        cuts = ThresholdSweep(RankedScores(None, score[order], hit[order], int(hit.sum())))
        chosen = cuts.for_precision(PRECISION), cuts.surely_for_precision(PRECISION)
        for n, threshold in enumerate(map(cuts.threshold, chosen)):
            true = PREVALENCE * norm.sf(threshold - SEPARATION)
            missed[n] += true / (true + (1 - PREVALENCE) * norm.sf(threshold)) < PRECISION
    return tuple(missed / trials)


if __name__ == "__main__":
    print("\nthresholds: the share of 4,000 trials that miss the target; plain, confident")
    for title, (plain, confident) in {
        "recall 0.95, 100 positives": recall_misses(100, 4000),
        "recall 0.95, 1,000 positives": recall_misses(1000, 4000),
        "recall 0.95, 1,500, ten an image": recall_misses(1500, 4000, together=10),
        "precision 0.8, 3,000 examples": precision_misses(3000, 4000),
    }.items():
        print(f"  {title:34} {plain:6.1%} {confident:6.1%}")
