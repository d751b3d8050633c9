"""How often evalkit refuses an honest model, and how often it catches a wrong convention.

    python -m benchmarks.refusal_simulation [TRIALS]

Every model is synthetic and seeded: untrained, weak or good, on 20 to 2,000 samples. The untrained
ones are random functions of inputs that depend on the class, as a real network's first outputs are.
"""

import sys
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

import evalkit
from evalkit.compute.threads import thread_count

Random = np.random.Generator
QUALITIES = ("untrained", "weak", "good")
SIDE = 32  # of the pixel maps


class Run(NamedTuple):
    function: Callable[..., evalkit.Report]
    truth: Any
    preds: Any
    keywords: dict[str, Any] = {}  # noqa: RUF012

    def refusal(self) -> str | None:
        """The first code that refuses the run, or None."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.function(truth=self.truth, preds=self.preds, device="cpu", **self.keywords)
        except evalkit.InputError as error:
            return error.fix.rpartition(" ")[2].rstrip(".")
        return None


def classifier(rng: Random, quality: str, samples: int) -> Run:
    classes = int(rng.choice([2, 3, 5, 10, 100]))
    labels = rng.choice(classes, samples, p=rng.dirichlet(np.full(classes, rng.choice([1, 20]))))
    if quality == "untrained":
        features = rng.normal(0, 0.5, (classes, 16))[labels] + rng.normal(0, 1, (samples, 16))
        logits = features @ rng.normal(0, 0.05, (16, classes)) + rng.normal(0, 0.1, classes)
    else:
        skill = rng.uniform(0.3, 1.5) if quality == "weak" else rng.uniform(3.5, 6)
        logits = rng.normal(0, 1, (samples, classes)) + skill * np.eye(classes)[labels]
        if quality == "weak" and rng.random() < 0.3:  # a grader that is mostly one too high
            logits += 2 * np.eye(classes)[np.minimum(labels + 1, classes - 1)]
    return Run(evalkit.classify, labels, logits if rng.random() < 0.6 else logits.argmax(axis=1))


def tagger(rng: Random, quality: str, samples: int) -> Run:
    classes = int(rng.choice([3, 6, 20]))
    labels = rng.random((samples, classes)) < rng.uniform(0.1, 0.5, classes)
    logits = rng.normal(0, 1, labels.shape)
    if quality == "untrained":
        logits += (labels - 0.3) @ rng.normal(0, 1 / np.sqrt(classes), (classes, classes))
    else:
        logits += (2 * labels - 1) * (rng.uniform(0.1, 0.5) if quality == "weak" else 2)
    return Run(evalkit.classify, labels.astype(int), logits, {"multilabel": True})


def detector(rng: Random, quality: str, samples: int) -> Run:
    """`samples` are objects. Some sets have one large object in the middle of each image."""
    is_centred = rng.random() < 0.3
    images = samples if is_centred else max(samples // 4, 2)
    classes = int(rng.choice([1, 3, 10]))
    size = (
        rng.choice([480, 640, 800], (images, 2))
        if rng.random() < 0.7
        else np.full((images, 2), 640)
    )
    image = np.arange(samples) % images
    label = rng.integers(1, classes + 1, samples)

    def boxes(on: np.ndarray, centred: bool) -> np.ndarray:
        extent = rng.uniform(*((0.4, 0.8) if centred else (0.04, 0.4)), (len(on), 2))
        place = (
            rng.normal(0.5, 0.1, extent.shape).clip(0, 1) if centred else rng.random(extent.shape)
        )
        return np.hstack([place * (1 - extent), extent]) * np.tile(size[on], 2)

    true = boxes(image, is_centred)
    stray_image = rng.integers(0, images, samples * (3 if quality == "untrained" else 1))
    stray = boxes(stray_image, rng.random() < 0.3) * rng.choice([0.5, 1, 1])
    found = (
        rng.random(samples) < {"untrained": 0, "weak": rng.uniform(0.05, 0.8), "good": 0.9}[quality]
    )
    spread = rng.uniform(0.05, 0.6) if quality == "weak" else 0.03
    growth = rng.choice([1, 1, 0.65, 1.6]) if quality == "weak" else 1
    extent = true[:, 2:] * growth * np.exp(rng.normal(0, spread, (samples, 2)))
    centre = true[:, :2] + true[:, 2:] * (0.5 + rng.normal(0, spread, (samples, 2)))
    confused = rng.random(samples) < (rng.choice([0, 0.5, 1]) if quality == "weak" else 0.03)
    guessed = np.where(confused, rng.integers(1, classes + 1, samples), label)
    columns = (
        np.append(image[found], stray_image),
        np.append(guessed[found], rng.integers(1, classes + 1, len(stray))),
        np.vstack([np.hstack([centre - extent / 2, extent])[found], stray]),
        np.append(rng.uniform(0.3, 1, found.sum()), rng.uniform(0, 0.5, len(stray))),
    )
    keys = "image_id", "category_id", "bbox", "score"

    def records(*values: np.ndarray) -> list[dict[str, Any]]:
        return [
            dict(zip(keys, row, strict=False))
            for row in zip(*(v.tolist() for v in values), strict=True)
        ]

    truth = {
        "images": [{"id": n, "width": w, "height": h} for n, (w, h) in enumerate(size.tolist())],
        "categories": [{"id": n, "name": f"c{n}"} for n in range(1, classes + 1)],
        "annotations": records(image, label, true),
    }
    return Run(evalkit.detect, truth, records(*columns))


def _smooth(rng: Random, *shape: int) -> np.ndarray:
    fields = ndimage.gaussian_filter(rng.normal(size=(*shape, SIDE, SIDE)), 3, axes=(-2, -1))
    return fields / fields.std()


def segmenter(rng: Random, quality: str, samples: int) -> Run:
    """`samples` are ten for each image. In some sets each class has its usual place."""
    images = samples // 10
    classes = int(rng.choice([2, 3, 6]))
    fields = _smooth(rng, images, classes) + rng.choice([0, 2]) * _smooth(rng, 1, classes)
    fields[:, 0] += rng.choice([0, 1.5])
    truth = fields.argmax(axis=1)
    one_hot = np.moveaxis(np.eye(classes)[truth], -1, 1)
    if quality == "untrained":
        mixed = np.einsum("ncyx,cd->ndyx", one_hot, rng.normal(0, 0.7, (classes, classes)))
        logits = mixed + _smooth(rng, images, classes) + rng.normal(0, 1, (classes, 1, 1))
        logits += rng.choice([0, 2]) * _smooth(rng, 1, classes)
    else:
        skill = rng.uniform(0.3, 1.5) if quality == "weak" else 5
        logits = skill * one_hot + _smooth(rng, images, classes)
    return Run(evalkit.segment, truth, logits if rng.random() < 0.5 else logits.argmax(axis=1))


def inspector(rng: Random, quality: str, samples: int) -> Run:
    """`samples` are ten for each image, and half of the images have defects."""
    images = samples // 10
    masks = _smooth(rng, images) > 1.3
    masks[::2] = False
    masks[1, 3:8, 5:9] = True
    skill = {"untrained": rng.uniform(-1.2, 0.5), "weak": rng.uniform(0.2, 1), "good": 4}[quality]
    return Run(evalkit.anomaly, masks, skill * masks + _smooth(rng, images))


def _moved(change: Callable[..., list[float]]) -> Callable[[Run], Any]:
    def spoil(run: Run) -> list[dict[str, Any]]:
        size = {image["id"]: (image["width"], image["height"]) for image in run.truth["images"]}
        return [row | {"bbox": change(*row["bbox"], *size[row["image_id"]])} for row in run.preds]

    return spoil


def _rolled_classes(run: Run) -> np.ndarray:
    if run.preds.dtype.kind == "f":
        return np.roll(run.preds, 1, axis=1)
    return (run.preds + 1) % (max(run.truth.max(), run.preds.max()) + 1)


MISTAKES: dict[Callable[..., Run], dict[str, Callable[[Run], Any]]] = {
    classifier: {"classes rotated": _rolled_classes},
    tagger: {"columns rotated": _rolled_classes, "scores negated": lambda run: -run.preds},
    detector: {
        "corners": _moved(lambda x, y, w, h, W, H: [x, y, x + w, y + h]),
        "centres": _moved(lambda x, y, w, h, W, H: [x + w / 2, y + h / 2, w, h]),
        "y first": _moved(lambda x, y, w, h, W, H: [y, x, h, w]),
        "x1, x2, y1, y2": _moved(lambda x, y, w, h, W, H: [x, x + w, y, y + h]),
        "percent": _moved(
            lambda x, y, w, h, W, H: [x / W * 100, y / H * 100, w / W * 100, h / H * 100]
        ),
        "resized to 384": _moved(
            lambda x, y, w, h, W, H: [x / W * 384, y / H * 384, w / W * 384, h / H * 384]
        ),
        "from the bottom": _moved(lambda x, y, w, h, W, H: [x, H - y - h, w, h]),
    },
    segmenter: {
        "classes rotated": _rolled_classes,
        "mirrored": lambda run: run.preds[..., ::-1],
        "transposed": lambda run: run.preds.swapaxes(-1, -2),
    },
    inspector: {
        "negated": lambda run: -run.preds,
        "transposed": lambda run: run.preds.swapaxes(-1, -2),
    },
}


def trial(seed: int) -> list[tuple[str, str, str | None]]:
    """For each task: the refusal of each honest model, and of each mistake in the good one."""
    rng = np.random.default_rng(seed)
    outcomes = []
    for make, mistakes in MISTAKES.items():
        for quality in QUALITIES:
            run = make(rng, quality, round(20 * 100 ** rng.random()))
            outcomes.append((make.__name__, quality, run.refusal()))
        for name, spoil in mistakes.items():
            outcomes.append((make.__name__, name, run._replace(preds=spoil(run)).refusal()))
    return outcomes


def main(trials: int = 400) -> None:
    with ProcessPoolExecutor(thread_count()) as pool:
        outcomes = [outcome for part in pool.map(trial, range(trials)) for outcome in part]
    print(f"Refused, of {trials} trials:")
    for task, case in dict.fromkeys(outcome[:2] for outcome in outcomes):
        codes = Counter(code for *key, code in outcomes if key == [task, case] and code)
        causes = f"  {dict(codes)}" if codes and case in QUALITIES else ""
        print(f"  {task:12}{case:18}{codes.total() / trials:7.1%}{causes}")
    honest = [code is not None for _, case, code in outcomes if case in QUALITIES]
    print(
        f"Honest models that are refused: {sum(honest)} of {len(honest):,}, {np.mean(honest):.2%}"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
