"""How often a leaderboard calls an equal model worse, and how often intervals cover with groups.

    python -m benchmarks.choice_simulation [TRIALS]

All models are seeded and synthetic.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr

import evalkit
from evalkit.compute.threads import thread_count

MODELS, EXAMPLES, CLASSES, RESAMPLES = 10, 1000, 5, 200
GROUP_SIZE, CORRELATION, SEPARATION = 20, 0.8, 1.0
IMAGES, OBJECTS = 100, 3


def any_worse(report: evalkit.Report) -> bool:
    return any(entry["standing"] == "worse" for entry in report.models)


def equal_classifiers(metric: str, seed: int) -> dict[str, bool]:
    """They err independently, which is the hardest case for a paired test."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, CLASSES, EXAMPLES)

    def model(accuracy: float) -> np.ndarray:
        wrong = rng.random(EXAMPLES) >= accuracy
        return (labels + wrong * rng.integers(1, CLASSES, EXAMPLES)) % CLASSES

    rank = partial(
        evalkit.classify, labels=labels, models=True, rank_by=metric, resamples=RESAMPLES
    )
    equal = [model(0.85) for _ in range(MODELS)]
    last = rank([*equal[1:], model(0.78)]).models
    return {
        "any is called worse": any_worse(rank(equal)),
        "one at 0.78 is called worse": any(
            e["name"] == f"model {MODELS}" and e["standing"] == "worse" for e in last
        ),
    }


def scenes(rng: np.random.Generator, images: int) -> list[dict[str, Any]]:
    corners = rng.uniform(0, 900, (images, OBJECTS, 2))
    boxes, labels = np.concatenate([corners, corners + 60], axis=2), np.arange(OBJECTS)
    return [{"boxes": own, "labels": labels} for own in boxes]


def detections(
    rng: np.random.Generator, truth: list[dict[str, Any]], skill: np.ndarray
) -> list[Any]:
    """`skill` is normal, with one value for each image."""
    return [
        {
            "boxes": image["boxes"] + rng.normal(0, 4 * np.exp(-0.5 * own), (OBJECTS, 4)),
            "labels": image["labels"],
            "scores": rng.uniform(0.3, 1, OBJECTS),
        }
        for image, own in zip(truth, skill, strict=True)
    ]


def equal_detectors(seed: int) -> dict[str, bool]:
    rng = np.random.default_rng(seed)
    truth = scenes(rng, IMAGES)
    models = [detections(rng, truth, rng.normal(size=IMAGES)) for _ in range(MODELS)]
    return {
        "any is called worse": any_worse(evalkit.detect(truth, models, models=True, resamples=100))
    }


def correlated(rng: np.random.Generator, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal values, and the group of each."""
    group = np.arange(groups).repeat(GROUP_SIZE)
    shared, own = rng.normal(size=groups)[group], rng.normal(size=len(group))
    return np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * own, group


def coverage(
    evaluate: Callable[..., evalkit.Report], group: np.ndarray, due: dict[str, float]
) -> dict[str, bool]:
    gates, outcome = [f"{name}.lower > 0" for name in due], {}
    for title, options in (
        ("with", {"groups": "group", "slices": {"group": group}}),
        ("without", {}),
    ):
        report = evaluate(gates=gates, resamples=RESAMPLES, **options).to_dict()
        for (name, value), interval in zip(due.items(), report["intervals"], strict=True):
            outcome[f"{name} is covered {title} --groups"] = (
                interval["lower"] <= value <= interval["upper"]
            )
    return outcome


def grouped_examples(groups: int, seed: int) -> dict[str, bool]:
    """A group has one label, as a patient has. The true rates have closed forms."""
    rng = np.random.default_rng(seed)
    noise, group = correlated(rng, groups)
    labels = rng.permutation(np.arange(groups) % 2)[group]
    logits = noise + SEPARATION * (2 * labels - 1)
    rate, auroc = float(ndtr(SEPARATION)), float(ndtr(np.sqrt(2) * SEPARATION))
    due = {"accuracy": rate, "recall": rate, "macro_f1": rate, "auroc": auroc}
    return coverage(partial(evalkit.classify, logits, labels, scores="logits"), group, due)


def video(groups: int, seed: int) -> tuple[Callable[..., evalkit.Report], np.ndarray]:
    rng = np.random.default_rng(seed)
    skill, group = correlated(rng, groups)
    truth = scenes(rng, len(group))
    return partial(evalkit.detect, truth, detections(rng, truth, skill)), group


def grouped_frames(groups: int, mean_ap: float, seed: int) -> dict[str, bool]:
    return coverage(*video(groups, seed), {"map": mean_ap})


def simulate(title: str, trial: Callable[[int], dict[str, bool]], trials: int) -> None:
    with ProcessPoolExecutor(thread_count()) as pool:
        outcomes = list(pool.map(trial, range(trials)))
    print(f"\n{title}: {trials} trials")
    for name in outcomes[0]:
        print(f"  {name:42} {np.mean([outcome[name] for outcome in outcomes]):6.1%}", flush=True)


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    for metric in ("accuracy", "macro_f1"):
        simulate(f"ten equal classifiers, by {metric}", partial(equal_classifiers, metric), trials)
    simulate("ten equal detectors, by map", equal_detectors, trials)
    for groups in (12, 30, 100):
        simulate(f"examples in {groups} groups", partial(grouped_examples, groups), trials)
    mean_ap = video(2000, 10**6)[0]().metrics["map"]
    simulate("frames of 30 videos", partial(grouped_frames, 30, mean_ap), trials)
