"""Signs that the masks or the maps were saved by another convention than they are read by."""

from collections.abc import Iterator, Mapping

import numpy as np

from evalkit.maps.orientation import orientation_warnings, sample_of
from evalkit.report.statistics import Value
from evalkit.tasks.anomaly.outcomes import AnomalyOutcomes
from evalkit.warning_codes import ReportWarning, make_warning

# An untrained autoencoder can lie between these two.
INVERTED_AUROC = 0.1
POOR_AUROC = 0.3
PLAINLY_INVERTED_AUROC = INVERTED_AUROC / 4  # of pixels, even in a single image
LEAST_IMAGES = 8  # good and defective ones, for their scores to show an inversion
LEAST_DEFECTIVE = 4  # images, for their pixels to show one
FAIR_AUROC = 0.85  # above it, no flip could gain enough
CERTAIN_AGREEMENT = 0.99  # no untrained model reaches it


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
    if outcomes.are_rescaled:
        yield _rescaling_warning(outcomes)
    pixel_auroc = values["pixel_auroc"]
    if pixel_auroc is not None and INVERTED_AUROC <= pixel_auroc < FAIR_AUROC:
        defects = outcomes.defects
        images = sample_of(np.flatnonzero(outcomes.is_defective).tolist())
        pairs = [(defects.of_image[n].mask(), defects.scores(n)) for n in images]
        yield from orientation_warnings(pairs, _rank_agreement, certain=CERTAIN_AGREEMENT)


def _rescaling_warning(outcomes: AnomalyOutcomes) -> ReportWarning:
    has_image_scores = outcomes.defects.data.scores is not None
    message = (
        f"Every map has the maximum {outcomes.pixels.maxima[0]:g}, as if each had been scaled "
        "on its own. Scores of different images cannot be compared then. "
    )
    if has_image_scores:
        message += "So the metrics of pixels are null."
    else:
        message += "Save the maps unscaled, or give each image's score with --image-scores."
    return make_warning("maps_rescaled", message, suspect=not has_image_scores)


def _inversion_warnings(
    outcomes: AnomalyOutcomes, values: Mapping[str, Value]
) -> list[ReportWarning]:
    """A warning if defects score low: by their pixels, or else by the given image scores."""
    defects = outcomes.defects
    pixel_auroc = values["pixel_auroc"]
    image_auroc = values["image_auroc"]
    defective_images = int(outcomes.is_defective.sum())
    good_images = outcomes.count - defective_images
    advice = "If low scores mean a defect, pass --negate-scores."
    if pixel_auroc is not None and pixel_auroc < POOR_AUROC:
        level = "pixel"
        auroc = pixel_auroc
        is_telling = defective_images >= LEAST_DEFECTIVE or auroc < PLAINLY_INVERTED_AUROC
        marked = sum(len(defect.scores) for defect in defects.of_image) / outcomes.pixels.pixels
        if marked > 0.5:
            advice = (
                f"The masks mark {marked:.0%} of the pixels. If the defects are black, pass "
                "--black-defects."
            )
    elif defects.data.scores is not None and image_auroc is not None and image_auroc < POOR_AUROC:
        level = "image"
        auroc = image_auroc
        is_telling = min(defective_images, good_images) >= LEAST_IMAGES
    else:
        return []
    message = f"Defective {level}s mostly score lower than good ones (AUROC {auroc:.3f}). {advice}"
    is_settled = outcomes.options.negate_scores or outcomes.options.black_defects
    suspect = auroc < INVERTED_AUROC and is_telling and not is_settled
    return [make_warning("scores_inverted", message, suspect=suspect)]


def _rank_agreement(is_defect: np.ndarray, scores: np.ndarray) -> float:
    """Twice AUROC minus 1, which is the rank-biserial correlation."""
    good = np.sort(scores[~is_defect])
    defective = scores[is_defect]
    if not len(good) or not len(defective):
        return 0.0
    twice_below = good.searchsorted(defective) + good.searchsorted(defective, "right")
    return float(twice_below.mean() / len(good) - 1)
