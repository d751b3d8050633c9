"""Every warning: its code, what it means, and whether evalkit reads, asks or only notes.

`pipeline/refusals.py` enforces that.
"""

from collections.abc import Iterable

from msgspec import UNSET, Struct, UnsetType

# The input has one sensible reading. The warning says which was taken.
READS = {
    "detection_cap": "AP and AR leave out confident detections beyond `--max-dets`",
    "empty_boxes": "Predicted boxes without area are false positives",
    "joined_by_name": "Images, classes or slices were matched by name and not by id",
    "looks_like_lvis": "The ground truth has LVIS's fields, so LVIS's protocol is used",
    "names_merged": "Names that differ only in letter case or spacing were taken for one",
    "one_sided_classes": "`diff` counts decisions for a class that one side lacks as disagreements",
    "pose_lines": "YOLO lines were read as a box and keypoints, not as polygons",
    "ranks_added_up": (
        "Without a `DistributedSampler`, the ranks are added up unless they are alike"
    ),
    "raw_scores": "Scores that are never negative and exceed 1 are raw, and not logits",
    "rows_left_out": "A repeated header, a row of totals or other sheets were not read",
    "scores_do_not_sum": "Scores in [0, 1] whose rows do not add up to 1 are ranked as they are",
    "segment_areas_differ": "A panoptic JSON file and its PNGs differ on areas. The pixels count",
    "soft_masks": "Soft or JPEG masks are cut at half of white",
    "stray_classes": "A predicted class has no true objects, so its detections are false",
    "uncounted_operators": "A heavy operator has no formula, so MACs and FLOPs are null",
    "void_scored": "255, or a label called ignore, is left out as void",
    "zero_areas": "An `area` of 0 beside a real box is measured from the box",
}
# The input has two readings, or contradicts itself, so the run is refused.
ASKS = {
    "all_crowd": "Every object is marked as a crowd, so nothing is scored",
    "ambiguous_image_ids": "The predictions fit far better with their image ids read as file names",
    "arguments_swapped": "The file names say that the truth and the predictions changed places",
    "batch_axis": "The model does not read the first axis as a batch",
    "box_convention": "The predicted shapes fit far better when read another way",
    "class_numbering": "The predictions fit far better with the classes numbered another way",
    "classes_counted_from": "The truth has only names, and the model's order of them is a guess",
    "classes_permuted": "The predictions fit far better with some classes swapped",
    "drop_last": "The DataLoader would drop its last examples",
    "empty_masks": "Images in a folder of defects have empty masks",
    "empty_segmentation": "Over 1% of the objects have no mask. Fewer count as missed",
    "empty_shard": "One of several files of predictions has no bytes",
    "empty_true_boxes": "A true oriented box has no area",
    "flipped_maps": "The predicted maps fit far better when flipped or turned",
    "foreground_ignored": "255 would be left out as void, but seems to be a class",
    "gates_not_run": "Gates are under the wrong table, or in a file that a nearer one hides",
    "grey_levels": "The values of a mask could be classes, void or shades of grey",
    "ids_not_used": "There is not one id for each row",
    "images_split": "Several files have detections of the same images, as checkpoints would",
    "instance_ids": "The values of label maps number objects, and not classes",
    "integer_scores": "Rows of whole numbers look like top-k indices",
    "joined_by_order": "Rows without ids could be paired in more than one order",
    "joined_tags": "Class names look like several tags in one cell",
    "keypoints_not_counted": "`num_keypoints` is 0 for an object that has labelled points",
    "labels_shifted": "The two sides count their classes from different numbers",
    "large_sigmas": "The sigmas are about ten times COCO's",
    "maps_rescaled": "Each anomaly map seems to be scaled on its own",
    "missing_or_class": "A word such as NA could be a class or a missing value",
    "missing_shard": "One of several numbered files is missing",
    "names_differ": "The two sides have names, and they do not agree",
    "nearly_one_hot": "Some rows have no label, although the scores are for one class each",
    "palettes_differ": "The first pair of label maps gives one colour two indices",
    "part_of_the_data": "The sampler has more parts than this report covers",
    "placeholder_areas": "The areas that scale OKS do not fit their boxes",
    "possible_header": "The first row's classes occur nowhere else",
    "repeated_rows": "A large share of the objects or detections occur twice",
    "repeated_samples": "Samples come twice, and it is not just padding. Padding counts once",
    "rotated_boxes": "Rotated boxes would be scored as the upright ones around them",
    "rows_or_batches": "Equal vectors could be batches, or multi-label rows",
    "same_examples": "Files without ids have the same labels, as several models would",
    "score_position": "YOLO boxes leave their image, and would not if the score came second",
    "scores_inverted": "The lowest scores fit far better than the highest",
    "shapes_left_out": "Drawn shapes that may be objects cannot be scored",
    "shuffled_index": "The rows fit far better in the order of one table's index",
    "top_confidence": "A single score seems to be that of the top class, not of class 1",
    "transposed": "Accuracy is far higher with the matrix of scores transposed",
    "truth_renamed": "`--names` gives the truth's own names to other classes",
    "two_sets_of_labels": "PREDS holds other labels than LABELS, or both hold predictions",
    "undeclared_category": (
        "The ground truth lacks the class of some objects. For detections, a note"
    ),
    "unlisted_images": "The ground truth lacks the image of some of its objects",
    "unlisted_segments": "Panoptic PNGs hold segments that their JSON file lacks",
    "unused_files": "Files in a folder look like input, and cannot be read with the others",
}
# The number is right, but this may point to a mistake, so --strict refuses it.
SUSPECT_NOTES = {
    "area_exceeds_box": "Objects have an `area` that does not fit their box",
    "background_ignored": "`--ignore-index` hides the background and false positives on it",
    "batch_size_failed": "The model failed at a batch size",
    "busy_machine": "Other work, or the container's CPU quota, slowed the timed calls",
    "counting_failed": "The MACs could not be counted",
    "images_without_detections": "Over a quarter of the images with objects have no detection",
    "no_detections": "There are no detections to score",
    "no_objects": "The ground truth has no objects",
    "shard_sized_gap": "About a shard's worth of images have no detections",
    "single_instance_id": "Under `--instance-ids`, one side looks like plain masks",
    "stray_predictions": "Predicted classes are no example's label",
    "training_mode": "An exported program has dropout or batch norm in training mode",
    "unsliced_samples": "The table of slices has no row for some samples",
}
# Facts about the model, the data or the machine.
NOTES = {
    "annotation_id_zero": "pycocotools mishandles annotation id 0, and would differ",
    "area_from_boxes": "Missing areas were taken from the boxes",
    "classes_missing_from_split": "A split of a data set lacks classes that another has",
    "classes_without_truth": "A class that you named has no ground truth",
    "difficult_objects": "Objects marked difficult were counted like any other",
    "few_iterations": "The timing is too short to trust",
    "gates_set_aside": "New gates replaced those that a saved report failed",
    "gpu_not_used": "A GPU was asked for, and this input is counted on the CPU",
    "gpu_out_of_memory": "The GPU ran out of memory, so the evaluation finished on the CPU",
    "gpu_unusable": "The GPU failed, so the evaluation finished on the CPU. It says why",
    "hard_scores": "Every score is 0 or 1, so AUROC and calibration say little",
    "hidden_class": "A good overall metric hides a failing class",
    "leaks_not_saved": "`--save-leaks` lists one split, and others have leaks too",
    "missing_pictures": "The gallery lacks images that could not be read",
    "missing_split": "A listed split was not found, or a folder is not named like one",
    "no_better_than_guessing": "Always giving the commonest answer would score as much",
    "no_diff_report": "Some of the compared models have no diff report",
    "no_image_sizes": "No images were found, so there are no metrics by object size",
    "no_speed_report": "Some of the compared models have no speed report",
    "noisy_timing": "The timing is too unsteady to trust",
    "other_hardware": "The compared reports were timed on another device or number of threads",
    "out_of_memory": "A batch size did not fit in memory, and was not timed",
    "outlying_run": "One fold or seed lies far from the others",
    "pictures_not_checked": "Pictures were not found or not read, so copies among them are unknown",
    "positive_class_unknown": "The names of two classes do not say which is the positive one",
    "related_samples": "A column such as `patient` repeats, and no `--groups` was given",
    "repeated_annotation_ids": "pycocotools mixes up repeated annotation ids, and would differ",
    "same_file": "The ground truth was given as the predictions too",
    "saturated_scores": "Probabilities are too close to 0 or 1 for a threshold to separate",
    "score_range": "Detection scores lie outside 0 to 1, or all under `--conf`",
    "scores_cut": "The file seems to lack the detections of low confidence",
    "single_class": "All labels are of one class",
    "slice_column_left_out": "A column has too many distinct values to make slices",
    "thop_failed": "thop could not count the model",
    "thresholds_overlap": "Some examples reach several classes' thresholds, or none",
    "timed_otherwise": "The compared models were timed with other inputs or precisions",
    "undefined_in_runs": "A metric is undefined in some runs, and its mean is over the others",
    "unknown_code": "No warning has a code that `--allow` names",
    "unknown_images": "`--skip-unknown-images` left predictions out",
    "unstable_classes": "Some classes score very differently from run to run",
}
CODES = READS | ASKS | SUSPECT_NOTES | NOTES
# In a baseline these lower the bar, so a gate against it is refused.
LOWER_THE_BAR = ("no_detections", "images_without_detections")

# What a warning can put in doubt, besides a metric by its name.
ANY_GATE = "any gate"
BASELINE_GATE = "any gate against the baseline"
EVERY_CLASS_GATE = "every class"
TIMES = "times"
TIMES_AGAINST_BASELINE = "times against the baseline"
RESAMPLING = "intervals and tests"


def slices_by(column: str) -> str:
    """What a warning affects if it puts the slices of this column in doubt."""
    return f"slices by {column}"


def overall(metric: str) -> str:
    """What a warning affects if it puts the overall value in doubt, and not those by class."""
    return f"overall {metric}"


def undercounted(metric: str) -> str:
    """What a warning affects if the count may be too low: a gate can fail on it, but not pass."""
    return f"passing on {metric}"


def ranked_by(metric: str) -> str:
    """What a warning affects if it puts only a ranking of models by this metric in doubt."""
    return f"ranking by {metric}"


class ReportWarning(Struct, frozen=True):
    """A suspect warning points to a mistake in the input."""

    code: str
    message: str
    suspect: bool = False
    affects: tuple[str, ...] | UnsetType = UNSET  # a gate on any of these is refused
    allowed: bool | UnsetType = UNSET  # --allow has settled it, also for later gates

    @property
    def asks(self) -> bool:
        """Whether it refuses a run under default settings."""
        return self.suspect and self.code in ASKS


def make_warning(
    code: str, message: str, suspect: bool | None = None, affects: Iterable[str] = ()
) -> ReportWarning:
    """A warning with a declared code.

    `suspect=False` makes it a plain note, for evidence that is too weak to ask about.
    """
    if code not in CODES:
        raise KeyError(code)
    if suspect is None:
        suspect = code in ASKS or code in SUSPECT_NOTES
    return ReportWarning(code, message, suspect, tuple(affects) or UNSET)
