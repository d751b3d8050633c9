"""What is to be done with a report once it is made."""

from collections.abc import Collection

from msgspec import Struct

from evalkit.analysis.gates.grammar import Gate
from evalkit.analysis.gates.selection import check_class, check_metric
from evalkit.errors import InputError
from evalkit.io.classes import Classes
from evalkit.io.sources import Source
from evalkit.option_checks import check_beta
from evalkit.warning_codes import ReportWarning

LEAST_RESAMPLES, MOST_RESAMPLES = 100, 100_000


class ThresholdTargets(Struct, frozen=True, kw_only=True):
    """What to find thresholds for."""

    beta: float | None = None  # the best F-beta
    target_recall: float | None = None
    target_precision: float | None = None
    target_fp_per_image: float | None = None

    def __post_init__(self) -> None:
        for name, rate in (("recall", self.target_recall), ("precision", self.target_precision)):
            if rate is not None and not 0 < rate <= 1:
                raise InputError(f"--target-{name} is {rate:g}.", fix="Give a rate, such as 0.95.")
        if self.beta is not None:
            check_beta(self.beta)
        if self.target_fp_per_image is not None and not self.target_fp_per_image >= 0:
            raise InputError("--target-fp-per-image takes a number from 0.")


class AnalysisPlan(Struct, frozen=True, kw_only=True):
    gates: tuple[Gate, ...] = ()
    replaces_gates: bool = False  # those of a saved report, which are otherwise kept
    baseline: Source | None = None
    intervals: bool = False
    resamples: int = 1000
    slices: Source | None = None
    errors: bool = False
    calibration: bool = False
    targets: ThresholdTargets | None = None
    page: bool = False  # figures will be drawn, so what they show is wanted too
    images: str | None = None  # the folder for a gallery
    strict: bool = False
    allow: frozenset[str] = frozenset()
    warnings: tuple[ReportWarning, ...] = ()  # about the input, from before it was read

    def __post_init__(self) -> None:
        if not LEAST_RESAMPLES <= self.resamples <= MOST_RESAMPLES:
            raise InputError(f"--resamples is from {LEAST_RESAMPLES} to {MOST_RESAMPLES:,}.")

    @property
    def explains(self) -> bool:
        return bool(self.errors or self.calibration or self.targets or self.page)

    def refuse_idle_images(self, images: object) -> None:
        if images is not None and self.images is None:
            problem = "--images is for the gallery of a page, or for YOLO truth."
            raise InputError(problem, fix="Add -o report.html, or leave it out.")

    def check_metrics(self, overall: Collection[str], per_class: Collection[str]) -> None:
        """Called as soon as the names are known, so that a typo costs no evaluation."""
        for gate in self.gates:
            check_metric(gate, overall, per_class)
            if gate.needs_baseline and self.baseline is None:
                raise gate.error("it needs a baseline.", "Pass --baseline FILE.")
            if gate.slice and self.slices is None:
                raise gate.error("it names a slice.", "Pass --slices FILE.")

    def check_classes(self, classes: Classes) -> None:
        for gate in self.gates:
            check_class(gate, classes)
