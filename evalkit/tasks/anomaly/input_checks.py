"""Signs that the masks or the maps were saved by another convention than they are read by."""

from collections.abc import Iterator, Mapping

import numpy as np

from evalkit.maps.orientation import orientation_warnings, sample_of
from evalkit.report.statistics import Value
from evalkit.tasks.anomaly.outcomes import AnomalyOutcomes
from evalkit.warning_codes import ReportWarning, make_warning

INVERTED_AUROC, POOR_AUROC = 0.1, 0.3  # an untrained autoencoder can lie between these
LEAST_IMAGES = 8  # good and defective ones, for their scores to show an inversion
LEAST_DEFECTIVE = 4  # images, for their pixels to show one
FAIR_AUROC = 0.85  # above it, no flip could gain enough


def input_warnings(
    outcomes: AnomalyOutcomes, values: Mapping[str, Value]
) -> Iterator[ReportWarning]:
    """The warnings about the input as a whole. `values` are the overall metrics."""
    if outcomes.is_defective.all():
        message = (
            "Every image has a defect, so nothing shows how many good parts would be rejected. "
            "Add the maps of good images, in a folder called good or with empty masks."
        )
        yield make_warning("single_class", message)
    yield from _inversion_warnings(outcomes, values)
    has_image_scores = outcomes.defects.data.scores is not None
    if outcomes.are_rescaled:
        message = (
            f"Every map has the maximum {outcomes.pixels.maxima[0]:g}, as if each had been scaled "
            "on its own. Scores of different images cannot be compared then. "
        )
        if has_image_scores:
            message += "So the metrics of pixels are null."
        else:
            message += "Save the maps unscaled, or give each image's score with --image-scores."
        yield make_warning("maps_rescaled", message, suspect=not has_image_scores)
    if INVERTED_AUROC <= (values["pixel_auroc"] or 1) < FAIR_AUROC:
        defects = outcomes.defects
        images = sample_of(np.flatnonzero(outcomes.is_defective).tolist())
        pairs = [(defects.of_image[n].mask(), defects.scores(n)[0]) for n in images]
        yield from orientation_warnings(pairs, _rank_agreement, certain=0.99)


def _inversion_warnings(
    outcomes: AnomalyOutcomes, values: Mapping[str, Value]
) -> Iterator[ReportWarning]:
    defects, options = outcomes.defects, outcomes.options
    defective = int(outcomes.is_defective.sum())
    white = sum(len(defect.scores) for defect in defects.of_image) / outcomes.pixels.pixels
    for level in ("pixel", "image") if defects.data.scores is not None else ("pixel",):
        auroc = values[f"{level}_auroc"]
        if auroc is None or auroc >= POOR_AUROC:
            continue
        message = f"Defective {level}s mostly score lower than good ones (AUROC {auroc:.3f}). "
        if level == "pixel" and white > 0.5:
            message += (
                f"The masks mark {white:.0%} of the pixels. If the defects are black, pass "
                "--black-defects."
            )
        else:
            message += "If low scores mean a defect, pass --negate-scores."
        if level == "pixel":
            is_telling = defective >= LEAST_DEFECTIVE or auroc < INVERTED_AUROC / 4
        else:
            is_telling = min(defective, outcomes.count - defective) >= LEAST_IMAGES
        is_settled = options.negate_scores or options.black_defects
        yield make_warning(
            "scores_inverted",
            message,
            suspect=auroc < INVERTED_AUROC and is_telling and not is_settled,
        )
        return


def _rank_agreement(is_defect: np.ndarray, scores: np.ndarray) -> float:
    """Twice AUROC, minus 1."""
    good = np.sort(scores[~is_defect])
    defective = scores[is_defect]
    if not len(good) or not len(defective):
        return 0.0
    below = good.searchsorted(defective) + good.searchsorted(defective, "right")
    return float(below.mean() / len(good) - 1)
