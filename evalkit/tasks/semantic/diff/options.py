"""The options of `diff` for label maps."""

from typing import Annotated, Literal

from msgspec import Struct
from msgspec.structs import replace

from evalkit.errors import InputError
from evalkit.io.arguments import GivenNames
from evalkit.io.classes.mapping import ClassMaps
from evalkit.io.source import Source
from evalkit.options.declaration import borrowed_option
from evalkit.options.shared import NAMES, RESIZE, SCORE_KIND, check_threshold
from evalkit.options.values import ByClass
from evalkit.tasks.diffing import (
    AGREEMENT,
    CLASS_MAP,
    PRED_KEY,
    PRED_NAMES,
    THRESHOLD,
    map_of_other,
)
from evalkit.tasks.semantic.options import SemanticOptions

IGNORE_INDEX = replace(
    borrowed_option(SemanticOptions, "ignore_index"),
    help="Leave out the pixels that have these labels in the reference, such as 255.",
    heading=AGREEMENT,
)
RESIZE_OTHER = replace(RESIZE, help="Scale OTHER's maps to the reference's.", heading=AGREEMENT)
COLORS = replace(borrowed_option(SemanticOptions, "colors"), heading=AGREEMENT)


class MapDiffOptions(Struct, frozen=True, kw_only=True):
    """How to read both sides."""

    names: Annotated[GivenNames | None, NAMES] = None
    pred_names: Annotated[GivenNames | None, PRED_NAMES] = None
    class_map: Annotated[ClassMaps, CLASS_MAP] = ClassMaps()
    ignore_index: Annotated[tuple[int, ...], IGNORE_INDEX] = ()
    resize: Annotated[bool, RESIZE_OTHER] = False
    colors: Annotated[Source | None, COLORS] = None
    threshold: Annotated[ByClass, THRESHOLD] = ByClass()
    scores: Annotated[Literal["logits", "probabilities", "raw"] | None, SCORE_KIND] = None
    pred_key: Annotated[str | None, PRED_KEY] = None

    def __post_init__(self) -> None:
        if self.threshold.classes:
            raise InputError("label maps have one --threshold.", fix="Leave CLASS= out.")
        check_threshold(self.threshold.overall, is_raw=self.scores == "raw")

    def for_segment(self) -> SemanticOptions:
        """The options with which `segment` would score OTHER against the reference."""
        return SemanticOptions(
            names=self.names,
            pred_names=self.pred_names,
            class_map=ClassMaps(pred=map_of_other(self.class_map)),
            ignore_index=self.ignore_index,
            resize=self.resize,
            colors=self.colors,
            pred_key=self.pred_key,
        )
