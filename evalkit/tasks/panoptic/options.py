"""The options of `segment` for panoptic segments."""

from typing import Annotated

from msgspec import Struct

from evalkit.errors import InputError
from evalkit.io.arguments import GivenNames
from evalkit.io.classes.mapping import ClassMaps
from evalkit.io.source import Source
from evalkit.options.declaration import Option
from evalkit.options.shared import (
    CLASS_MAP,
    ONLY_IMAGES,
    PRED_NAMES,
    RESIZE,
    SKIP_IMAGES,
    SKIP_UNKNOWN_IMAGES,
)
from evalkit.options.values import Path

PANOPTIC = "Panoptic segments"  # the heading in the help


class PanopticOptions(Struct, frozen=True, kw_only=True):
    """Where the PNGs are, and how to join the predictions to the ground truth."""

    truth_pngs: Annotated[
        str | None,
        Option(
            "The ground truth's PNGs. Default: the folder named like its JSON.",
            "FOLDER",
            PANOPTIC,
            accepts=Path,
        ),
    ] = None
    pred_pngs: Annotated[
        str | None,
        Option(
            "The predictions' PNGs. Default: the folder named like their JSON.",
            "FOLDER",
            PANOPTIC,
            accepts=Path,
        ),
    ] = None
    pred_names: Annotated[GivenNames | None, PRED_NAMES] = None
    class_map: Annotated[ClassMaps, CLASS_MAP] = ClassMaps()
    only_images: Annotated[Source | None, ONLY_IMAGES] = None
    skip_images: Annotated[Source | None, SKIP_IMAGES] = None
    resize: Annotated[bool, RESIZE] = False
    skip_unknown_images: Annotated[bool, SKIP_UNKNOWN_IMAGES] = False

    def __post_init__(self) -> None:
        if self.class_map.truth or self.class_map.both:  # merged stuff would need merged segments
            problem = "--class-map applies only to the predictions of panoptic segments."
            raise InputError(problem, fix="Leave truth: and both: out.")
