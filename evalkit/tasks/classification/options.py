"""The settings of a classification report, checked before any file is read."""

from typing import Literal

from msgspec import Struct

from evalkit.errors import InputError
from evalkit.option_checks import check_beta

ScoreKind = Literal["logits", "probabilities", "indices"]


class ClassifyOptions(Struct, frozen=True, kw_only=True):
    multilabel: bool = False
    scores: ScoreKind | None = None  # None: decide from the values
    beta: float = 1.0
    top_k: tuple[int, ...] = ()  # none: top-5, where it applies
    threshold: float | None = None
    class_thresholds: dict[str, float] = {}
    ignore_index: int | None = None
    positive: str | None = None

    def __post_init__(self) -> None:
        check_beta(self.beta)
        if any(not 0 < k < 1 << 31 for k in self.top_k):
            raise InputError("--top-k takes positive numbers.", fix="For example: --top-k 3,5.")
        if self.ignore_index is not None and abs(self.ignore_index) >= 1 << 53:
            raise InputError("--ignore-index is too large to be a label.")
        for value in (self.threshold, *self.class_thresholds.values()):
            if value is not None and not 0 <= value <= 1:
                raise InputError(
                    f"--threshold is {value:g}.",
                    fix="It is a probability from 0 to 1, also when the file holds logits.",
                )

    @property
    def has_thresholds(self) -> bool:
        return self.threshold is not None or bool(self.class_thresholds)
