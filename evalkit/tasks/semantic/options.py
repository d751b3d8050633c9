"""The options of `segment` for label maps."""

from typing import Annotated, Any

from msgspec import Struct
from msgspec.structs import replace

from evalkit.errors import InputError
from evalkit.io.classes.mapping import ClassMaps
from evalkit.io.sources import Source
from evalkit.option_values import Integers, Path, integers
from evalkit.options import Option
from evalkit.shared_options import (
    CLASS_MAP,
    LABEL_KEY,
    NAMES,
    ONLY_IMAGES,
    PRED_KEY,
    PRED_NAMES,
    RESIZE,
    Names,
)

MAPS = "Label maps"
IN_FOLDERS, IN_IMAGES, IN_TENSORS = "folders", "images", "tensors"  # traits


def _ignored(value: Any, flag: str) -> tuple[int, ...]:
    return () if str(value).lower() == "none" else integers(value, flag)


class SemanticOptions(Struct, frozen=True, kw_only=True):
    names: Annotated[Names | None, NAMES] = None
    pred_names: Annotated[Names | None, PRED_NAMES] = None
    class_map: Annotated[ClassMaps, CLASS_MAP] = ClassMaps()
    only_images: Annotated[Source | None, replace(ONLY_IMAGES, needs=IN_FOLDERS)] = None
    ignore_index: Annotated[
        tuple[int, ...] | None,
        Option(
            "Labels to leave out, such as 0,255; or none. Default: 255, unless the masks are "
            "binary.",
            "LABELS",
            MAPS,
            Integers,
            _ignored,
            may_be_empty=True,
        ),
    ] = None
    resize: Annotated[bool, RESIZE] = False
    threshold: Annotated[
        float | None,
        Option(
            "The probability from which a pixel is foreground. Default: 0.5. Give it for soft or "
            "JPEG masks, whose white counts as 1.",
            "VALUE",
            MAPS,
        ),
    ] = None
    colors: Annotated[
        str | None,
        Option(
            "For RGB masks: a file with a line 'name R G B' for each class.",
            "FILE",
            MAPS,
            Path,
            needs=IN_IMAGES,
        ),
    ] = None
    truth_suffix: Annotated[
        str | None,
        Option(
            "Read only the ground truth files with this ending.", "TEXT", MAPS, needs=IN_FOLDERS
        ),
    ] = None
    pred_suffix: Annotated[
        str | None,
        Option("Read only the predictions with this ending.", "TEXT", MAPS, needs=IN_FOLDERS),
    ] = None
    pred_key: Annotated[str | None, replace(PRED_KEY, needs=IN_TENSORS)] = None
    label_key: Annotated[str | None, replace(LABEL_KEY, needs=IN_TENSORS)] = None

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            fix = "It is a probability from 0 to 1."
            raise InputError(f"--threshold is {self.threshold:g}.", fix=fix)
