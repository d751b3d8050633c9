"""The usual names of splits, and which of them a model is trained on."""

import re

TRAIN = "train"
VAL = "val"
TEST = "test"
USUAL_NAMES = {
    "trainval": "trainval",
    "training": TRAIN,
    "train": TRAIN,
    "validation": VAL,
    "valid": VAL,
    "val": VAL,
    "testing": TEST,
    "test": TEST,
    "dev": "dev",
    "eval": "eval",
    "holdout": "holdout",
}
SPLIT_WORD = re.compile(rf"(?<![a-z])({'|'.join(USUAL_NAMES)})(?![a-z])(.*)")
# These say what a file or a folder holds, and not which split it is.
CONTENT_WORDS = r"images?|imgs?|labels?|masks?|annotations?|instances|coco|gt|data|set"


def split_named_in(name: str) -> str | None:
    """The split that a file or a folder is named after, or None.

    instances_val2017 gives val2017, and valid_images gives val.
    """
    match = SPLIT_WORD.search(name.lower())
    if match is None:
        return None
    rest = re.sub(rf"[\W_]({CONTENT_WORDS})(?![a-z])", "", match[2])
    return USUAL_NAMES[match[1]] + rest


def is_training(name: str) -> bool:
    """Whether a model is trained on the split with this name."""
    return (split_named_in(name) or "").startswith(TRAIN)
