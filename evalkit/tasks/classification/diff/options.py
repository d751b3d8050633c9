"""The options of `diff` for classifiers."""

from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from evalkit.io.arguments import GivenNames
from evalkit.io.classes.mapping import ClassMaps
from evalkit.options.declaration import borrowed_option
from evalkit.options.shared import NAMES, SCORE_KIND
from evalkit.options.values import ByClass
from evalkit.tasks.classification.options import ClassifyOptions, ScoreKind
from evalkit.tasks.diffing import AGREEMENT, CLASS_MAP, PRED_KEY, PRED_NAMES, THRESHOLD

POSITIVE = replace(
    borrowed_option(ClassifyOptions, "positive"),
    help="The class that a single score, or one --threshold, is for.",
    heading=AGREEMENT,
)
MULTILABEL = replace(borrowed_option(ClassifyOptions, "multilabel"), selects=True)


class ClassifierDiffOptions(Struct, frozen=True, kw_only=True):
    """How to read both sides, and how they decide."""

    names: Annotated[GivenNames | None, NAMES] = None
    pred_names: Annotated[GivenNames | None, PRED_NAMES] = None
    class_map: Annotated[ClassMaps, CLASS_MAP] = ClassMaps()
    threshold: Annotated[ByClass, THRESHOLD] = ByClass()
    positive: Annotated[str | None, POSITIVE] = None
    multilabel: Annotated[bool, MULTILABEL] = False
    scores: Annotated[ScoreKind | None, SCORE_KIND] = None
    pred_key: Annotated[str | None, PRED_KEY] = None
    id_key: Annotated[str | None, borrowed_option(ClassifyOptions, "id_key")] = None

    def for_one_side(self) -> ClassifyOptions:
        """The options with which `classify` would read and decide either side."""
        return ClassifyOptions(
            threshold=self.threshold,
            multilabel=self.multilabel,
            scores=self.scores,
            pred_key=self.pred_key,
            id_key=self.id_key,
        )
