"""How often gates and intervals are right, on seeded synthetic models whose quality is known.

    python -m benchmarks.gate_simulation [TRIALS]

The even set has ten classes of 200, and models that err independently, which is the hardest case
for a paired test. The long-tailed set has 70 classes of 200 down to 2, and models that mostly err
on the same samples, as two trainings of one network do.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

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
from evalkit.tasks.detection.settings.options import MatchingOptions

RESAMPLES = 200
Models = Callable[[np.ndarray], TaskResult]  # on one truth: from each class's recall to a model


class DataSet(NamedTuple):
    sizes: np.ndarray  # of the classes
    recall: np.ndarray  # of a good model, for each class
    correlation: float  # of two models' errors, on a normal scale
    damaged_class: int
    damaged_recall: float

    @property
    def worse_recall(self) -> np.ndarray:
        is_damaged = np.arange(len(self.sizes)) == self.damaged_class
        return np.where(is_damaged, self.damaged_recall, self.recall)

    def labels(self, scale: int) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes * scale)

    def luck(self, rng: np.random.Generator, shared: np.ndarray) -> np.ndarray:
        """For one model, a uniform number for each sample. `shared` is what all models share."""
        individual = rng.normal(size=len(shared))
        return ndtr(np.sqrt(self.correlation) * shared + np.sqrt(1 - self.correlation) * individual)


EVEN = DataSet(np.full(10, 200), np.full(10, 0.9), 0.0, 3, 0.75)
LONG_TAILED = DataSet(
    sizes=np.geomspace(200, 2, 70).round().astype(int),
    recall=np.linspace(0.85, 0.55, 70),
    correlation=0.7,
    damaged_class=39,  # it has 15 samples
    damaged_recall=0.15,
)


def classifiers(data: DataSet, rng: np.random.Generator, scale: int = 1) -> Models:
    labels = data.labels(scale)
    classes = len(data.sizes)
    shared = rng.normal(size=len(labels))

    def model(recall: np.ndarray) -> TaskResult:
        wrong = data.luck(rng, shared) >= recall[labels]
        guesses = (labels + wrong * rng.integers(1, classes, len(labels))) % classes
        problem = interpret(AlignedExamples(guesses, labels), ClassifyOptions())
        return score_examples(NumpyBackend(), problem, ClassifyOptions(), Runtime())

    return model


def detectors(data: DataSet, rng: np.random.Generator, scale: int = 1) -> Models:
    """Four objects to an image on average. Some images are hard, so their misses come together."""
    label = data.labels(scale)
    count = len(label)
    images = count // 4
    image = rng.integers(0, images, count)
    difficulty = rng.choice([0.25, 1.75], images)
    shared = rng.normal(size=count)

    def boxes(number: int) -> np.ndarray:
        return np.hstack([rng.uniform(0, 900, (number, 2)), rng.uniform(20, 120, (number, 2))])

    box = boxes(count)
    objects = Instances(image, label, box, box[:, 2] * box[:, 3], crowd=np.zeros(count, bool))
    table = Images(list(range(images)), [None] * images, np.zeros((images, 2), int))
    class_ids = range(len(data.sizes))
    classes = Classes(list(class_ids), list(map(str, class_ids)))

    def model(recall: np.ndarray) -> TaskResult:
        # The chance of a miss varies with the image, and is 1 - recall on average.
        miss = 1 - recall[label]
        miss = miss + (difficulty[image] - 1) * np.minimum(miss, 1 - miss)
        found = data.luck(rng, shared) >= miss
        false = count // 3
        placed = box + rng.normal(0, 0.04, box.shape) * box[:, [2, 3, 2, 3]]
        guessed = np.vstack([placed[found], boxes(false)])
        detections = Instances(
            np.append(image[found], rng.integers(0, images, false)),
            np.append(label[found], rng.choice(label, false)),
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


class Task(NamedTuple):
    title: str
    make: Callable[..., Models]
    overall: list[str]  # the first is a mean over classes
    per_class: list[str]


TASKS = [
    Task("classification", classifiers, ["macro_f1", "accuracy"], ["recall", "f1"]),
    Task("detection", detectors, ["map"], ["recall", "ap"]),
]


def gate_trial(task: Task, data: DataSet, seed: int) -> dict[str, bool]:
    model = task.make(data, np.random.default_rng(seed))
    old = model(data.recall)
    equal = model(data.recall)
    worse = model(data.worse_recall)
    gates = [f"{name}[*] not worse" for name in task.per_class] + [f"{task.overall[0]} not worse"]
    verdicts = judged(gates, equal, old)[1]
    outcome = {f"equal models fail {v.gate}": v.blocks for v in verdicts}
    outcome["equal models fail the first or the last"] = verdicts[0].blocks or verdicts[-1].blocks
    caught = judged(gates[:1], worse, old)[1][0].blocks
    return outcome | {f"a drop to {data.damaged_recall} is caught": caught}


def interval_trial(task: Task, due: dict[str, float], typical: float, seed: int) -> dict[str, bool]:
    model = task.make(EVEN, np.random.default_rng(seed))(EVEN.recall)
    intervals = judged([f"{name}.lower > 0" for name in due], model)[0].intervals
    outcome = {}
    for (name, value), interval in zip(due.items(), intervals, strict=True):
        outcome[f"interval covers {name}"] = interval.lower <= value <= interval.upper
    covers_typical = intervals[0].lower <= typical <= intervals[0].upper
    return outcome | {f"interval covers {task.overall[0]}, this size": covers_typical}


def print_rates(work: Callable[[int], dict[str, bool]], trials: int) -> None:
    with ProcessPoolExecutor(thread_count()) as pool:
        outcomes = list(pool.map(work, range(trials)))
    for name in outcomes[0]:
        print(f"  {name:44} {np.mean([outcome[name] for outcome in outcomes]):6.1%}", flush=True)


def simulate_intervals(task: Task, trials: int) -> None:
    mean = task.overall[0]
    large = task.make(EVEN, np.random.default_rng(10**6), scale=500)(EVEN.recall).report
    due = {name: large.metrics[name] for name in task.overall}
    due |= {f"{name}[0]": np.mean([row[name] for row in large.classes]) for name in task.per_class}
    # Interpolated AP depends on the amount of data, so there are two values that one could mean.
    others = (task.make(EVEN, np.random.default_rng([1, n]))(EVEN.recall) for n in range(300))
    typical = float(np.mean([other.report.metrics[mean] for other in others]))
    print(f"  {mean}: {due[mean]:.4f} on 500 times the data, {typical:.4f} at this size")
    print_rates(partial(interval_trial, task, due, typical), trials)


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    for task in TASKS:
        print(f"\n{task.title}, long-tailed set: {trials} trials, {RESAMPLES} resamples")
        print_rates(partial(gate_trial, task, LONG_TAILED), trials)
        print(f"\n{task.title}, even set: {trials} trials, {RESAMPLES} resamples")
        print_rates(partial(gate_trial, task, EVEN), trials)
        simulate_intervals(task, trials)
