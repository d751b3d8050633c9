"""How often gates and intervals are right, on seeded synthetic models whose quality is known.

    python -m benchmarks.gate_simulation [TRIALS]

The models of a pair err independently, which is the hardest case for a paired test.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from evalkit.analysis.assessment import assess
from evalkit.analysis.gates.grammar import parse
from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.result import TaskResult
from evalkit.compute.backend import NumpyBackend
from evalkit.compute.runtime import Runtime
from evalkit.compute.threads import thread_count
from evalkit.io.classes.table import Classes
from evalkit.report.data import Statistics
from evalkit.report.statistics import Verdict
from evalkit.tasks.classification.data import interpret
from evalkit.tasks.classification.evaluate import evaluate as score_examples
from evalkit.tasks.classification.load.values import AlignedExamples
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.detection.data.instances import DetectionData, Images, Instances
from evalkit.tasks.detection.evaluate import evaluate as score_scenes
from evalkit.tasks.detection.geometry.boxes import Boxes
from evalkit.tasks.detection.load.predictions import LoadedModel
from evalkit.tasks.detection.options import MatchingOptions

CLASSES, PER_CLASS, RESAMPLES = 10, 200, 200
GOOD = np.full(CLASSES, 0.9)
ONE_WORSE = np.where(np.arange(CLASSES) == 3, 0.75, GOOD)
Models = Callable[[np.ndarray], TaskResult]  # on one truth: from each class's recall to a model


def classifiers(rng: np.random.Generator, scale: int = 1) -> Models:
    labels = np.repeat(np.arange(CLASSES), PER_CLASS * scale)

    def model(recall: np.ndarray) -> TaskResult:
        wrong = rng.random(len(labels)) >= recall[labels]
        guesses = (labels + wrong * rng.integers(1, CLASSES, len(labels))) % CLASSES
        problem = interpret(AlignedExamples(guesses, labels), ClassifyOptions())
        return score_examples(NumpyBackend(), problem, ClassifyOptions(), Runtime())

    return model


def detectors(rng: np.random.Generator, scale: int = 1) -> Models:
    """Four objects to an image on average. Some images are hard, so their misses come together."""
    label = np.repeat(np.arange(CLASSES), PER_CLASS * scale)
    count, images = len(label), len(label) // 4
    image, difficulty = rng.integers(0, images, count), rng.choice([0.25, 1.75], images)

    def boxes(number: int) -> np.ndarray:
        return np.hstack([rng.uniform(0, 900, (number, 2)), rng.uniform(20, 120, (number, 2))])

    box = boxes(count)
    objects = Instances(image, label, box, box[:, 2] * box[:, 3], crowd=np.zeros(count, bool))
    table = Images(list(range(images)), [None] * images, np.zeros((images, 2), int))
    classes = Classes(list(range(CLASSES)), list(map(str, range(CLASSES))))

    def model(recall: np.ndarray) -> TaskResult:
        found, false = rng.random(count) >= (1 - recall[label]) * difficulty[image], count // 3
        placed = box + rng.normal(0, 0.04, box.shape) * box[:, [2, 3, 2, 3]]
        guessed = np.vstack([placed[found], boxes(false)])
        detections = Instances(
            np.append(image[found], rng.integers(0, images, false)),
            np.append(label[found], rng.integers(0, CLASSES, false)),
            guessed,
            guessed[:, 2] * guessed[:, 3],
            np.append(rng.uniform(0.3, 1, found.sum()), rng.uniform(0, 0.7, false)),
        )
        scenes = DetectionData(table, classes, objects, detections)
        return score_scenes(
            NumpyBackend(), LoadedModel(scenes, Boxes(MatchingOptions()), []), Runtime()
        )

    return model


def judged(
    gates: list[str], new: TaskResult, old: TaskResult | None = None
) -> tuple[Statistics, list[Verdict]]:
    plan = AnalysisPlan(
        gates=tuple(map(parse, gates)), baseline="old" if old else None, resamples=RESAMPLES
    )
    return assess(plan, Runtime(), new, old)[:2]


def trial(
    make: Callable[..., Models], mean: str, truth: dict[str, float], typical: float, seed: int
) -> dict[str, bool]:
    model = make(np.random.default_rng(seed))
    old, equal, worse = model(GOOD), model(GOOD), model(ONE_WORSE)
    gates = ["recall[*] not worse", f"{mean} not worse"]
    outcome = {
        "equal models fail": any(v.blocks for v in judged(gates, equal, old)[1]),
        "a drop to 0.75 is caught": judged(gates[:1], worse, old)[1][0].blocks,
    }
    intervals = judged([f"{name}.lower >= 0" for name in truth], old)[0].intervals
    for (name, value), interval in zip(truth.items(), intervals, strict=True):
        outcome[f"interval covers {name}"] = interval.lower <= value <= interval.upper
    outcome[f"interval covers {mean}, this size"] = (
        intervals[0].lower <= typical <= intervals[0].upper
    )
    return outcome


def simulate(
    title: str, make: Callable[..., Models], overall: list[str], per_class: list[str], trials: int
) -> None:
    large = make(np.random.default_rng(10**6), scale=500)(GOOD).report
    truth = {name: large.metrics[name] for name in overall}
    truth |= {f"{name}[0]": np.mean([row[name] for row in large.classes]) for name in per_class}
    # Interpolated AP depends on the amount of data, so there are two values that one could mean.
    others = (make(np.random.default_rng([1, n]))(GOOD).report for n in range(300))
    typical = float(np.mean([report.metrics[overall[0]] for report in others]))
    work = partial(trial, make, overall[0], truth, typical)
    with ProcessPoolExecutor(thread_count()) as pool:
        outcomes = list(pool.map(work, range(trials)))
    print(f"\n{title}: {trials} trials, {RESAMPLES} resamples")
    print(
        f"  {overall[0]}: {truth[overall[0]]:.4f} on 500 times the data, {typical:.4f} at this size"
    )
    for name in outcomes[0]:
        print(f"  {name:38} {np.mean([outcome[name] for outcome in outcomes]):6.1%}", flush=True)


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    simulate("classification", classifiers, ["macro_f1", "accuracy"], ["recall", "f1"], trials)
    simulate("detection", detectors, ["map"], ["recall", "ap"], trials)
