"""The options of `classify`."""

from typing import Annotated, Literal

from msgspec import Struct

from evalkit.errors import InputError
from evalkit.io.arguments import GivenNames
from evalkit.io.classes.mapping import ClassMaps
from evalkit.io.source import Source
from evalkit.options.declaration import COMMON, Option
from evalkit.options.shared import (
    BETA,
    CLASS_MAP,
    LABEL_KEY,
    NAMES,
    NEGATE_SCORES,
    ONLY_IMAGES,
    PRED_KEY,
    PRED_NAMES,
    SCORE_KIND,
    SKIP_IMAGES,
    check_threshold,
)
from evalkit.options.values import ByClass, Integers, NumberByClass, by_class, integers

ScoreKind = Literal["logits", "probabilities", "indices", "raw"]

METRICS = "Metrics"  # a panel of the help
K_LIMIT = 1 << 31
LABEL_LIMIT = 1 << 53  # from here on, float64 cannot hold every whole number


class ClassifyOptions(Struct, frozen=True, kw_only=True):
    """The options of `classify`. Each field declares its flag, its keyword and their help."""

    names: Annotated[GivenNames | None, NAMES] = None
    pred_names: Annotated[GivenNames | None, PRED_NAMES] = None
    class_map: Annotated[ClassMaps, CLASS_MAP] = ClassMaps()
    threshold: Annotated[
        ByClass,
        Option(
            "Predict a class when its probability, or raw score, is at least VALUE. Write "
            "CLASS=VALUE for one class. Default: probability 0.5.",
            "VALUE",
            COMMON,
            NumberByClass,
            by_class,
            repeatable=True,
        ),
    ] = ByClass()
    top_k: Annotated[
        tuple[int, ...],
        Option(
            "Also report top-k accuracy for these k, such as 2,3. Top-5 is always reported.",
            "K,...",
            METRICS,
            Integers,
            integers,
        ),
    ] = ()
    positive: Annotated[
        str | None,
        Option(
            "The positive class of a binary task. Default: the second of --names, or the one "
            "called 1, yes or true.",
            "CLASS",
            METRICS,
            int | str,
            lambda value, flag: str(value),
        ),
    ] = None
    ignore_index: Annotated[
        int | None,
        Option(
            "Leave out the rows, tokens or multi-label entries with this label.", "LABEL", METRICS
        ),
    ] = None
    beta: Annotated[float, BETA] = 1.0
    multilabel: Annotated[
        bool,
        Option(
            "An example can have several classes, given as one column for each class or as tags "
            "in one cell."
        ),
    ] = False
    scores: Annotated[ScoreKind | None, SCORE_KIND] = None
    negate_scores: Annotated[bool, NEGATE_SCORES] = False
    pred_key: Annotated[str | None, PRED_KEY] = None
    label_key: Annotated[str | None, LABEL_KEY] = None
    id_key: Annotated[
        str | None, Option("The column to join the two files on.", "KEY", files_only=True)
    ] = None
    only_images: Annotated[Source | None, ONLY_IMAGES] = None
    skip_images: Annotated[Source | None, SKIP_IMAGES] = None

    def __post_init__(self) -> None:
        if any(not 0 < k < K_LIMIT for k in self.top_k):
            raise InputError("--top-k takes positive numbers.", fix="For example: --top-k 3,5.")
        if self.ignore_index is not None and abs(self.ignore_index) >= LABEL_LIMIT:
            raise InputError("--ignore-index is too large to be a label.")
        for value in (self.threshold.overall, *self.threshold.classes.values()):
            check_threshold(value, is_raw=self.scores in (None, "raw"))

    @property
    def has_thresholds(self) -> bool:
        """Whether --threshold was given, for all classes or for some."""
        return self.threshold != ByClass()
