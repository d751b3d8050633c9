"""Well-known pairs of class numberings."""

from typing import NamedTuple

VOID = 255  # the usual label of pixels that belong to no class
COCO_UNUSED = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
COCO_IDS = [n for n in range(1, 91) if n not in COCO_UNUSED]  # of its 80 classes, in order
# The labelIds of the 19 classes that Cityscapes evaluates, in the order of their trainIds.
CITYSCAPES_IDS = [7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33]


class Preset(NamedTuple):
    """A map that --class-map knows by name: the new id of each old one."""

    pairs: dict[int, int]
    others: int | None = None  # what all other ids become; None if they have no counterpart


PRESETS = {
    "coco91-to-80": Preset({old: new for new, old in enumerate(COCO_IDS)}),
    "coco80-to-91": Preset(dict(enumerate(COCO_IDS))),
    "cityscapes-label-to-train": Preset({old: new for new, old in enumerate(CITYSCAPES_IDS)}, VOID),
    "cityscapes-train-to-label": Preset(dict(enumerate(CITYSCAPES_IDS)), 0),
}
