"""True and false positives at fixed, short thresholds, for the page's slider."""

import math
import re
import shlex
from collections import Counter

import numpy as np

from evalkit.analysis.explainer import Explainer, RankedScores
from evalkit.report.data import Sweep, TaskReport, ThresholdCounts
from evalkit.report.statistics import ClassId

PROBABILITIES = [0.001, 0.002, 0.005, *(n / 100 for n in range(1, 100)), 0.995, 0.998, 0.999]
LEAST_STEPS = 60


def class_prefixes(report: TaskReport) -> dict[ClassId, str]:
    """What to type before a threshold: the class's name if that is plain, else its id."""
    uses = Counter(row["name"] for row in report.classes)

    def is_plain(name: str) -> bool:
        return uses[name] == 1 and bool(re.fullmatch(r"\w([^=,]*[^\s=,])?", name))

    named = {r["id"]: f"{r['name'] if is_plain(r['name']) else r['id']}=" for r in report.classes}
    return {None: "", **named}


def threshold_option(flag: str, prefix: str) -> str:
    """As a shell takes it, with {} in place of the threshold."""
    return f"{flag} {'{}'.join(shlex.quote(f'{prefix}0').rsplit('0', 1))}"


def make_sweep(report: TaskReport, explainer: Explainer) -> Sweep | None:
    if (candidates := explainer.candidates()) is None:
        return None
    grid = PROBABILITIES if candidates.extent is None else _round_steps(*candidates.extent)
    thresholds = sorted({*grid, *([] if candidates.applied is None else [candidates.applied])})
    prefixes, flag, rows, own = class_prefixes(report), explainer.threshold_flag, [], []
    for scores in candidates.classes:
        own.append(_counts(scores, thresholds))
        rows.append((scores.class_id, scores.support, scores.good_images))
    counts = list(candidates.ranks.total("sweep", np.array(own)))
    if candidates.pooled:
        rows.insert(0, (None, sum(support for _, support, _ in rows), 0))
        counts.insert(0, np.sum(counts, axis=0))
    classes = [
        ThresholdCounts(
            class_id,
            threshold_option(flag, prefixes[class_id] if candidates.by_class else ""),
            support,
            both[0].tolist(),
            both[1].tolist(),
            good,
        )
        for (class_id, support, good), both in zip(rows, counts, strict=True)
        if support or both.any()
    ]
    return Sweep(thresholds, candidates.applied, classes)


def _counts(scores: RankedScores, thresholds: list[float]) -> np.ndarray:
    """(2, thresholds) true and false positives."""
    cutoffs = np.array(list(map(scores.cutoff, thresholds)))
    # Most scores reach no threshold. Unknown labels have the key -inf.
    reach = np.flatnonzero(scores.key >= max(cutoffs.min(), -np.finfo(float).max))
    key, hit = scores.key[reach].astype(float), scores.hit[reach]
    sides = np.sort(key[hit]), np.sort(key[~hit])
    return np.array([len(side) - side.searchsorted(cutoffs) for side in sides], np.int64)


def _round_steps(low: float, high: float) -> list[float]:
    """Short decimals at even steps, from below the lowest score to above the highest."""
    rough = high / LEAST_STEPS - low / LEAST_STEPS
    if rough < 1e-300:
        return [low]
    power = math.floor(math.log10(rough))
    digit = max(d for d in (1, 2, 5) if d == 1 or d * 10.0**power <= rough)
    first, last = (math.floor(end / (digit * 10.0**power)) for end in (low, high))
    steps = (float(f"{n * digit}e{power}") for n in range(first, last + 2))
    return list(filter(math.isfinite, steps))
