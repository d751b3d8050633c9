"""What to tell the user after a run: what was saved, what to mind, and the command to run next."""

import shlex
from typing import NamedTuple

from evalkit.errors import counted
from evalkit.inference.predictions import ClassScores, FoundObjects
from evalkit.inference.saving import STORAGES, PredictionSet

USUAL_CUT = 0.2  # a lowest score above this shows that the model drops its weak boxes
ENOUGH_OBJECTS = 20  # for that to be more than chance
COMMANDS_BY_SHAPE = {  # by the key in a COCO record. The first that the objects have decides
    "segmentation": "segment",
    "keypoints": "detect --keypoints",
    "poly": "detect --oriented",
    "bbox": "detect",
}


class RunSummary(NamedTuple):
    """The text for the end of a run."""

    lines: list[str]  # what was saved, and how it was made
    next_command: str
    notes: list[str]  # what may make a later number misleading


def summarise(
    saved: PredictionSet,
    listed_by: str,
    images: str,
    output: str,
    split: str | None,
    notes: list[str],
) -> RunSummary:
    """Describe a run. `images` and `output` are as they were typed."""
    record = saved.provenance
    first = saved.predictions[0]
    content = STORAGES[type(first)].noun
    if isinstance(first, FoundObjects):
        content = counted(sum(len(objects.scores) for objects in saved.predictions), "object")
        notes = notes + _dropped_box_notes(saved)
    lines = [
        f"Saved {content} for {counted(len(saved.pictures), 'picture')} in {output}",
        f"Model: {record.model}, on {record.device}",
        f"Preprocessing: {record.preprocessing}",
    ]
    if record.postprocessing:
        lines.append(f"Postprocessing: {record.postprocessing}")
    if saved.names:
        lines.append(f"Classes: {len(saved.names):,}, from {record.names_from}")
    else:
        lines.append("Classes: only numbers. Pass --names to save their names.")
    return RunSummary(lines, _next_command(saved, listed_by, images, output, split), notes)


def _dropped_box_notes(saved: PredictionSet) -> list[str]:
    scores = [objects.scores for objects in saved.predictions if len(objects.scores)]
    if sum(map(len, scores)) < ENOUGH_OBJECTS:
        return []
    lowest = min(of_picture.min() for of_picture in scores)
    if lowest < USUAL_CUT:
        return []
    return [
        f"No object has a score under {lowest:.2f}, so the model seems to drop its weak boxes. mAP "
        "needs them: lower the model's own score threshold to about 0.001."
    ]


def _next_command(
    saved: PredictionSet, listed_by: str, images: str, output: str, split: str | None
) -> str:
    """A word in capitals stands for a ground truth that IMAGES does not give."""
    preds = shlex.quote(output)
    first = saved.predictions[0]
    if isinstance(first, ClassScores):
        truth = shlex.quote(images) if listed_by == "class folders" else "LABELS"
        return f"evalkit classify {preds} {truth}"
    if not isinstance(first, FoundObjects):
        return f"evalkit segment TRUTH {preds}"
    keys = {key for objects in saved.predictions for key in objects.shapes}
    command = next(command for key, command in COMMANDS_BY_SHAPE.items() if key in keys)
    truth = shlex.quote(images) if listed_by == "annotations" else "TRUTH"
    line = f"evalkit {command} {truth} {preds}"
    if split:
        line += f" --split {shlex.quote(split)}"
    return line
