"""Every warning: its code, whether it is a suspected mistake, and what it means."""

from collections.abc import Iterable
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

# "sometimes": the place that raises the warning decides, by the evidence that it has.
Suspect = Literal["always", "sometimes", "never"]

CODES: dict[Suspect, dict[str, str]] = {
    "always": {
        "all_crowd": "Every object is marked as a crowd, so nothing is scored",
        "ambiguous_image_ids": "Image ids are also other images' file stems, and mAP is under 0.05",
        "area_exceeds_box": "An object's `area` is over twice that of its box",
        "background_ignored": "`--ignore-index` hides the background and false positives on it",
        "batch_axis": "The model does not read the first axis as a batch",
        "box_convention": "The boxes score much better in another format or scale",
        "busy_machine": "Other work, or the container's CPU quota, slowed the timed calls",
        "class_numbering": "The predictions score much better with classes numbered another way",
        "classes_permuted": "Accuracy is far higher with the classes in another order",
        "counting_failed": "The MACs could not be counted",
        "drop_last": "The DataLoader drops its last examples",
        "empty_boxes": "Some predicted or oriented boxes have no area",
        "empty_masks": "Images in a folder of defects have empty masks, and were scored as good",
        "empty_segmentation": "Objects without a mask were left out of a mask evaluation",
        "foreground_ignored": "255 was ignored, but seems to be a class",
        "gates_not_run": "Gates are under the wrong table, or in a file that a nearer one hides",
        "ids_not_used": "There is not one id for each row, so rows were paired in order",
        "images_without_detections": "Over a quarter of the images with objects have no detection",
        "integer_scores": "Columns of whole numbers, perhaps top-k indices, were read as logits",
        "joined_tags": "Class names look like several tags in one cell",
        "keypoints_not_counted": "`num_keypoints` is 0 for an object that has labelled points",
        "labels_shifted": "Most predictions are of the class next to the true one",
        "large_sigmas": "The sigmas are about ten times COCO's",
        "looks_like_lvis": "The ground truth has LVIS's fields, and no `--protocol` was given",
        "maps_rescaled": (
            "Every anomaly map has the same maximum, as if each were scaled on its own"
        ),
        "missing_shard": "A numbered file is missing, or a shard's worth of images is empty",
        "names_differ": "The two sides have no name in common, and were joined by id or order",
        "nearly_one_hot": "Only rows without a label make the task multi-label",
        "no_detections": "There are no detections to score",
        "no_objects": "The ground truth has no objects",
        "other_hardware": "The compared reports were timed on another device or number of threads",
        "palettes_differ": "The first pair of label maps gives one colour two indices",
        "part_of_the_data": "The sampler has more parts than this report covers",
        "possible_header": "The first row's classes occur nowhere else",
        "repeated_rows": "Some objects or detections occur twice, exactly alike",
        "rotated_boxes": "Rotated boxes were scored as the upright ones around them",
        "rows_or_batches": "Equal vectors were read as batches, but could be multi-label rows",
        "same_examples": "Files without ids have the same labels, as several models would",
        "score_position": "YOLO boxes leave their image, and would not if the score came second",
        "scores_do_not_sum": "Scores in [0, 1] whose rows do not add up to 1 were read as logits",
        "scores_inverted": "Defects score lower than good pixels or images",
        "segment_areas_differ": "Areas in a panoptic JSON file differ from those in its PNGs",
        "shuffled_index": "One table's index is shuffled, and the other table has no ids",
        "soft_masks": "Label maps have many grey levels, as soft or JPEG masks do",
        "stray_predictions": "Predicted classes are no example's label",
        "top_confidence": "A single score seems to be that of the top class, not of class 1",
        "training_mode": "An exported program has dropout or batch norm in training mode",
        "transposed": "Accuracy is far higher with the matrix of scores transposed",
        "two_sets_of_labels": "PREDS holds other labels than LABELS, or both hold predictions",
        "uncounted_operators": "Some operators are missing from the MACs",
        "undeclared_category": "Records were left out because the ground truth lacks their class",
        "unlisted_images": "Objects were left out because the ground truth lacks their image",
        "unlisted_segments": "Panoptic PNGs hold segments that their JSON file lacks",
        "unsliced_samples": "The table of slices has no row for some samples",
        "unused_files": "Files in a folder look like input, and were not read",
        "void_scored": "255, or a label called ignore, was scored as a class but seems to be void",
        "zero_areas": "Every object's `area` is 0",
    },
    "sometimes": {
        "batch_size_failed": "The model failed at a batch size. Suspect if it was the first",
        "images_split": "An image is in several files. Suspect if they look like checkpoints",
        "joined_by_order": "Rows without ids were paired in order. Suspect if that looks wrong",
        "missing_or_class": "A word such as NA was scored as a class. Suspect if always right",
        "raw_scores": "Scores read as logits seem to be raw. Suspect if large and never negative",
        "repeated_samples": "A repeated sample counts once. Suspect if it is not just padding",
        "shapes_left_out": "Drawn shapes were left out. Suspect if they may be objects",
        "truth_renamed": "`--names` replaced the truth's names. Suspect unless it translates them",
    },
    "never": {
        "annotation_id_zero": "pycocotools mishandles annotation id 0, and would differ",
        "area_from_boxes": "Missing areas were taken from the boxes",
        "classes_counted_from": "Whether the predicted classes count from 0 or 1 was assumed",
        "classes_without_truth": "A class that you named has no ground truth",
        "detection_cap": "AP and AR leave out confident detections beyond `--max-dets`",
        "difficult_objects": "Objects marked difficult were counted like any other",
        "empty_shard": "One of several files of predictions is empty",
        "few_iterations": "The timing is too short to trust",
        "gates_set_aside": "New gates replaced those that a saved report failed",
        "gpu_not_used": "A GPU was asked for, and this input is counted on the CPU",
        "gpu_out_of_memory": "The GPU ran out of memory, so the evaluation finished on the CPU",
        "gpu_unusable": "The GPU failed, so the evaluation finished on the CPU. It says why",
        "hard_scores": "Every score is 0 or 1, so AUROC and calibration say little",
        "hidden_class": "A good overall metric hides a failing class",
        "joined_by_name": "Images, classes or slices were matched by name and not by id",
        "missing_pictures": "The gallery lacks images that could not be read",
        "names_merged": "Names that differ only in letter case or spacing were taken for one",
        "no_better_than_guessing": "Always giving the commonest answer would score as much",
        "no_speed_report": "Some of the compared models have no speed report",
        "no_image_sizes": "No images were found, so there are no metrics by object size",
        "noisy_timing": "The timing is too unsteady to trust",
        "out_of_memory": "A batch size did not fit in memory, and was not timed",
        "outlying_run": "One fold or seed lies far from the others",
        "pose_lines": "YOLO lines were read as a box and keypoints, not as polygons",
        "positive_class_unknown": "The names of two classes do not say which is the positive one",
        "ranks_added_up": "Without a `DistributedSampler`, every rank's examples were counted",
        "repeated_annotation_ids": "pycocotools mixes up repeated annotation ids, and would differ",
        "related_samples": "A column such as `patient` repeats, and no `--groups` was given",
        "rows_left_out": "A repeated header, a row of totals or other sheets were not read",
        "same_file": "The ground truth was given as the predictions too",
        "saturated_scores": "Probabilities are too close to 0 or 1 for a threshold to separate",
        "score_range": "Detection scores lie outside 0 to 1, or all under `--conf`",
        "scores_cut": "The file seems to lack the detections of low confidence",
        "single_class": "All labels are of one class",
        "slice_column_left_out": "A column has too many distinct values to make slices",
        "stray_classes": "A predicted class has no true objects, so its detections are false",
        "thop_failed": "thop could not count the model",
        "thresholds_overlap": "Some examples reach several classes' thresholds, or none",
        "timed_otherwise": "The compared models were timed with other inputs or precisions",
        "undefined_in_runs": "A metric is undefined in some runs, and its mean is over the others",
        "unknown_code": "No warning has a code that `--allow` names",
        "unknown_images": "`--skip-unknown-images` left predictions out",
        "unstable_classes": "Some classes score very differently from run to run",
    },
}
SUSPECT = {code: suspect for suspect, codes in CODES.items() for code in codes}
RETIRED = ("thop_differs", "option_repeated")  # no longer raised. `--allow` still takes them


ASKS = ("gates_not_run",)  # refused under default settings
# What a warning can put in doubt, besides a metric by its name.
ANY_GATE = "any gate"
EVERY_CLASS_GATE = "every class"
RESAMPLING = "intervals and tests"


def slices_by(column: str) -> str:
    """What a warning affects if it puts the slices of this column in doubt."""
    return f"slices by {column}"


def against_baseline(metric: str) -> str:
    """What a warning affects if it puts only the change of this metric in doubt."""
    return f"{metric} against the baseline"


def overall(metric: str) -> str:
    """What a warning affects if it puts the overall value in doubt, and not those by class."""
    return f"overall {metric}"


def ranked_by(metric: str) -> str:
    """What a warning affects if it puts only a ranking of models by this metric in doubt."""
    return f"ranking by {metric}"


class ReportWarning(Struct, frozen=True):
    """A suspect warning points at a mistake in the input, and `--strict` refuses it."""

    code: str
    message: str
    suspect: bool = False
    affects: tuple[str, ...] | UnsetType = UNSET  # a gate on any of these is refused


def make_warning(
    code: str, message: str, suspect: bool = False, affects: Iterable[str] = ()
) -> ReportWarning:
    """`suspect` is for the codes that are suspect only sometimes."""
    verdict = {"always": True, "sometimes": suspect, "never": False}[SUSPECT[code]]
    return ReportWarning(code, message, verdict, tuple(affects) or UNSET)
