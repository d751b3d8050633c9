"""What is kept of the prediction for one picture, and why one may be refused."""

from typing import Any, NamedTuple

import numpy as np

from evalkit.errors import counted

NAMES_FIX = "Give a name for each of its classes, in its order, with --names."


class ClassScores(NamedTuple):
    """A classifier's answer."""

    values: np.ndarray  # (classes,) as the model gave them


class FoundObjects(NamedTuple):
    """A detector's answer, in the picture's pixels."""

    size: tuple[int, int]  # the picture's height and width
    labels: np.ndarray  # (n,)
    scores: np.ndarray  # (n,)
    # By the key of a COCO record: `bbox` always, and perhaps `segmentation`, `keypoints` or `poly`.
    shapes: dict[str, Any]


class LabelMapFile(NamedTuple):
    """A segmenter's answer, at the picture's size."""

    png: bytes


Prediction = ClassScores | FoundObjects | LabelMapFile


class UnusualAnswer(Exception):
    """What is wrong with one picture's answer. The caller knows the model and the picture."""

    def __init__(self, problem: str, fix: str = "") -> None:
        """`problem` goes on from "the prediction". Without a `fix`, `postprocess` is advised."""
        super().__init__(problem)
        self.problem = problem
        self.fix = fix

    @classmethod
    def not_finite(cls) -> "UnusualAnswer":
        """The error for NaN or infinity."""
        fix = "Check the preprocessing and the weights. float16 overflows at 65,504."
        return cls("holds NaN or infinity.", fix)


def check_class_count(channels: int, names: dict[int, str]) -> None:
    """Refuse names that are not one for each score. A single score decides between two classes."""
    classes = max(channels, 2)
    if names and list(names) != list(range(classes)):
        problem = f"has {counted(channels, 'score')}, for {counted(len(names), 'class name')}."
        fix = NAMES_FIX
        if channels == 1:
            fix = "Name both classes with --names. The score is that of the second."
        raise UnusualAnswer(problem, fix)


def check_labels(labels: np.ndarray, names: dict[int, str]) -> None:
    """Refuse a predicted class that has no name, if the others have."""
    unnamed = set(np.unique(labels).tolist()) - names.keys()
    if names and unnamed:
        problem = (
            f"has the class {min(unnamed)}, and the names are for {min(names)} to {max(names)}."
        )
        raise UnusualAnswer(problem, f"{NAMES_FIX} If it counts from 1, put 'background' first.")
