"""How many of the labels that evalkit suspects are really wrong, when errors are planted.

The classifiers are the two trained ones of sample_data. The detector is simulated. Its false
positives and its confusions can be confident too, and those are what a ranking gets wrong.
"""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import torch

import evalkit

SAMPLES = Path(__file__).parent.parent / "sample_data"
PLANTED_SHARE = 0.03
SEEDS = 5
FIRST = 20  # suspects, about as many as the page shows
IMAGES = 400
SIDE = 640
CLASSES = 5
FAULTS = ("wrong class", "missing object", "loose box")
Outcome = tuple[list[tuple[str, bool]], Counter[str]]  # each suspect and if it is right; planted


def suspects_of(report: evalkit.Report) -> list[dict[str, Any]]:
    tables = {table["name"]: table for table in report.to_dict()["tables"]}
    return tables["label_suspects"]["rows"]


def classifier_trial(file: str, rng: np.random.Generator) -> Outcome:
    logits = torch.load(SAMPLES / file).numpy()
    labels = torch.load(SAMPLES / "labels.pt").numpy()
    classes = logits.shape[1]
    is_planted = rng.random(len(labels)) < PLANTED_SHARE
    labels[is_planted] = (labels + rng.integers(1, classes, len(labels)))[is_planted] % classes
    report = evalkit.classify(logits, labels, errors=True, all_suspects=True)
    verdicts = [(FAULTS[0], bool(is_planted[int(row["example"])])) for row in suspects_of(report)]
    return verdicts, Counter({FAULTS[0]: int(is_planted.sum())})


def random_box(rng: np.random.Generator) -> np.ndarray:
    size = np.clip(70 * rng.lognormal(0, 0.5, 2), 10, SIDE / 2)
    return np.concatenate([rng.random(2) * (SIDE - size), size])


def detector_trial(rng: np.random.Generator) -> Outcome:
    """A suspect is right if its detection is of an object whose label was spoilt."""
    annotations = []
    detections = []
    planted = Counter[str]()
    is_of_spoilt_object = {}

    def detect(image: int, label: int, box: np.ndarray, score: float, is_spoilt: bool) -> None:
        record = {"image_id": image, "category_id": int(label), "bbox": box.tolist()}
        detections.append(record | {"score": score})
        is_of_spoilt_object[score] = is_spoilt

    for image in range(IMAGES):
        for label in rng.integers(CLASSES, size=rng.integers(2, 10)):
            box = random_box(rng)
            fault = rng.choice(FAULTS) if rng.random() < PLANTED_SHARE else ""
            planted[str(fault)] += 1
            other = (label + rng.integers(1, CLASSES)) % CLASSES
            jittered = box + rng.normal(size=4) * 0.07 * box[[2, 3, 2, 3]]
            if rng.random() < 0.05:
                detect(image, other, jittered, rng.beta(3, 3), bool(fault))
            elif rng.random() < 0.9:
                detect(image, label, jittered, rng.beta(5, 2), bool(fault))
            if fault == "loose box":
                box = box + rng.uniform(0.2, 0.4) * box[[2, 3, 2, 3]] * (-1, -1, 2, 2)
            if fault == "wrong class":
                label = (label + rng.integers(1, CLASSES)) % CLASSES
            if fault != "missing object":
                record = {"image_id": image, "category_id": int(label), "bbox": box.tolist()}
                annotations.append(record | {"id": len(annotations) + 1})
        for label in rng.integers(CLASSES, size=rng.poisson(2)):
            detect(image, label, random_box(rng), rng.beta(1.2, 4), is_spoilt=False)

    truth = {
        "images": [{"id": n, "height": SIDE, "width": SIDE} for n in range(IMAGES)],
        "categories": [{"id": n, "name": f"class {n}"} for n in range(CLASSES)],
        "annotations": annotations,
    }
    rows = suspects_of(evalkit.detect(truth, detections, errors=True, all_suspects=True))
    del planted[""]
    return [(row["suspect"], is_of_spoilt_object[row["score"]]) for row in rows], planted


def show(title: str, outcomes: list[Outcome]) -> None:
    first = [right for verdicts, _ in outcomes for _, right in verdicts[:FIRST]]
    every = [verdict for verdicts, _ in outcomes for verdict in verdicts]
    planted = sum((counts for _, counts in outcomes), Counter[str]())
    right = [is_right for _, is_right in every]
    print(
        f"{title}: precision {np.mean(first):.2f} in the first {FIRST}, {np.mean(right):.2f} in "
        f"all {len(right):,}; recall {sum(right) / planted.total():.2f} of {planted.total():,}"
    )
    if len(planted) > 1:
        for fault in FAULTS:
            right = [is_right for kind, is_right in every if kind == fault]
            print(f"  {fault}: precision {np.mean(right):.2f} in {len(right):,}")


def main() -> None:
    for file in ("preds.pt", "retrained.pt"):
        show(file, [classifier_trial(file, np.random.default_rng(n)) for n in range(SEEDS)])
    show("detector", [detector_trial(np.random.default_rng(n)) for n in range(SEEDS)])


if __name__ == "__main__":
    main()
