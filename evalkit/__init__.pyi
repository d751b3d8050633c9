"""The public API, for editors. `make generate` writes this file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

from torch import nn

from evalkit.api import accumulators, trainer
from evalkit.api.history import History
from evalkit.api.report import GateError, Report
from evalkit.api.report_parts import ConfusionMatrix, GateCheck, GateResult, Interval, Slice
from evalkit.errors import InputError

__version__: str

__all__ = [
    "BoxAccumulator",
    "ClassificationAccumulator",
    "ConfusionMatrix",
    "GateCheck",
    "GateError",
    "GateResult",
    "History",
    "InputError",
    "Interval",
    "LabelMapAccumulator",
    "MaskAccumulator",
    "Report",
    "Slice",
    "TrainerMetrics",
    "anomaly",
    "classify",
    "compare",
    "data",
    "detect",
    "diff",
    "evaluate_classifier",
    "evaluate_detector",
    "evaluate_segmenter",
    "history",
    "load_report",
    "predict",
    "segment",
    "speed",
]

class BoxAccumulator(accumulators.BoxAccumulator):
    """Scores boxes as `detect` does.

    Each image has a dict of `boxes`, `labels` and, for predictions, `scores`. Targets may also have
    `area` and `iscrowd`.

    With `oriented=True`, boxes have five or eight numbers. With `keypoints=True`, the dicts have
    `keypoints` as (N, points, 3).
    """
    def __init__(
        self,
        *,
        distributed: bool = True,
        conf: float
        | str
        | Sequence[float | str]
        | Mapping[str, float]
        | Mapping[int, float]
        | None = None,
        protocol: Literal["coco", "voc07", "voc12", "dota", "lvis"] | None = None,
        iou: float | str | Sequence[float] | None = None,
        conf_iou: float | None = None,
        max_dets: int | str | Sequence[int] | None = None,
        area_ranges: str | Sequence[float] | Mapping[str, tuple[float, float]] | None = None,
        classes: int | str | Sequence[int | str] | None = None,
        class_agnostic: bool = False,
        sigmas: float | str | PathLike[str] | Sequence[float] | None = None,
        box_format: Literal["xywh", "xyxy", "cxcywh", "yxyx"] | None = None,
        names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
        pred_names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
        class_map: str | Sequence[str] | PathLike[str] | Mapping[Any, Any] | None = None,
        truth_box_format: Literal["xywh", "xyxy", "cxcywh", "yxyx"] | None = None,
        images: str | PathLike[str] | None = None,
        gates: str | Sequence[str] | None = None,
        warn: str | Sequence[str] | None = None,
        config: str | PathLike[str] | None = None,
        baseline: Any = None,
        name: str | None = None,
        commit: str | None = None,
        date: str | None = None,
        errors: bool = False,
        all_suspects: bool = False,
        slices: Any = None,
        slice_by: str | Sequence[str] | None = None,
        thresholds: bool = False,
        beta: float | None = None,
        target_recall: float | None = None,
        target_precision: float | None = None,
        target_fp_per_image: float | None = None,
        calibration: bool = False,
        intervals: bool = False,
        groups: str | None = None,
        resamples: int | None = None,
        strict: bool = False,
        allow: str | Sequence[str] | None = None,
        device: Any = None,
        backend: Literal["auto", "numpy", "torch"] | None = None,
        keypoints: bool = False,
        angle_unit: Literal["radians", "degrees", "degrees-ccw"] | None = None,
        oriented: bool = False,
    ) -> None:
        """`box_format` (default xyxy) applies to the targets too, unless `truth_box_format` is
        given.

        Keyword Args:
            conf: The confidence threshold for precision, recall and the confusion matrix. Write CLASS=VALUE for one class. Default: 0.25.
            protocol: Score by the rules of this benchmark, instead of COCO's. One of coco, voc07, voc12, dota or lvis.
            iou: The IoU thresholds for AP: one value, a list such as 0.5,0.75, or FIRST:LAST:STEP. Default: 0.5:0.95:0.05.
            conf_iou: The IoU that a match needs for precision, recall, --errors and --thresholds. Default: 0.5.
            max_dets: The most detections that AP and AR use for each image and class. AP uses the largest value. Default: 1,10,100.
            area_ranges: Area limits between small, medium and large objects, in pixels. For your own ranges, write NAME=LOW:HIGH for each, with commas between. Default: 32^2,96^2.
            classes: Score only these classes, by name or id.
            class_agnostic: Treat all classes as one.
            sigmas: OKS sigmas: one for each keypoint, one for all, or a file. Default: those in data.yaml, or COCO's 17.
            box_format: How the predicted boxes are written. One of xywh, xyxy, cxcywh or yxyx.
            names: The class names, in the order of their indices. Give a list such as a,b,c, or a text, JSON or YAML file.
            pred_names: The model's own class names, in any form that --names takes, or its config.json. Its classes are then matched to the true ones by name.
            class_map: Renumber or merge predicted classes. Give pairs such as 3=2,bus=car, a shift such as -1, a file of pairs, or a preset (coco91-to-80, coco80-to-91, cityscapes-label-to-train, cityscapes-train-to-label). Start with truth: to change the ground truth instead, or with both: to change both.
            truth_box_format: How the true boxes are written. One of xywh, xyxy, cxcywh or yxyx.
            images: The folder of images, for the gallery in the HTML report. Image sizes that the ground truth lacks are read from it too.
            gates: A condition that must hold, such as 'ap[*] >= 0.3'.
            warn: A gate that only warns.
            config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
            baseline: An earlier model to compare with: its report.
            name: The model's name. evalkit compare joins the reports that have the same name.
            commit: The commit that was evaluated. It labels the run in evalkit history.
            date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
            errors: Show where the model fails, and its worst images.
            all_suspects: List every suspect label and every missed object, as --errors-csv does, and not only the first 1,000.
            slices: Show metrics for each group in this table of images.
            slice_by: Slice by these columns only. Without --slices, they are taken from the input's own table.
            thresholds: Find the thresholds with the best F-beta.
            beta: The weight of recall in F-beta. Default: 1.0.
            target_recall: Find thresholds that give this recall.
            target_precision: Find thresholds that give this precision.
            target_fp_per_image: Find thresholds that give at most N false positives per image.
            calibration: Show how well the scores match how often the model is right.
            intervals: Add 95% confidence intervals.
            groups: The column that groups related images, such as those of one patient or video. Intervals and tests then resample whole groups. It is a column of --slices or of the input's own table. The word none says that they are independent.
            resamples: The number of bootstrap resamples. With --models, 0 ranks the models without tests. Default: 1000.
            strict: Also refuse the notes that may point to a mistake, such as no detections.
            allow: Go on in spite of the check with this code, which would refuse the input.
            device: Where to compute: auto, cpu, cuda or cuda:N. The default is EVALKIT_DEVICE, or else auto, which uses a GPU if there is one.
            backend: The array library. One of auto, numpy or torch. Default: auto.
            keypoints: Score keypoints, by OKS in place of IoU.
            angle_unit: The unit of the angle, for boxes given as cx, cy, w, h, angle. Angles are clockwise on the screen, except with degrees-ccw. One of radians, degrees or degrees-ccw.
            oriented: Score oriented boxes by the IoU of their four corners.
        """

class ClassificationAccumulator(accumulators.ClassificationAccumulator):
    """Scores a classifier as `classify` does."""
    def __init__(
        self,
        *,
        distributed: bool = True,
        names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
        pred_names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
        class_map: str | Sequence[str] | PathLike[str] | Mapping[Any, Any] | None = None,
        threshold: float
        | str
        | Sequence[float | str]
        | Mapping[str, float]
        | Mapping[int, float]
        | None = None,
        top_k: int | str | Sequence[int] | None = None,
        positive: int | str | None = None,
        ignore_index: int | None = None,
        beta: float | None = None,
        multilabel: bool = False,
        scores: Literal["logits", "probabilities", "indices", "raw"] | None = None,
        negate_scores: bool = False,
        gates: str | Sequence[str] | None = None,
        warn: str | Sequence[str] | None = None,
        config: str | PathLike[str] | None = None,
        baseline: Any = None,
        name: str | None = None,
        commit: str | None = None,
        date: str | None = None,
        errors: bool = False,
        all_suspects: bool = False,
        slices: Any = None,
        slice_by: str | Sequence[str] | None = None,
        thresholds: bool = False,
        target_recall: float | None = None,
        target_precision: float | None = None,
        calibration: bool = False,
        images: str | PathLike[str] | None = None,
        intervals: bool = False,
        groups: str | None = None,
        resamples: int | None = None,
        strict: bool = False,
        allow: str | Sequence[str] | None = None,
        device: Any = None,
        backend: Literal["auto", "numpy", "torch"] | None = None,
    ) -> None:
        """With `distributed=False`, each rank evaluates only its own batches.

        Keyword Args:
            names: The class names, in the order of their indices. Give a list such as a,b,c, or a text, JSON or YAML file.
            pred_names: The model's own class names, in any form that --names takes, or its config.json. Its classes are then matched to the true ones by name.
            class_map: Renumber or merge predicted classes. Give pairs such as 3=2,bus=car, a shift such as -1, a file of pairs, or a preset (coco91-to-80, coco80-to-91, cityscapes-label-to-train, cityscapes-train-to-label). Start with truth: to change the ground truth instead, or with both: to change both.
            threshold: Predict a class when its probability, or raw score, is at least VALUE. Write CLASS=VALUE for one class. Default: probability 0.5.
            top_k: Also report top-k accuracy for these k, such as 2,3. Top-5 is always reported.
            positive: The positive class of a binary task. Default: the second of --names, or the one called 1, yes or true.
            ignore_index: Leave out the rows, tokens or multi-label entries with this label.
            beta: The weight of recall in F-beta. Default: 1.0.
            multilabel: An example can have several classes, given as one column for each class or as tags in one cell.
            scores: How to read the predictions, when evalkit cannot tell from their values. Raw scores, such as anomaly scores, are used as they are. One of logits, probabilities, indices or raw.
            negate_scores: Change the sign of every score, where the lowest should win, as with distances. Thresholds apply after that.
            gates: A condition that must hold, such as 'recall[*] >= 0.9'.
            warn: A gate that only warns.
            config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
            baseline: An earlier model to compare with: its report.
            name: The model's name. evalkit compare joins the reports that have the same name.
            commit: The commit that was evaluated. It labels the run in evalkit history.
            date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
            errors: Show where the model fails, and its worst examples.
            all_suspects: List every suspect label and every missed object, as --errors-csv does, and not only the first 1,000.
            slices: Show metrics for each group in this table of examples.
            slice_by: Slice by these columns only. Without --slices, they are taken from the input's own table.
            thresholds: Find the thresholds with the best F-beta.
            target_recall: Find thresholds that give this recall.
            target_precision: Find thresholds that give this precision.
            calibration: Show how well the scores match how often the model is right.
            images: The folder of images, for the gallery in the HTML report.
            intervals: Add 95% confidence intervals.
            groups: The column that groups related examples, such as those of one patient or video. Intervals and tests then resample whole groups. It is a column of --slices or of the input's own table. The word none says that they are independent.
            resamples: The number of bootstrap resamples. With --models, 0 ranks the models without tests. Default: 1000.
            strict: Also refuse the notes that may point to a mistake, such as no detections.
            allow: Go on in spite of the check with this code, which would refuse the input.
            device: Where to compute: auto, cpu, cuda or cuda:N. The default is EVALKIT_DEVICE, or else auto, which uses a GPU if there is one.
            backend: The array library. One of auto, numpy or torch. Default: auto.
        """

class LabelMapAccumulator(accumulators.LabelMapAccumulator):
    """Scores label maps as `segment` does. It counts on the batch's device.

    It keeps no pixels, except compressed labels for cases, objects and boundaries.
    """
    def __init__(
        self,
        *,
        distributed: bool = True,
        names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
        pred_names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
        class_map: str | Sequence[str] | PathLike[str] | Mapping[Any, Any] | None = None,
        ignore_index: int | str | Sequence[int] | None = None,
        resize: bool = False,
        threshold: float | None = None,
        scores: Literal["logits", "probabilities", "raw"] | None = None,
        background: int | str | None = None,
        multilabel: bool = False,
        per_case: bool = False,
        per_object: bool = False,
        instance_ids: bool = False,
        iou: float | str | None = None,
        min_size: int | None = None,
        object_sizes: str | Sequence[float] | None = None,
        boundary: bool = False,
        boundary_ratio: float | None = None,
        tolerance: float
        | str
        | Sequence[float | str]
        | Mapping[str, float]
        | Mapping[int, float]
        | None = None,
        spacing: str | Sequence[float] | None = None,
        gates: str | Sequence[str] | None = None,
        warn: str | Sequence[str] | None = None,
        config: str | PathLike[str] | None = None,
        baseline: Any = None,
        name: str | None = None,
        commit: str | None = None,
        date: str | None = None,
        errors: bool = False,
        all_suspects: bool = False,
        slices: Any = None,
        slice_by: str | Sequence[str] | None = None,
        images: str | PathLike[str] | None = None,
        intervals: bool = False,
        groups: str | None = None,
        resamples: int | None = None,
        strict: bool = False,
        allow: str | Sequence[str] | None = None,
        device: Any = None,
        backend: Literal["auto", "numpy", "torch"] | None = None,
    ) -> None:
        """With `distributed=False`, each rank evaluates only its own batches.

        Keyword Args:
            names: The class names, in the order of their indices. Give a list such as a,b,c, or a text, JSON or YAML file.
            pred_names: The model's own class names, in any form that --names takes, or its config.json. Its classes are then matched to the true ones by name.
            class_map: Renumber or merge predicted classes. Give pairs such as 3=2,bus=car, a shift such as -1, a file of pairs, or a preset (coco91-to-80, coco80-to-91, cityscapes-label-to-train, cityscapes-train-to-label). Start with truth: to change the ground truth instead, or with both: to change both.
            ignore_index: The labels to leave out, such as 0,255, or the word none. Default: 255, unless the masks are binary.
            resize: Scale the predictions to the size of the ground truth.
            threshold: A pixel is foreground when its probability, or raw score, is at least VALUE. In soft and JPEG masks, white is 1. Default: 0.5.
            scores: How to read the predictions, when evalkit cannot tell from their values. Raw scores, such as anomaly scores, are used as they are. One of logits, probabilities or raw.
            background: A class to leave out of the means. Confusing it with another class still counts as a mistake. Default: none, or 0 with --per-case or --per-object.
            multilabel: The classes overlap. Both sides have a channel for each, which is decided on its own at --threshold.
            per_case: Add Dice and surface distances for each image or volume.
            per_object: Count the connected pieces of each class, such as lesions. They match at --iou, which is then one value, by default 0.5.
            instance_ids: Each value but 0 is one object, as Cellpose and StarDist write them. Match and count those.
            iou: The IoU that a match of two objects needs. 0 accepts any overlap. Default: 0.5.
            min_size: Leave out the objects of fewer pixels, on both sides.
            object_sizes: The sizes at which medium and large objects begin: in pixels, or as an area or volume where there is a spacing. Default: 100,1000.
            boundary: Score the outlines too, by boundary IoU.
            boundary_ratio: The width of a boundary, as a share of the image's diagonal. Default: 0.02.
            tolerance: Add surface Dice, for which two surfaces agree within this distance. Write CLASS=VALUE for one class.
            spacing: The size of a pixel along each axis, such as 3,0.7,0.7. Three values make an array a volume. Default: the NIfTI header's, or 1.
            gates: A condition that must hold, such as 'recall[*] >= 0.8'.
            warn: A gate that only warns.
            config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
            baseline: An earlier model to compare with: its report.
            name: The model's name. evalkit compare joins the reports that have the same name.
            commit: The commit that was evaluated. It labels the run in evalkit history.
            date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
            errors: Show where the model fails, and its worst images.
            all_suspects: List every suspect label and every missed object, as --errors-csv does, and not only the first 1,000.
            slices: Show metrics for each group in this table of images.
            slice_by: Slice by these columns only. Without --slices, they are taken from the input's own table.
            images: The folder of images, for the gallery in the HTML report.
            intervals: Add 95% confidence intervals.
            groups: The column that groups related images, such as those of one patient or video. Intervals and tests then resample whole groups. It is a column of --slices or of the input's own table. The word none says that they are independent.
            resamples: The number of bootstrap resamples. With --models, 0 ranks the models without tests. Default: 1000.
            strict: Also refuse the notes that may point to a mistake, such as no detections.
            allow: Go on in spite of the check with this code, which would refuse the input.
            device: Where to compute: auto, cpu, cuda or cuda:N. The default is EVALKIT_DEVICE, or else auto, which uses a GPU if there is one.
            backend: The array library. One of auto, numpy or torch. Default: auto.
        """

class MaskAccumulator(accumulators.MaskAccumulator):
    """Scores instance masks as `segment` does.

    The dicts are those of `BoxAccumulator`, with `masks` of shape (N, H, W) or (N, 1, H, W). Values
    above 0.5 belong to the mask.
    """
    def __init__(
        self,
        *,
        distributed: bool = True,
        conf: float
        | str
        | Sequence[float | str]
        | Mapping[str, float]
        | Mapping[int, float]
        | None = None,
        protocol: Literal["coco", "voc07", "voc12", "dota", "lvis"] | None = None,
        iou: float | str | Sequence[float] | None = None,
        conf_iou: float | None = None,
        max_dets: int | str | Sequence[int] | None = None,
        area_ranges: str | Sequence[float] | Mapping[str, tuple[float, float]] | None = None,
        classes: int | str | Sequence[int | str] | None = None,
        class_agnostic: bool = False,
        boundary_ratio: float | None = None,
        names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
        pred_names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
        class_map: str | Sequence[str] | PathLike[str] | Mapping[Any, Any] | None = None,
        images: str | PathLike[str] | None = None,
        gates: str | Sequence[str] | None = None,
        warn: str | Sequence[str] | None = None,
        config: str | PathLike[str] | None = None,
        baseline: Any = None,
        name: str | None = None,
        commit: str | None = None,
        date: str | None = None,
        errors: bool = False,
        all_suspects: bool = False,
        slices: Any = None,
        slice_by: str | Sequence[str] | None = None,
        thresholds: bool = False,
        beta: float | None = None,
        target_recall: float | None = None,
        target_precision: float | None = None,
        target_fp_per_image: float | None = None,
        calibration: bool = False,
        intervals: bool = False,
        groups: str | None = None,
        resamples: int | None = None,
        strict: bool = False,
        allow: str | Sequence[str] | None = None,
        device: Any = None,
        backend: Literal["auto", "numpy", "torch"] | None = None,
        boundary: bool = False,
    ) -> None:
        """With `distributed=False`, each rank evaluates only its own batches.

        Keyword Args:
            conf: The confidence threshold for precision, recall and the confusion matrix. Write CLASS=VALUE for one class. Default: 0.25.
            protocol: Score by the rules of this benchmark, instead of COCO's. One of coco, voc07, voc12, dota or lvis.
            iou: The IoU thresholds for AP: one value, a list such as 0.5,0.75, or FIRST:LAST:STEP. Default: 0.5:0.95:0.05.
            conf_iou: The IoU that a match needs for precision, recall, --errors and --thresholds. Default: 0.5.
            max_dets: The most detections that AP and AR use for each image and class. AP uses the largest value. Default: 1,10,100.
            area_ranges: Area limits between small, medium and large objects, in pixels. For your own ranges, write NAME=LOW:HIGH for each, with commas between. Default: 32^2,96^2.
            classes: Score only these classes, by name or id.
            class_agnostic: Treat all classes as one.
            boundary_ratio: The width of a boundary, as a share of the image's diagonal. Default: 0.02.
            names: The class names, in the order of their indices. Give a list such as a,b,c, or a text, JSON or YAML file.
            pred_names: The model's own class names, in any form that --names takes, or its config.json. Its classes are then matched to the true ones by name.
            class_map: Renumber or merge predicted classes. Give pairs such as 3=2,bus=car, a shift such as -1, a file of pairs, or a preset (coco91-to-80, coco80-to-91, cityscapes-label-to-train, cityscapes-train-to-label). Start with truth: to change the ground truth instead, or with both: to change both.
            images: The folder of images, for the gallery in the HTML report. Image sizes that the ground truth lacks are read from it too.
            gates: A condition that must hold, such as 'recall[*] >= 0.8'.
            warn: A gate that only warns.
            config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
            baseline: An earlier model to compare with: its report.
            name: The model's name. evalkit compare joins the reports that have the same name.
            commit: The commit that was evaluated. It labels the run in evalkit history.
            date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
            errors: Show where the model fails, and its worst images.
            all_suspects: List every suspect label and every missed object, as --errors-csv does, and not only the first 1,000.
            slices: Show metrics for each group in this table of images.
            slice_by: Slice by these columns only. Without --slices, they are taken from the input's own table.
            thresholds: Find the thresholds with the best F-beta.
            beta: The weight of recall in F-beta. Default: 1.0.
            target_recall: Find thresholds that give this recall.
            target_precision: Find thresholds that give this precision.
            target_fp_per_image: Find thresholds that give at most N false positives per image.
            calibration: Show how well the scores match how often the model is right.
            intervals: Add 95% confidence intervals.
            groups: The column that groups related images, such as those of one patient or video. Intervals and tests then resample whole groups. It is a column of --slices or of the input's own table. The word none says that they are independent.
            resamples: The number of bootstrap resamples. With --models, 0 ranks the models without tests. Default: 1000.
            strict: Also refuse the notes that may point to a mistake, such as no detections.
            allow: Go on in spite of the check with this code, which would refuse the input.
            device: Where to compute: auto, cpu, cuda or cuda:N. The default is EVALKIT_DEVICE, or else auto, which uses a GPU if there is one.
            backend: The array library. One of auto, numpy or torch. Default: auto.
            boundary: Score the outlines too, by boundary IoU.
        """

class TrainerMetrics(trainer.TrainerMetrics):
    """A `compute_metrics` for Hugging Face's Trainer. `report` is that of the last evaluation."""
    def __init__(
        self,
        *,
        per_class: bool = False,
        safe_keys: bool = False,
        names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
        pred_names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
        class_map: str | Sequence[str] | PathLike[str] | Mapping[Any, Any] | None = None,
        threshold: float
        | str
        | Sequence[float | str]
        | Mapping[str, float]
        | Mapping[int, float]
        | None = None,
        top_k: int | str | Sequence[int] | None = None,
        positive: int | str | None = None,
        ignore_index: int | None = None,
        beta: float | None = None,
        multilabel: bool = False,
        scores: Literal["logits", "probabilities", "indices", "raw"] | None = None,
        negate_scores: bool = False,
        pred_key: str | None = None,
        only_images: Any = None,
        skip_images: Any = None,
        gates: str | Sequence[str] | None = None,
        warn: str | Sequence[str] | None = None,
        config: str | PathLike[str] | None = None,
        baseline: Any = None,
        name: str | None = None,
        commit: str | None = None,
        date: str | None = None,
        errors: bool = False,
        all_suspects: bool = False,
        slices: Any = None,
        slice_by: str | Sequence[str] | None = None,
        thresholds: bool = False,
        target_recall: float | None = None,
        target_precision: float | None = None,
        calibration: bool = False,
        images: str | PathLike[str] | None = None,
        gallery: bool = False,
        intervals: bool = False,
        groups: str | None = None,
        resamples: int | None = None,
        strict: bool = False,
        allow: str | Sequence[str] | None = None,
        device: Any = None,
        backend: Literal["auto", "numpy", "torch"] | None = None,
    ) -> None:
        """Each call scores as `classify` does, and returns `report.flat` with these keywords.

        Keyword Args:
            names: The class names, in the order of their indices. Give a list such as a,b,c, or a text, JSON or YAML file.
            pred_names: The model's own class names, in any form that --names takes, or its config.json. Its classes are then matched to the true ones by name.
            class_map: Renumber or merge predicted classes. Give pairs such as 3=2,bus=car, a shift such as -1, a file of pairs, or a preset (coco91-to-80, coco80-to-91, cityscapes-label-to-train, cityscapes-train-to-label). Start with truth: to change the ground truth instead, or with both: to change both.
            threshold: Predict a class when its probability, or raw score, is at least VALUE. Write CLASS=VALUE for one class. Default: probability 0.5.
            top_k: Also report top-k accuracy for these k, such as 2,3. Top-5 is always reported.
            positive: The positive class of a binary task. Default: the second of --names, or the one called 1, yes or true.
            ignore_index: Leave out the rows, tokens or multi-label entries with this label.
            beta: The weight of recall in F-beta. Default: 1.0.
            multilabel: An example can have several classes, given as one column for each class or as tags in one cell.
            scores: How to read the predictions, when evalkit cannot tell from their values. Raw scores, such as anomaly scores, are used as they are. One of logits, probabilities, indices or raw.
            negate_scores: Change the sign of every score, where the lowest should win, as with distances. Thresholds apply after that.
            pred_key: The dict key or the table columns that hold the predictions.
            only_images: Score only the images in this list of ids or file names.
            skip_images: Leave out the images in this list, such as the one that evalkit data --save-leaks writes.
            gates: A condition that must hold, such as 'recall[*] >= 0.9'.
            warn: A gate that only warns.
            config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
            baseline: An earlier model to compare with: its saved report, or its predictions, which also show whether a change is more than noise.
            name: The model's name. evalkit compare joins the reports that have the same name.
            commit: The commit that was evaluated. It labels the run in evalkit history.
            date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
            errors: Show where the model fails, and its worst examples.
            all_suspects: List every suspect label and every missed object, as --errors-csv does, and not only the first 1,000.
            slices: Show metrics for each group in this table of examples.
            slice_by: Slice by these columns only. Without --slices, they are taken from the input's own table.
            thresholds: Find the thresholds with the best F-beta.
            target_recall: Find thresholds that give this recall.
            target_precision: Find thresholds that give this precision.
            calibration: Show how well the scores match how often the model is right.
            images: The folder of images, for the gallery in the HTML report.
            gallery: Like --images, where the ground truth says where its pictures are, as a data.yaml or a folder for each class does.
            intervals: Add 95% confidence intervals.
            groups: The column that groups related examples, such as those of one patient or video. Intervals and tests then resample whole groups. It is a column of --slices or of the input's own table. The word none says that they are independent.
            resamples: The number of bootstrap resamples. With --models, 0 ranks the models without tests. Default: 1000.
            strict: Also refuse the notes that may point to a mistake, such as no detections.
            allow: Go on in spite of the check with this code, which would refuse the input.
            device: Where to compute: auto, cpu, cuda or cuda:N. The default is EVALKIT_DEVICE, or else auto, which uses a GPU if there is one.
            backend: The array library. One of auto, numpy or torch. Default: auto.
        """

def anomaly(
    truth: Any,
    preds: Any,
    *,
    threshold: float | None = None,
    fpr_limit: float | None = None,
    image_scores: Any = None,
    resize: bool = False,
    ignore_index: int | str | Sequence[int] | None = None,
    mask_threshold: float | None = None,
    black_defects: bool = False,
    negate_scores: bool = False,
    truth_suffix: str | None = None,
    pred_suffix: str | None = None,
    gates: str | Sequence[str] | None = None,
    warn: str | Sequence[str] | None = None,
    config: str | PathLike[str] | None = None,
    baseline: Any = None,
    models: bool = False,
    rank_by: str | None = None,
    runs: bool = False,
    folds: bool = False,
    name: str | None = None,
    commit: str | None = None,
    date: str | None = None,
    errors: bool = False,
    all_suspects: bool = False,
    slices: Any = None,
    slice_by: str | Sequence[str] | None = None,
    thresholds: bool = False,
    beta: float | None = None,
    target_recall: float | None = None,
    target_precision: float | None = None,
    images: str | PathLike[str] | None = None,
    gallery: bool = False,
    intervals: bool = False,
    groups: str | None = None,
    resamples: int | None = None,
    encoding: str | None = None,
    strict: bool = False,
    allow: str | Sequence[str] | None = None,
    device: Any = None,
    backend: Literal["auto", "numpy", "torch"] | None = None,
    pred_key: str | None = None,
    label_key: str | None = None,
) -> Report:
    """Score anomaly maps against masks of defects, given as folders or tensors.

    Keyword Args:
        threshold: Reject an image when its score is at least VALUE, in the map's own units. This adds recall, precision and false_reject_rate.
        fpr_limit: The false positive rate up to which AUPRO is measured. Default: 0.3.
        image_scores: A table with each image's name and score. Default: the maximum of its map.
        resize: Scale the predictions to the size of the ground truth.
        ignore_index: The values in the masks that mark unlabelled pixels, such as 255, or the word none.
        mask_threshold: In the masks, a defect is at least this share of white. Default: 0.5 for soft or JPEG masks, and otherwise any value above 0.
        black_defects: The masks show the defects in black, on white.
        negate_scores: Change the sign of every score, where the lowest should win, as with distances. Thresholds apply after that.
        truth_suffix: Read only the ground truth files with this ending.
        pred_suffix: Read only the predictions with this ending.
        gates: A condition that must hold, such as 'image_auroc[*] >= 0.95'.
        warn: A gate that only warns.
        config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
        baseline: An earlier model to compare with: its saved report, or its predictions, which also show whether a change is more than noise.
        models: Each file is a model. Rank them, and recommend the best that passes the gates.
        rank_by: The metric that ranks the models, by its name in the report. Add [CLASS] for one class's metric. Default: the task's main metric.
        runs: Each file of predictions is a fold or a seed. Show their mean and standard deviation.
        folds: Like --runs, but each fold has its own ground truth. Repeat both arguments for each fold.
        name: The model's name. evalkit compare joins the reports that have the same name.
        commit: The commit that was evaluated. It labels the run in evalkit history.
        date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
        errors: Show where the model fails, and its worst images.
        all_suspects: List every suspect label and every missed object, as --errors-csv does, and not only the first 1,000.
        slices: Show metrics for each group in this table of images.
        slice_by: Slice by these columns only. Without --slices, they are taken from the input's own table.
        thresholds: Find the thresholds with the best F-beta.
        beta: The weight of recall in F-beta. Default: 1.0.
        target_recall: Find thresholds that give this recall.
        target_precision: Find thresholds that give this precision.
        images: The folder of images, for the gallery in the HTML report.
        gallery: Like --images, where the ground truth says where its pictures are, as a data.yaml or a folder for each class does.
        intervals: Add 95% confidence intervals.
        groups: The column that groups related images, such as those of one patient or video. Intervals and tests then resample whole groups. It is a column of --slices or of the input's own table. The word none says that they are independent.
        resamples: The number of bootstrap resamples. With --models, 0 ranks the models without tests. Default: 1000.
        encoding: The encoding of the text files, such as cp1252. Default: UTF-8 or UTF-16.
        strict: Also refuse the notes that may point to a mistake, such as no detections.
        allow: Go on in spite of the check with this code, which would refuse the input.
        device: Where to compute: auto, cpu, cuda or cuda:N. The default is EVALKIT_DEVICE, or else auto, which uses a GPU if there is one.
        backend: The array library. One of auto, numpy or torch. Default: auto.
        pred_key: The dict key or the table columns that hold the predictions.
        label_key: The dict key or the table columns that hold the labels.
    """

def classify(
    preds: Any,
    *second: Any,
    labels: Any = None,
    truth: Any = None,
    names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    pred_names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    class_map: str | Sequence[str] | PathLike[str] | Mapping[Any, Any] | None = None,
    threshold: float
    | str
    | Sequence[float | str]
    | Mapping[str, float]
    | Mapping[int, float]
    | None = None,
    top_k: int | str | Sequence[int] | None = None,
    positive: int | str | None = None,
    ignore_index: int | None = None,
    beta: float | None = None,
    multilabel: bool = False,
    scores: Literal["logits", "probabilities", "indices", "raw"] | None = None,
    negate_scores: bool = False,
    pred_key: str | None = None,
    label_key: str | None = None,
    id_key: str | None = None,
    only_images: Any = None,
    skip_images: Any = None,
    gates: str | Sequence[str] | None = None,
    warn: str | Sequence[str] | None = None,
    config: str | PathLike[str] | None = None,
    baseline: Any = None,
    models: bool = False,
    rank_by: str | None = None,
    runs: bool = False,
    folds: bool = False,
    name: str | None = None,
    commit: str | None = None,
    date: str | None = None,
    errors: bool = False,
    all_suspects: bool = False,
    slices: Any = None,
    slice_by: str | Sequence[str] | None = None,
    thresholds: bool = False,
    target_recall: float | None = None,
    target_precision: float | None = None,
    calibration: bool = False,
    images: str | PathLike[str] | None = None,
    gallery: bool = False,
    intervals: bool = False,
    groups: str | None = None,
    resamples: int | None = None,
    encoding: str | None = None,
    strict: bool = False,
    allow: str | Sequence[str] | None = None,
    device: Any = None,
    backend: Literal["auto", "numpy", "torch"] | None = None,
) -> Report:
    """Score logits, probabilities or classes. Leave the truth out if `preds` holds both.

    The predictions come first and the truth second, unlike in scikit-learn. So it is safest to name
    both: `preds=`, and `truth=` or `labels=`. `preds` may be a list of files. With `models` or
    `runs`, here and in the other functions, it is a list or a dict by name.

    An `EvalPrediction` or `PredictionOutput` of Hugging Face holds both, and -100 is left out.

    Keyword Args:
        names: The class names, in the order of their indices. Give a list such as a,b,c, or a text, JSON or YAML file.
        pred_names: The model's own class names, in any form that --names takes, or its config.json. Its classes are then matched to the true ones by name.
        class_map: Renumber or merge predicted classes. Give pairs such as 3=2,bus=car, a shift such as -1, a file of pairs, or a preset (coco91-to-80, coco80-to-91, cityscapes-label-to-train, cityscapes-train-to-label). Start with truth: to change the ground truth instead, or with both: to change both.
        threshold: Predict a class when its probability, or raw score, is at least VALUE. Write CLASS=VALUE for one class. Default: probability 0.5.
        top_k: Also report top-k accuracy for these k, such as 2,3. Top-5 is always reported.
        positive: The positive class of a binary task. Default: the second of --names, or the one called 1, yes or true.
        ignore_index: Leave out the rows, tokens or multi-label entries with this label.
        beta: The weight of recall in F-beta. Default: 1.0.
        multilabel: An example can have several classes, given as one column for each class or as tags in one cell.
        scores: How to read the predictions, when evalkit cannot tell from their values. Raw scores, such as anomaly scores, are used as they are. One of logits, probabilities, indices or raw.
        negate_scores: Change the sign of every score, where the lowest should win, as with distances. Thresholds apply after that.
        pred_key: The dict key or the table columns that hold the predictions.
        label_key: The dict key or the table columns that hold the labels.
        id_key: The column to join the two files on.
        only_images: Score only the images in this list of ids or file names.
        skip_images: Leave out the images in this list, such as the one that evalkit data --save-leaks writes.
        gates: A condition that must hold, such as 'recall[*] >= 0.9'.
        warn: A gate that only warns.
        config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
        baseline: An earlier model to compare with: its saved report, or its predictions, which also show whether a change is more than noise.
        models: Each file is a model. Rank them, and recommend the best that passes the gates.
        rank_by: The metric that ranks the models, by its name in the report. Add [CLASS] for one class's metric. Default: the task's main metric.
        runs: Each file of predictions is a fold or a seed. Show their mean and standard deviation.
        folds: Like --runs, but each fold has its own ground truth. Repeat both arguments for each fold.
        name: The model's name. evalkit compare joins the reports that have the same name.
        commit: The commit that was evaluated. It labels the run in evalkit history.
        date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
        errors: Show where the model fails, and its worst examples.
        all_suspects: List every suspect label and every missed object, as --errors-csv does, and not only the first 1,000.
        slices: Show metrics for each group in this table of examples.
        slice_by: Slice by these columns only. Without --slices, they are taken from the input's own table.
        thresholds: Find the thresholds with the best F-beta.
        target_recall: Find thresholds that give this recall.
        target_precision: Find thresholds that give this precision.
        calibration: Show how well the scores match how often the model is right.
        images: The folder of images, for the gallery in the HTML report.
        gallery: Like --images, where the ground truth says where its pictures are, as a data.yaml or a folder for each class does.
        intervals: Add 95% confidence intervals.
        groups: The column that groups related examples, such as those of one patient or video. Intervals and tests then resample whole groups. It is a column of --slices or of the input's own table. The word none says that they are independent.
        resamples: The number of bootstrap resamples. With --models, 0 ranks the models without tests. Default: 1000.
        encoding: The encoding of the text files, such as cp1252. Default: UTF-8 or UTF-16.
        strict: Also refuse the notes that may point to a mistake, such as no detections.
        allow: Go on in spite of the check with this code, which would refuse the input.
        device: Where to compute: auto, cpu, cuda or cuda:N. The default is EVALKIT_DEVICE, or else auto, which uses a GPU if there is one.
        backend: The array library. One of auto, numpy or torch. Default: auto.
    """

def compare(
    reports: Any,
    *,
    rank_by: str | None = None,
    gates: str | Sequence[str] | None = None,
    warn: str | Sequence[str] | None = None,
    config: str | PathLike[str] | None = None,
    strict: bool = False,
    allow: str | Sequence[str] | None = None,
) -> Report:
    """Rank models by their reports or report files, given as a list or as a dict by name.

    Reports with one name are joined, so that a model's quality meets its speed. In a dict, a name
    can have a list of reports.

    Keyword Args:
        rank_by: The metric that ranks the models, by its name in the report. Add [CLASS] for one class's metric. Default: the task's main metric.
        gates: A condition that must hold, such as 'latency_p95_ms <= 20'.
        warn: A gate that only warns.
        config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
        strict: Also refuse the notes that may point to a mistake, such as no detections.
        allow: Go on in spite of the check with this code, which would refuse the input.
    """

def data(
    dataset: Any,
    *,
    save_leaks: str | PathLike[str] | None = None,
    to_coco: str | PathLike[str] | None = None,
    split: str | None = None,
    margin: float | None = None,
    expected_recall: float | None = None,
    images: str | PathLike[str] | None = None,
    groups: str | None = None,
    slices: Any = None,
    names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    encoding: str | None = None,
    truth_format: Literal[
        "coco",
        "label-studio",
        "labelme",
        "huggingface",
        "list",
        "cvat",
        "voc",
        "dota",
        "voc-results",
        "table",
        "yolo",
        "text",
        "fields",
    ]
    | None = None,
    truth_fields: str | Sequence[str] | Mapping[str, str] | None = None,
    truth_box_format: Literal["xywh", "xyxy", "cxcywh", "yxyx"] | None = None,
    label_key: str | None = None,
    id_key: str | None = None,
    multilabel: bool = False,
    gates: str | Sequence[str] | None = None,
    warn: str | Sequence[str] | None = None,
    config: str | PathLike[str] | None = None,
    baseline: Any = None,
    name: str | None = None,
    commit: str | None = None,
    date: str | None = None,
    strict: bool = False,
    allow: str | Sequence[str] | None = None,
) -> Report:
    """Check a data set for leaks, duplicates, faulty labels and rare classes.

    Give a data.yaml, a folder of splits, or a dict with the ground truth of each split.

    Keyword Args:
        save_leaks: Save the names of one split's leaked images in this file, for --skip-images.
        to_coco: Write one split's ground truth as COCO JSON.
        split: The split for --save-leaks and --to-coco. Default: val.
        margin: How far a class's 95% interval may reach to either side. Default: 0.05.
        expected_recall: The recall at which intervals are worked out. They are widest at 0.5. Default: 0.9.
        images: The folder with the pictures of all splits, if they are not beside their labels.
        groups: The column that groups related images, such as those of one patient or video. A group that is also in training is a leak. It is a column of --slices or of each split's own table.
        slices: The table of all images that has the column of --groups.
        names: The class names, in the order of their indices. Give a list such as a,b,c, or a text, JSON or YAML file.
        encoding: The encoding of the text files, such as cp1252. Default: UTF-8 or UTF-16.
        truth_format: The format of the ground truth, if evalkit does not recognise it. One of coco, label-studio, labelme, huggingface, list, cvat, voc, dota, voc-results, table, yolo, text or fields.
        truth_fields: How the boxes are laid out, as for detect.
        truth_box_format: How the true boxes are written. One of xywh, xyxy, cxcywh or yxyx.
        label_key: The dict key or the table columns that hold the labels.
        id_key: The column that names the pictures.
        multilabel: An example can have several classes, given as one column for each class or as tags in one cell.
        gates: A condition that must hold, such as 'leaked_images == 0'.
        warn: A gate that only warns.
        config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
        baseline: An earlier model to compare with: its saved report.
        name: The model's name. evalkit compare joins the reports that have the same name.
        commit: The commit that was evaluated. It labels the run in evalkit history.
        date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
        strict: Also refuse the notes that may point to a mistake, such as no detections.
        allow: Go on in spite of the check with this code, which would refuse the input.
    """

def detect(
    truth: Any,
    preds: Any,
    *,
    conf: float
    | str
    | Sequence[float | str]
    | Mapping[str, float]
    | Mapping[int, float]
    | None = None,
    protocol: Literal["coco", "voc07", "voc12", "dota", "lvis"] | None = None,
    iou: float | str | Sequence[float] | None = None,
    conf_iou: float | None = None,
    max_dets: int | str | Sequence[int] | None = None,
    area_ranges: str | Sequence[float] | Mapping[str, tuple[float, float]] | None = None,
    classes: int | str | Sequence[int | str] | None = None,
    class_agnostic: bool = False,
    box_format: Literal["xywh", "xyxy", "cxcywh", "yxyx"] | None = None,
    normalized: bool = False,
    resized: int | str | Sequence[int] | None = None,
    letterbox: int | str | Sequence[int] | None = None,
    box_scale: float | None = None,
    classes_from: Literal[0, 1] | None = None,
    names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    pred_names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    class_map: str | Sequence[str] | PathLike[str] | Mapping[Any, Any] | None = None,
    only_images: Any = None,
    skip_images: Any = None,
    truth_box_format: Literal["xywh", "xyxy", "cxcywh", "yxyx"] | None = None,
    truth_format: Literal[
        "coco",
        "label-studio",
        "labelme",
        "huggingface",
        "list",
        "cvat",
        "voc",
        "dota",
        "voc-results",
        "table",
        "yolo",
        "text",
        "fields",
    ]
    | None = None,
    pred_format: Literal[
        "coco",
        "label-studio",
        "labelme",
        "huggingface",
        "list",
        "cvat",
        "voc",
        "dota",
        "voc-results",
        "table",
        "yolo",
        "text",
        "fields",
    ]
    | None = None,
    fields: str | Sequence[str] | Mapping[str, str] | None = None,
    truth_fields: str | Sequence[str] | Mapping[str, str] | None = None,
    split: str | None = None,
    images: str | PathLike[str] | None = None,
    image_ids: Literal["ids", "names"] | None = None,
    skip_unknown_images: bool = False,
    gates: str | Sequence[str] | None = None,
    warn: str | Sequence[str] | None = None,
    config: str | PathLike[str] | None = None,
    baseline: Any = None,
    models: bool = False,
    rank_by: str | None = None,
    runs: bool = False,
    folds: bool = False,
    name: str | None = None,
    commit: str | None = None,
    date: str | None = None,
    errors: bool = False,
    all_suspects: bool = False,
    slices: Any = None,
    slice_by: str | Sequence[str] | None = None,
    thresholds: bool = False,
    beta: float | None = None,
    target_recall: float | None = None,
    target_precision: float | None = None,
    target_fp_per_image: float | None = None,
    calibration: bool = False,
    gallery: bool = False,
    intervals: bool = False,
    groups: str | None = None,
    resamples: int | None = None,
    encoding: str | None = None,
    strict: bool = False,
    allow: str | Sequence[str] | None = None,
    device: Any = None,
    backend: Literal["auto", "numpy", "torch"] | None = None,
    angle_unit: Literal["radians", "degrees", "degrees-ccw"] | None = None,
    oriented: bool = False,
    sigmas: float | str | PathLike[str] | Sequence[float] | None = None,
    keypoints: bool = False,
) -> Report:
    """Score boxes: files, parsed COCO JSON, or a list with a dict of tensors for each image.

    Keyword Args:
        conf: The confidence threshold for precision, recall and the confusion matrix. Write CLASS=VALUE for one class. Default: 0.25.
        protocol: Score by the rules of this benchmark, instead of COCO's. One of coco, voc07, voc12, dota or lvis.
        iou: The IoU thresholds for AP: one value, a list such as 0.5,0.75, or FIRST:LAST:STEP. Default: 0.5:0.95:0.05.
        conf_iou: The IoU that a match needs for precision, recall, --errors and --thresholds. Default: 0.5.
        max_dets: The most detections that AP and AR use for each image and class. AP uses the largest value. Default: 1,10,100.
        area_ranges: Area limits between small, medium and large objects, in pixels. For your own ranges, write NAME=LOW:HIGH for each, with commas between. Default: 32^2,96^2.
        classes: Score only these classes, by name or id.
        class_agnostic: Treat all classes as one.
        box_format: How the predicted boxes are written. One of xywh, xyxy, cxcywh or yxyx.
        normalized: The predicted boxes are fractions of the image's size.
        resized: The boxes were predicted on an image stretched to this size.
        letterbox: The boxes were predicted on an image scaled and padded to this size.
        box_scale: Multiply the predicted coordinates by this number.
        classes_from: Read each predicted class as a position in the list of true classes, starting at N. One of 0 or 1.
        names: The class names, in the order of their indices. Give a list such as a,b,c, or a text, JSON or YAML file.
        pred_names: The model's own class names, in any form that --names takes, or its config.json. Its classes are then matched to the true ones by name.
        class_map: Renumber or merge predicted classes. Give pairs such as 3=2,bus=car, a shift such as -1, a file of pairs, or a preset (coco91-to-80, coco80-to-91, cityscapes-label-to-train, cityscapes-train-to-label). Start with truth: to change the ground truth instead, or with both: to change both.
        only_images: Score only the images in this list of ids or file names.
        skip_images: Leave out the images in this list, such as the one that evalkit data --save-leaks writes.
        truth_box_format: How the true boxes are written. One of xywh, xyxy, cxcywh or yxyx.
        truth_format: The format of the ground truth, if evalkit does not recognise it. One of coco, label-studio, labelme, huggingface, list, cvat, voc, dota, voc-results, table, yolo, text or fields.
        pred_format: The format of the predictions, if evalkit does not recognise it. One of coco, label-studio, labelme, huggingface, list, cvat, voc, dota, voc-results, table, yolo, text or fields.
        fields: How the predictions are laid out. List the columns of a line in order, as x,y,w,h,score,class,_; or pair fields with a table's columns or with paths in JSON, as xmin=topleft.x,class=label. The fields are image class score x y w h cx cy xmin ymin xmax ymax angle.
        truth_fields: As --fields, for the truth.
        split: The split of a data.yaml. Default: val.
        images: The folder of images, for the gallery in the HTML report. Image sizes that the ground truth lacks are read from it too.
        image_ids: Whether the predictions' image ids are the truth's ids or its file names, where they could be both. One of ids or names.
        skip_unknown_images: Leave out predictions on images that the ground truth does not list.
        gates: A condition that must hold, such as 'ap[*] >= 0.3'.
        warn: A gate that only warns.
        config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
        baseline: An earlier model to compare with: its saved report, or its predictions, which also show whether a change is more than noise.
        models: Each file is a model. Rank them, and recommend the best that passes the gates.
        rank_by: The metric that ranks the models, by its name in the report. Add [CLASS] for one class's metric. Default: the task's main metric.
        runs: Each file of predictions is a fold or a seed. Show their mean and standard deviation.
        folds: Like --runs, but each fold has its own ground truth. Repeat both arguments for each fold.
        name: The model's name. evalkit compare joins the reports that have the same name.
        commit: The commit that was evaluated. It labels the run in evalkit history.
        date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
        errors: Show where the model fails, and its worst images.
        all_suspects: List every suspect label and every missed object, as --errors-csv does, and not only the first 1,000.
        slices: Show metrics for each group in this table of images.
        slice_by: Slice by these columns only. Without --slices, they are taken from the input's own table.
        thresholds: Find the thresholds with the best F-beta.
        beta: The weight of recall in F-beta. Default: 1.0.
        target_recall: Find thresholds that give this recall.
        target_precision: Find thresholds that give this precision.
        target_fp_per_image: Find thresholds that give at most N false positives per image.
        calibration: Show how well the scores match how often the model is right.
        gallery: Like --images, where the ground truth says where its pictures are, as a data.yaml or a folder for each class does.
        intervals: Add 95% confidence intervals.
        groups: The column that groups related images, such as those of one patient or video. Intervals and tests then resample whole groups. It is a column of --slices or of the input's own table. The word none says that they are independent.
        resamples: The number of bootstrap resamples. With --models, 0 ranks the models without tests. Default: 1000.
        encoding: The encoding of the text files, such as cp1252. Default: UTF-8 or UTF-16.
        strict: Also refuse the notes that may point to a mistake, such as no detections.
        allow: Go on in spite of the check with this code, which would refuse the input.
        device: Where to compute: auto, cpu, cuda or cuda:N. The default is EVALKIT_DEVICE, or else auto, which uses a GPU if there is one.
        backend: The array library. One of auto, numpy or torch. Default: auto.
        angle_unit: The unit of the angle, for boxes given as cx, cy, w, h, angle. Angles are clockwise on the screen, except with degrees-ccw. One of radians, degrees or degrees-ccw.
        oriented: Score oriented boxes by the IoU of their four corners.
        sigmas: OKS sigmas: one for each keypoint, one for all, or a file. Default: those in data.yaml, or COCO's 17.
        keypoints: Score keypoints, by OKS in place of IoU.
    """

def diff(
    reference: Any,
    other: Any,
    *,
    conf: float
    | str
    | Sequence[float | str]
    | Mapping[str, float]
    | Mapping[int, float]
    | None = None,
    iou: float | None = None,
    names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    pred_names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    class_map: str | Sequence[str] | PathLike[str] | Mapping[Any, Any] | None = None,
    fields: str | Sequence[str] | Mapping[str, str] | None = None,
    box_format: Literal["xywh", "xyxy", "cxcywh", "yxyx"] | None = None,
    reference_box_format: Literal["xywh", "xyxy", "cxcywh", "yxyx"] | None = None,
    normalized: bool = False,
    resized: int | str | Sequence[int] | None = None,
    letterbox: int | str | Sequence[int] | None = None,
    images: str | PathLike[str] | None = None,
    image_ids: Literal["ids", "names"] | None = None,
    gates: str | Sequence[str] | None = None,
    warn: str | Sequence[str] | None = None,
    config: str | PathLike[str] | None = None,
    baseline: Any = None,
    models: bool = False,
    rank_by: str | None = None,
    runs: bool = False,
    folds: bool = False,
    name: str | None = None,
    commit: str | None = None,
    date: str | None = None,
    errors: bool = False,
    all_suspects: bool = False,
    slices: Any = None,
    slice_by: str | Sequence[str] | None = None,
    gallery: bool = False,
    intervals: bool = False,
    groups: str | None = None,
    resamples: int | None = None,
    encoding: str | None = None,
    strict: bool = False,
    allow: str | Sequence[str] | None = None,
    device: Any = None,
    backend: Literal["auto", "numpy", "torch"] | None = None,
    boxes: bool = False,
    masks: bool = False,
    oriented: bool = False,
    ignore_index: int | str | Sequence[int] | None = None,
    resize: bool = False,
    colors: str | PathLike[str] | None = None,
    threshold: float
    | str
    | Sequence[float | str]
    | Mapping[str, float]
    | Mapping[int, float]
    | None = None,
    scores: Literal["logits", "probabilities", "raw"] | None = None,
    pred_key: str | None = None,
    label_maps: bool = False,
    positive: int | str | None = None,
    multilabel: bool = False,
    id_key: str | None = None,
    classifiers: bool = False,
) -> Report:
    """Measure how far two models agree on the same samples, without labels.

    Give each side as `classify`, `detect` or `segment` takes predictions.

    Keyword Args:
        conf: The score from which a detection needs a partner, which may have any score. Write CLASS=VALUE for one class. Default: 0.25.
        iou: The IoU that makes two detections partners. Default: 0.5.
        names: The class names, in the order of their indices. Give a list such as a,b,c, or a text, JSON or YAML file.
        pred_names: OTHER's class names, if its numbers are not the reference's. Give them in any form that --names takes.
        class_map: Renumber OTHER's classes. Give pairs such as 3=2,bus=car, a shift such as -1, a file of pairs, or a preset.
        fields: How both sides are laid out, as for detect.
        box_format: How the boxes are written. One of xywh, xyxy, cxcywh or yxyx.
        reference_box_format: How the reference's boxes are written, if not as OTHER's are. One of xywh, xyxy, cxcywh or yxyx.
        normalized: OTHER's boxes are fractions of the image's size.
        resized: OTHER's boxes are on an image stretched to this size.
        letterbox: OTHER's boxes are on an image scaled and padded to this size.
        images: The folder of images, for the gallery in the HTML report.
        image_ids: Whether to join the images by their ids or by their file names. One of ids or names.
        gates: A condition that must hold, such as 'agreement >= 0.99'.
        warn: A gate that only warns.
        config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
        baseline: An earlier model to compare with: its saved report, or its predictions, which also show whether a change is more than noise.
        models: Each file is a model. Rank them, and recommend the best that passes the gates.
        rank_by: The metric that ranks the models, by its name in the report. Add [CLASS] for one class's metric. Default: the task's main metric.
        runs: Each file of predictions is a fold or a seed. Show their mean and standard deviation.
        folds: Like --runs, but each fold has its own ground truth. Repeat both arguments for each fold.
        name: The model's name. evalkit compare joins the reports that have the same name.
        commit: The commit that was evaluated. It labels the run in evalkit history.
        date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
        errors: Show where the model fails, and its worst examples or images.
        all_suspects: List every suspect label and every missed object, as --errors-csv does, and not only the first 1,000.
        slices: Show metrics for each group in this table of examples or images.
        slice_by: Slice by these columns only. Without --slices, they are taken from the input's own table.
        gallery: Like --images, where the ground truth says where its pictures are, as a data.yaml or a folder for each class does.
        intervals: Add 95% confidence intervals.
        groups: The column that groups related examples or images, such as those of one patient or video. Intervals and tests then resample whole groups. It is a column of --slices or of the input's own table. The word none says that they are independent.
        resamples: The number of bootstrap resamples. With --models, 0 ranks the models without tests. Default: 1000.
        encoding: The encoding of the text files, such as cp1252. Default: UTF-8 or UTF-16.
        strict: Also refuse the notes that may point to a mistake, such as no detections.
        allow: Go on in spite of the check with this code, which would refuse the input.
        device: Where to compute: auto, cpu, cuda or cuda:N. The default is EVALKIT_DEVICE, or else auto, which uses a GPU if there is one.
        backend: The array library. One of auto, numpy or torch. Default: auto.
        boxes: Compare boxes, whatever the files seem to hold.
        masks: Compare masks, whatever the files seem to hold.
        oriented: Compare oriented boxes, whatever the files seem to hold.
        ignore_index: Leave out the pixels that have these labels in the reference, such as 255.
        resize: Scale OTHER's maps to the reference's.
        colors: For RGB masks: a file with a line 'name R G B' for each class.
        threshold: Decide for a class when its probability, or raw score, is at least VALUE. A classifier also takes CLASS=VALUE. Default: probability 0.5.
        scores: How to read the predictions, when evalkit cannot tell from their values. Raw scores, such as anomaly scores, are used as they are. One of logits, probabilities or raw.
        pred_key: The dict key or the table columns to compare.
        label_maps: Compare label maps, whatever the files seem to hold.
        positive: The class that a single score, or one --threshold, is for.
        multilabel: An example can have several classes, given as one column for each class or as tags in one cell.
        id_key: The column to join the two files on.
        classifiers: Compare classifiers, whatever the files seem to hold.
    """

def evaluate_classifier(
    model: nn.Module | str | PathLike[str],
    loader: Iterable[Any],
    *,
    weights: str | PathLike[str] | None = None,
    progress: bool = True,
    distributed: bool = True,
    names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    pred_names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    class_map: str | Sequence[str] | PathLike[str] | Mapping[Any, Any] | None = None,
    threshold: float
    | str
    | Sequence[float | str]
    | Mapping[str, float]
    | Mapping[int, float]
    | None = None,
    top_k: int | str | Sequence[int] | None = None,
    positive: int | str | None = None,
    ignore_index: int | None = None,
    beta: float | None = None,
    multilabel: bool = False,
    scores: Literal["logits", "probabilities", "indices", "raw"] | None = None,
    negate_scores: bool = False,
    gates: str | Sequence[str] | None = None,
    warn: str | Sequence[str] | None = None,
    config: str | PathLike[str] | None = None,
    baseline: Any = None,
    name: str | None = None,
    commit: str | None = None,
    date: str | None = None,
    errors: bool = False,
    all_suspects: bool = False,
    slices: Any = None,
    slice_by: str | Sequence[str] | None = None,
    thresholds: bool = False,
    target_recall: float | None = None,
    target_precision: float | None = None,
    calibration: bool = False,
    images: str | PathLike[str] | None = None,
    intervals: bool = False,
    groups: str | None = None,
    resamples: int | None = None,
    strict: bool = False,
    allow: str | Sequence[str] | None = None,
    device: Any = None,
    backend: Literal["auto", "numpy", "torch"] | None = None,
) -> Report:
    """Run `model` where it is, in eval mode and without gradients, and score it as `classify` does.

    Each module's mode is restored. The progress bar shows only on a terminal. With a
    DistributedSampler, every rank gets the report of the whole set, without the padding.

    `model` may also be a path or a name, as `predict` takes it, with `weights` for a Python file.
    It then runs on `device`, and its classes are joined by name to any that the loader names.

    Keyword Args:
        names: The class names, in the order of their indices. Give a list such as a,b,c, or a text, JSON or YAML file.
        pred_names: The model's own class names, in any form that --names takes, or its config.json. Its classes are then matched to the true ones by name.
        class_map: Renumber or merge predicted classes. Give pairs such as 3=2,bus=car, a shift such as -1, a file of pairs, or a preset (coco91-to-80, coco80-to-91, cityscapes-label-to-train, cityscapes-train-to-label). Start with truth: to change the ground truth instead, or with both: to change both.
        threshold: Predict a class when its probability, or raw score, is at least VALUE. Write CLASS=VALUE for one class. Default: probability 0.5.
        top_k: Also report top-k accuracy for these k, such as 2,3. Top-5 is always reported.
        positive: The positive class of a binary task. Default: the second of --names, or the one called 1, yes or true.
        ignore_index: Leave out the rows, tokens or multi-label entries with this label.
        beta: The weight of recall in F-beta. Default: 1.0.
        multilabel: An example can have several classes, given as one column for each class or as tags in one cell.
        scores: How to read the predictions, when evalkit cannot tell from their values. Raw scores, such as anomaly scores, are used as they are. One of logits, probabilities, indices or raw.
        negate_scores: Change the sign of every score, where the lowest should win, as with distances. Thresholds apply after that.
        gates: A condition that must hold, such as 'recall[*] >= 0.9'.
        warn: A gate that only warns.
        config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
        baseline: An earlier model to compare with: its report.
        name: The model's name. evalkit compare joins the reports that have the same name.
        commit: The commit that was evaluated. It labels the run in evalkit history.
        date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
        errors: Show where the model fails, and its worst examples.
        all_suspects: List every suspect label and every missed object, as --errors-csv does, and not only the first 1,000.
        slices: Show metrics for each group in this table of examples.
        slice_by: Slice by these columns only. Without --slices, they are taken from the input's own table.
        thresholds: Find the thresholds with the best F-beta.
        target_recall: Find thresholds that give this recall.
        target_precision: Find thresholds that give this precision.
        calibration: Show how well the scores match how often the model is right.
        images: The folder of images, for the gallery in the HTML report.
        intervals: Add 95% confidence intervals.
        groups: The column that groups related examples, such as those of one patient or video. Intervals and tests then resample whole groups. It is a column of --slices or of the input's own table. The word none says that they are independent.
        resamples: The number of bootstrap resamples. With --models, 0 ranks the models without tests. Default: 1000.
        strict: Also refuse the notes that may point to a mistake, such as no detections.
        allow: Go on in spite of the check with this code, which would refuse the input.
        device: Where to compute: auto, cpu, cuda or cuda:N. The default is EVALKIT_DEVICE, or else auto, which uses a GPU if there is one.
        backend: The array library. One of auto, numpy or torch. Default: auto.
    """

def evaluate_detector(
    model: nn.Module | str | PathLike[str],
    loader: Iterable[Any],
    *,
    weights: str | PathLike[str] | None = None,
    postprocess: Callable[[Any, Any], Any] | None = None,
    masks: bool = False,
    progress: bool = True,
    distributed: bool = True,
    conf: float
    | str
    | Sequence[float | str]
    | Mapping[str, float]
    | Mapping[int, float]
    | None = None,
    protocol: Literal["coco", "voc07", "voc12", "dota", "lvis"] | None = None,
    iou: float | str | Sequence[float] | None = None,
    conf_iou: float | None = None,
    max_dets: int | str | Sequence[int] | None = None,
    area_ranges: str | Sequence[float] | Mapping[str, tuple[float, float]] | None = None,
    classes: int | str | Sequence[int | str] | None = None,
    class_agnostic: bool = False,
    sigmas: float | str | PathLike[str] | Sequence[float] | None = None,
    box_format: Literal["xywh", "xyxy", "cxcywh", "yxyx"] | None = None,
    names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    pred_names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    class_map: str | Sequence[str] | PathLike[str] | Mapping[Any, Any] | None = None,
    truth_box_format: Literal["xywh", "xyxy", "cxcywh", "yxyx"] | None = None,
    images: str | PathLike[str] | None = None,
    gates: str | Sequence[str] | None = None,
    warn: str | Sequence[str] | None = None,
    config: str | PathLike[str] | None = None,
    baseline: Any = None,
    name: str | None = None,
    commit: str | None = None,
    date: str | None = None,
    errors: bool = False,
    all_suspects: bool = False,
    slices: Any = None,
    slice_by: str | Sequence[str] | None = None,
    thresholds: bool = False,
    beta: float | None = None,
    target_recall: float | None = None,
    target_precision: float | None = None,
    target_fp_per_image: float | None = None,
    calibration: bool = False,
    intervals: bool = False,
    groups: str | None = None,
    resamples: int | None = None,
    strict: bool = False,
    allow: str | Sequence[str] | None = None,
    device: Any = None,
    backend: Literal["auto", "numpy", "torch"] | None = None,
    keypoints: bool = False,
    angle_unit: Literal["radians", "degrees", "degrees-ccw"] | None = None,
    oriented: bool = False,
    boundary_ratio: float | None = None,
    boundary: bool = False,
) -> Report:
    """Run `model` as `evaluate_classifier` does, and score its boxes; with `masks`, its masks.

    A batch is (images, targets). The targets and the model's output have a dict for each image, as
    a `BoxAccumulator` takes them. For any other output, `postprocess(output, batch)` returns those.

    Keyword Args:
        conf: The confidence threshold for precision, recall and the confusion matrix. Write CLASS=VALUE for one class. Default: 0.25.
        protocol: Score by the rules of this benchmark, instead of COCO's. One of coco, voc07, voc12, dota or lvis.
        iou: The IoU thresholds for AP: one value, a list such as 0.5,0.75, or FIRST:LAST:STEP. Default: 0.5:0.95:0.05.
        conf_iou: The IoU that a match needs for precision, recall, --errors and --thresholds. Default: 0.5.
        max_dets: The most detections that AP and AR use for each image and class. AP uses the largest value. Default: 1,10,100.
        area_ranges: Area limits between small, medium and large objects, in pixels. For your own ranges, write NAME=LOW:HIGH for each, with commas between. Default: 32^2,96^2.
        classes: Score only these classes, by name or id.
        class_agnostic: Treat all classes as one.
        sigmas: OKS sigmas: one for each keypoint, one for all, or a file. Default: those in data.yaml, or COCO's 17.
        box_format: How the predicted boxes are written. One of xywh, xyxy, cxcywh or yxyx.
        names: The class names, in the order of their indices. Give a list such as a,b,c, or a text, JSON or YAML file.
        pred_names: The model's own class names, in any form that --names takes, or its config.json. Its classes are then matched to the true ones by name.
        class_map: Renumber or merge predicted classes. Give pairs such as 3=2,bus=car, a shift such as -1, a file of pairs, or a preset (coco91-to-80, coco80-to-91, cityscapes-label-to-train, cityscapes-train-to-label). Start with truth: to change the ground truth instead, or with both: to change both.
        truth_box_format: How the true boxes are written. One of xywh, xyxy, cxcywh or yxyx.
        images: The folder of images, for the gallery in the HTML report. Image sizes that the ground truth lacks are read from it too.
        gates: A condition that must hold, such as 'ap[*] >= 0.3'.
        warn: A gate that only warns.
        config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
        baseline: An earlier model to compare with: its report.
        name: The model's name. evalkit compare joins the reports that have the same name.
        commit: The commit that was evaluated. It labels the run in evalkit history.
        date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
        errors: Show where the model fails, and its worst images.
        all_suspects: List every suspect label and every missed object, as --errors-csv does, and not only the first 1,000.
        slices: Show metrics for each group in this table of images.
        slice_by: Slice by these columns only. Without --slices, they are taken from the input's own table.
        thresholds: Find the thresholds with the best F-beta.
        beta: The weight of recall in F-beta. Default: 1.0.
        target_recall: Find thresholds that give this recall.
        target_precision: Find thresholds that give this precision.
        target_fp_per_image: Find thresholds that give at most N false positives per image.
        calibration: Show how well the scores match how often the model is right.
        intervals: Add 95% confidence intervals.
        groups: The column that groups related images, such as those of one patient or video. Intervals and tests then resample whole groups. It is a column of --slices or of the input's own table. The word none says that they are independent.
        resamples: The number of bootstrap resamples. With --models, 0 ranks the models without tests. Default: 1000.
        strict: Also refuse the notes that may point to a mistake, such as no detections.
        allow: Go on in spite of the check with this code, which would refuse the input.
        device: Where to compute: auto, cpu, cuda or cuda:N. The default is EVALKIT_DEVICE, or else auto, which uses a GPU if there is one.
        backend: The array library. One of auto, numpy or torch. Default: auto.
        keypoints: Score keypoints, by OKS in place of IoU.
        angle_unit: The unit of the angle, for boxes given as cx, cy, w, h, angle. Angles are clockwise on the screen, except with degrees-ccw. One of radians, degrees or degrees-ccw.
        oriented: Score oriented boxes by the IoU of their four corners.
        boundary_ratio: The width of a boundary, as a share of the image's diagonal. Default: 0.02.
        boundary: Score the outlines too, by boundary IoU.
    """

def evaluate_segmenter(
    model: nn.Module | str | PathLike[str],
    loader: Iterable[Any],
    *,
    weights: str | PathLike[str] | None = None,
    postprocess: Callable[[Any, Any], Any] | None = None,
    progress: bool = True,
    distributed: bool = True,
    names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    pred_names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    class_map: str | Sequence[str] | PathLike[str] | Mapping[Any, Any] | None = None,
    ignore_index: int | str | Sequence[int] | None = None,
    resize: bool = False,
    threshold: float | None = None,
    scores: Literal["logits", "probabilities", "raw"] | None = None,
    background: int | str | None = None,
    multilabel: bool = False,
    per_case: bool = False,
    per_object: bool = False,
    instance_ids: bool = False,
    iou: float | str | None = None,
    min_size: int | None = None,
    object_sizes: str | Sequence[float] | None = None,
    boundary: bool = False,
    boundary_ratio: float | None = None,
    tolerance: float
    | str
    | Sequence[float | str]
    | Mapping[str, float]
    | Mapping[int, float]
    | None = None,
    spacing: str | Sequence[float] | None = None,
    gates: str | Sequence[str] | None = None,
    warn: str | Sequence[str] | None = None,
    config: str | PathLike[str] | None = None,
    baseline: Any = None,
    name: str | None = None,
    commit: str | None = None,
    date: str | None = None,
    errors: bool = False,
    all_suspects: bool = False,
    slices: Any = None,
    slice_by: str | Sequence[str] | None = None,
    images: str | PathLike[str] | None = None,
    intervals: bool = False,
    groups: str | None = None,
    resamples: int | None = None,
    strict: bool = False,
    allow: str | Sequence[str] | None = None,
    device: Any = None,
    backend: Literal["auto", "numpy", "torch"] | None = None,
) -> Report:
    """Run `model` as `evaluate_classifier` does, and score its label maps as `segment` does.

    A batch is (images, label maps). The model returns scores, alone or as `out` or `logits`. For
    any other output, `postprocess(output, batch)` returns the scores or the label maps.

    Keyword Args:
        names: The class names, in the order of their indices. Give a list such as a,b,c, or a text, JSON or YAML file.
        pred_names: The model's own class names, in any form that --names takes, or its config.json. Its classes are then matched to the true ones by name.
        class_map: Renumber or merge predicted classes. Give pairs such as 3=2,bus=car, a shift such as -1, a file of pairs, or a preset (coco91-to-80, coco80-to-91, cityscapes-label-to-train, cityscapes-train-to-label). Start with truth: to change the ground truth instead, or with both: to change both.
        ignore_index: The labels to leave out, such as 0,255, or the word none. Default: 255, unless the masks are binary.
        resize: Scale the predictions to the size of the ground truth.
        threshold: A pixel is foreground when its probability, or raw score, is at least VALUE. In soft and JPEG masks, white is 1. Default: 0.5.
        scores: How to read the predictions, when evalkit cannot tell from their values. Raw scores, such as anomaly scores, are used as they are. One of logits, probabilities or raw.
        background: A class to leave out of the means. Confusing it with another class still counts as a mistake. Default: none, or 0 with --per-case or --per-object.
        multilabel: The classes overlap. Both sides have a channel for each, which is decided on its own at --threshold.
        per_case: Add Dice and surface distances for each image or volume.
        per_object: Count the connected pieces of each class, such as lesions. They match at --iou, which is then one value, by default 0.5.
        instance_ids: Each value but 0 is one object, as Cellpose and StarDist write them. Match and count those.
        iou: The IoU that a match of two objects needs. 0 accepts any overlap. Default: 0.5.
        min_size: Leave out the objects of fewer pixels, on both sides.
        object_sizes: The sizes at which medium and large objects begin: in pixels, or as an area or volume where there is a spacing. Default: 100,1000.
        boundary: Score the outlines too, by boundary IoU.
        boundary_ratio: The width of a boundary, as a share of the image's diagonal. Default: 0.02.
        tolerance: Add surface Dice, for which two surfaces agree within this distance. Write CLASS=VALUE for one class.
        spacing: The size of a pixel along each axis, such as 3,0.7,0.7. Three values make an array a volume. Default: the NIfTI header's, or 1.
        gates: A condition that must hold, such as 'recall[*] >= 0.8'.
        warn: A gate that only warns.
        config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
        baseline: An earlier model to compare with: its report.
        name: The model's name. evalkit compare joins the reports that have the same name.
        commit: The commit that was evaluated. It labels the run in evalkit history.
        date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
        errors: Show where the model fails, and its worst images.
        all_suspects: List every suspect label and every missed object, as --errors-csv does, and not only the first 1,000.
        slices: Show metrics for each group in this table of images.
        slice_by: Slice by these columns only. Without --slices, they are taken from the input's own table.
        images: The folder of images, for the gallery in the HTML report.
        intervals: Add 95% confidence intervals.
        groups: The column that groups related images, such as those of one patient or video. Intervals and tests then resample whole groups. It is a column of --slices or of the input's own table. The word none says that they are independent.
        resamples: The number of bootstrap resamples. With --models, 0 ranks the models without tests. Default: 1000.
        strict: Also refuse the notes that may point to a mistake, such as no detections.
        allow: Go on in spite of the check with this code, which would refuse the input.
        device: Where to compute: auto, cpu, cuda or cuda:N. The default is EVALKIT_DEVICE, or else auto, which uses a GPU if there is one.
        backend: The array library. One of auto, numpy or torch. Default: auto.
    """

def history(
    reports: Any, *, metrics: str | Sequence[str] | None = None, min_drop: float | None = None
) -> History:
    """Follow metrics and gates over reports or report files, given as a list or a dict by label.

    The runs are ordered by their `date` if all have one, or else as given.

    Keyword Args:
        metrics: A metric to follow. Add [CLASS] for one class's. Default: the task's main metrics, and those that the last run gates.
        min_drop: Mark only drops larger than this. For counts and sizes it is a share of the value, and for times ten times that share. Default: 0.01.
    """

def load_report(
    path: str | PathLike[str],
    *,
    gates: str | Sequence[str] | None = None,
    warn: str | Sequence[str] | None = None,
    config: str | PathLike[str] | None = None,
    baseline: Any = None,
    name: str | None = None,
    commit: str | None = None,
    date: str | None = None,
    strict: bool = False,
    allow: str | Sequence[str] | None = None,
) -> Report:
    """Open a saved JSON report, and compare or gate it again if the keywords say so.

    Keyword Args:
        gates: A condition that must hold, such as 'map >= baseline - 0.01'.
        warn: A gate that only warns.
        config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
        baseline: An earlier model to compare with: its saved report.
        name: The model's name. evalkit compare joins the reports that have the same name.
        commit: The commit that was evaluated. It labels the run in evalkit history.
        date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
        strict: Also refuse the notes that may point to a mistake, such as no detections.
        allow: Go on in spite of the check with this code, which would refuse the input.
    """

def predict(
    model: Any,
    pictures: str | PathLike[str],
    output: str | PathLike[str],
    *,
    progress: bool = True,
    distributed: bool = True,
    preprocess: Any = None,
    names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    postprocess: Any = None,
    weights: str | PathLike[str] | None = None,
    args: Mapping[str, Any] | None = None,
    dtype: Any = None,
    images: str | PathLike[str] | None = None,
    split: str | None = None,
    device: Any = None,
    batch_size: int | None = None,
    workers: int | None = None,
) -> str:
    """Run a model on pictures, save its predictions at `output`, and return that path.

    `model` is whatever the command takes, or a `torch.nn.Module`, of which a copy is run.
    `preprocess` and `postprocess` may be functions. In a process group every rank must call this,
    and each takes a share, unless `distributed=False`.

    Keyword Args:
        preprocess: How to prepare a picture, if the model does not say. Give steps such as resize=256,crop=224,normalize=imagenet. Or give a Python file, or a Hugging Face or timm model, whose preprocessing, postprocessing and class names to use.
        names: The class names, in the order of their indices. Give a list such as a,b,c, or a text, JSON or YAML file.
        postprocess: A Python file whose function postprocess turns an unusual output into a usual one.
        weights: A state dict to load.
        args: An argument for the model's class or function.
        dtype: Cast to float32, float16 or bfloat16.
        images: The folder of a COCO file's pictures.
        split: The split of a data.yaml. Default: val.
        device: Where to compute: auto, cpu, mps, cuda or cuda:N. The default is EVALKIT_DEVICE, or else auto, which uses a GPU if there is one.
        batch_size: Pictures in a batch. Default: up to 32, and fewer if they are large.
        workers: How many cores decode pictures beside the model. Default: up to 8.
    """

def segment(
    truth: Any,
    preds: Any,
    *,
    truth_pngs: str | PathLike[str] | None = None,
    pred_pngs: str | PathLike[str] | None = None,
    pred_names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    class_map: str | Sequence[str] | PathLike[str] | Mapping[Any, Any] | None = None,
    only_images: Any = None,
    skip_images: Any = None,
    resize: bool = False,
    skip_unknown_images: bool = False,
    gates: str | Sequence[str] | None = None,
    warn: str | Sequence[str] | None = None,
    config: str | PathLike[str] | None = None,
    baseline: Any = None,
    models: bool = False,
    rank_by: str | None = None,
    runs: bool = False,
    folds: bool = False,
    name: str | None = None,
    commit: str | None = None,
    date: str | None = None,
    errors: bool = False,
    all_suspects: bool = False,
    slices: Any = None,
    slice_by: str | Sequence[str] | None = None,
    images: str | PathLike[str] | None = None,
    gallery: bool = False,
    intervals: bool = False,
    groups: str | None = None,
    resamples: int | None = None,
    encoding: str | None = None,
    strict: bool = False,
    allow: str | Sequence[str] | None = None,
    device: Any = None,
    backend: Literal["auto", "numpy", "torch"] | None = None,
    conf: float
    | str
    | Sequence[float | str]
    | Mapping[str, float]
    | Mapping[int, float]
    | None = None,
    protocol: Literal["coco", "voc07", "voc12", "dota", "lvis"] | None = None,
    iou: float | str | Sequence[float] | None = None,
    conf_iou: float | None = None,
    max_dets: int | str | Sequence[int] | None = None,
    area_ranges: str | Sequence[float] | Mapping[str, tuple[float, float]] | None = None,
    classes: int | str | Sequence[int | str] | None = None,
    class_agnostic: bool = False,
    classes_from: Literal[0, 1] | None = None,
    names: str | PathLike[str] | Sequence[str] | Mapping[int, str] | None = None,
    truth_format: Literal[
        "coco",
        "label-studio",
        "labelme",
        "huggingface",
        "list",
        "cvat",
        "voc",
        "dota",
        "voc-results",
        "table",
        "yolo",
        "text",
        "fields",
    ]
    | None = None,
    pred_format: Literal[
        "coco",
        "label-studio",
        "labelme",
        "huggingface",
        "list",
        "cvat",
        "voc",
        "dota",
        "voc-results",
        "table",
        "yolo",
        "text",
        "fields",
    ]
    | None = None,
    fields: str | Sequence[str] | Mapping[str, str] | None = None,
    truth_fields: str | Sequence[str] | Mapping[str, str] | None = None,
    split: str | None = None,
    image_ids: Literal["ids", "names"] | None = None,
    thresholds: bool = False,
    beta: float | None = None,
    target_recall: float | None = None,
    target_precision: float | None = None,
    target_fp_per_image: float | None = None,
    calibration: bool = False,
    boundary_ratio: float | None = None,
    boundary: bool = False,
    ignore_index: int | str | Sequence[int] | None = None,
    threshold: float | None = None,
    scores: Literal["logits", "probabilities", "raw"] | None = None,
    background: int | str | None = None,
    multilabel: bool = False,
    per_case: bool = False,
    per_object: bool = False,
    instance_ids: bool = False,
    min_size: int | None = None,
    object_sizes: str | Sequence[float] | None = None,
    tolerance: float
    | str
    | Sequence[float | str]
    | Mapping[str, float]
    | Mapping[int, float]
    | None = None,
    spacing: str | Sequence[float] | None = None,
    colors: str | PathLike[str] | None = None,
    truth_suffix: str | None = None,
    pred_suffix: str | None = None,
    pred_key: str | None = None,
    label_key: str | None = None,
) -> Report:
    """Score instance masks, given as for `detect`; or label maps, as folders or tensors.

    Keyword Args:
        truth_pngs: The ground truth's PNGs. Default: the folder named like its JSON.
        pred_pngs: The predictions' PNGs. Default: the folder named like their JSON.
        pred_names: The model's own class names, in any form that --names takes, or its config.json. Its classes are then matched to the true ones by name.
        class_map: Renumber or merge predicted classes. Give pairs such as 3=2,bus=car, a shift such as -1, a file of pairs, or a preset (coco91-to-80, coco80-to-91, cityscapes-label-to-train, cityscapes-train-to-label). Start with truth: to change the ground truth instead, or with both: to change both.
        only_images: Score only the images in this list of ids or file names.
        skip_images: Leave out the images in this list, such as the one that evalkit data --save-leaks writes.
        resize: Scale the predictions to the size of the ground truth.
        skip_unknown_images: Leave out predictions on images that the ground truth does not list.
        gates: A condition that must hold, such as 'recall[*] >= 0.8'.
        warn: A gate that only warns.
        config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
        baseline: An earlier model to compare with: its saved report, or its predictions, which also show whether a change is more than noise.
        models: Each file is a model. Rank them, and recommend the best that passes the gates.
        rank_by: The metric that ranks the models, by its name in the report. Add [CLASS] for one class's metric. Default: the task's main metric.
        runs: Each file of predictions is a fold or a seed. Show their mean and standard deviation.
        folds: Like --runs, but each fold has its own ground truth. Repeat both arguments for each fold.
        name: The model's name. evalkit compare joins the reports that have the same name.
        commit: The commit that was evaluated. It labels the run in evalkit history.
        date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
        errors: Show where the model fails, and its worst images.
        all_suspects: List every suspect label and every missed object, as --errors-csv does, and not only the first 1,000.
        slices: Show metrics for each group in this table of images.
        slice_by: Slice by these columns only. Without --slices, they are taken from the input's own table.
        images: The folder of images, for the gallery in the HTML report.
        gallery: Like --images, where the ground truth says where its pictures are, as a data.yaml or a folder for each class does.
        intervals: Add 95% confidence intervals.
        groups: The column that groups related images, such as those of one patient or video. Intervals and tests then resample whole groups. It is a column of --slices or of the input's own table. The word none says that they are independent.
        resamples: The number of bootstrap resamples. With --models, 0 ranks the models without tests. Default: 1000.
        encoding: The encoding of the text files, such as cp1252. Default: UTF-8 or UTF-16.
        strict: Also refuse the notes that may point to a mistake, such as no detections.
        allow: Go on in spite of the check with this code, which would refuse the input.
        device: Where to compute: auto, cpu, cuda or cuda:N. The default is EVALKIT_DEVICE, or else auto, which uses a GPU if there is one.
        backend: The array library. One of auto, numpy or torch. Default: auto.
        conf: The confidence threshold for precision, recall and the confusion matrix. Write CLASS=VALUE for one class. Default: 0.25.
        protocol: Score by the rules of this benchmark, instead of COCO's. One of coco, voc07, voc12, dota or lvis.
        iou: The IoU thresholds for AP: one value, a list such as 0.5,0.75, or FIRST:LAST:STEP. Default: 0.5:0.95:0.05.
        conf_iou: The IoU that a match needs for precision, recall, --errors and --thresholds. Default: 0.5.
        max_dets: The most detections that AP and AR use for each image and class. AP uses the largest value. Default: 1,10,100.
        area_ranges: Area limits between small, medium and large objects, in pixels. For your own ranges, write NAME=LOW:HIGH for each, with commas between. Default: 32^2,96^2.
        classes: Score only these classes, by name or id.
        class_agnostic: Treat all classes as one.
        classes_from: Read each predicted class as a position in the list of true classes, starting at N. One of 0 or 1.
        names: The class names, in the order of their indices. Give a list such as a,b,c, or a text, JSON or YAML file.
        truth_format: The format of the ground truth, if evalkit does not recognise it. One of coco, label-studio, labelme, huggingface, list, cvat, voc, dota, voc-results, table, yolo, text or fields.
        pred_format: The format of the predictions, if evalkit does not recognise it. One of coco, label-studio, labelme, huggingface, list, cvat, voc, dota, voc-results, table, yolo, text or fields.
        fields: How the predictions are laid out. List the columns of a line in order, as x,y,w,h,score,class,_; or pair fields with a table's columns or with paths in JSON, as xmin=topleft.x,class=label. The fields are image class score x y w h cx cy xmin ymin xmax ymax angle.
        truth_fields: As --fields, for the truth.
        split: The split of a data.yaml. Default: val.
        image_ids: Whether the predictions' image ids are the truth's ids or its file names, where they could be both. One of ids or names.
        thresholds: Find the thresholds with the best F-beta.
        beta: The weight of recall in F-beta. Default: 1.0.
        target_recall: Find thresholds that give this recall.
        target_precision: Find thresholds that give this precision.
        target_fp_per_image: Find thresholds that give at most N false positives per image.
        calibration: Show how well the scores match how often the model is right.
        boundary_ratio: The width of a boundary, as a share of the image's diagonal. Default: 0.02.
        boundary: Score the outlines too, by boundary IoU.
        ignore_index: The labels to leave out, such as 0,255, or the word none. Default: 255, unless the masks are binary.
        threshold: A pixel is foreground when its probability, or raw score, is at least VALUE. In soft and JPEG masks, white is 1. Default: 0.5.
        scores: How to read the predictions, when evalkit cannot tell from their values. Raw scores, such as anomaly scores, are used as they are. One of logits, probabilities or raw.
        background: A class to leave out of the means. Confusing it with another class still counts as a mistake. Default: none, or 0 with --per-case or --per-object.
        multilabel: The classes overlap. Both sides have a channel for each, which is decided on its own at --threshold.
        per_case: Add Dice and surface distances for each image or volume.
        per_object: Count the connected pieces of each class, such as lesions. They match at --iou, which is then one value, by default 0.5.
        instance_ids: Each value but 0 is one object, as Cellpose and StarDist write them. Match and count those.
        min_size: Leave out the objects of fewer pixels, on both sides.
        object_sizes: The sizes at which medium and large objects begin: in pixels, or as an area or volume where there is a spacing. Default: 100,1000.
        tolerance: Add surface Dice, for which two surfaces agree within this distance. Write CLASS=VALUE for one class.
        spacing: The size of a pixel along each axis, such as 3,0.7,0.7. Three values make an array a volume. Default: the NIfTI header's, or 1.
        colors: For RGB masks: a file with a line 'name R G B' for each class.
        truth_suffix: Read only the ground truth files with this ending.
        pred_suffix: Read only the predictions with this ending.
        pred_key: The dict key or the table columns that hold the predictions.
        label_key: The dict key or the table columns that hold the labels.
    """

def speed(
    model: Any,
    *,
    input_shape: str | Sequence[str] | Sequence[int] | Sequence[Sequence[int]] | None = None,
    example_inputs: Any = None,
    batch_size: int | str | Sequence[int] | None = None,
    layers: bool = False,
    depth: int | None = None,
    args: Mapping[str, Any] | None = None,
    weights: str | PathLike[str] | None = None,
    batch_axis: int | None = None,
    dtype: Any = None,
    autocast: bool = False,
    channels_last: bool = False,
    compile: bool = False,
    seconds: float | None = None,
    iterations: int | None = None,
    warmup: int | None = None,
    threads: int | None = None,
    gates: str | Sequence[str] | None = None,
    warn: str | Sequence[str] | None = None,
    config: str | PathLike[str] | None = None,
    baseline: Any = None,
    models: bool = False,
    rank_by: str | None = None,
    name: str | None = None,
    commit: str | None = None,
    date: str | None = None,
    strict: bool = False,
    allow: str | Sequence[str] | None = None,
    device: Any = None,
) -> Report:
    """Measure a copy of a `torch.nn.Module`; or a model's file, which this runs.

    Keyword Args:
        input_shape: The shape of one input, batch first; 1,50:int64 also gives a type. Default: 1,3,224,224.
        example_inputs: The inputs to call the model with.
        batch_size: Batch sizes to time, such as 1,8,32.
        layers: Show each module's parameters, MACs and share of the time.
        depth: How many levels of modules to show. Default: 2.
        args: An argument for the model's class or function.
        weights: A state dict to load.
        batch_axis: The input's batch axis. Give 1 for a model that takes the sequence axis first. Default: 0.
        dtype: Cast to float32, float16 or bfloat16.
        autocast: Run under torch.autocast, in the type that --dtype names. The weights are not cast.
        channels_last: Use the channels-last memory format.
        compile: Time it under torch.compile.
        seconds: How long to time each batch size. Default: 3.
        iterations: Time this many calls, instead of stopping after --seconds.
        warmup: The number of untimed calls to make first. Default: as many as fit in half a second.
        threads: CPU threads. Default: torch's choice, within the container's quota.
        gates: A condition that must hold, such as 'latency_p95_ms <= 20'.
        warn: A gate that only warns.
        config: A TOML file of gates and options, or the word none. By default, the command line uses the nearest evalkit.toml or pyproject.toml.
        baseline: An earlier model to compare with: its saved report.
        models: Each file is a model. Rank them, and recommend the best that passes the gates.
        rank_by: The metric that ranks the models, by its name in the report. Add [CLASS] for one class's metric. Default: the task's main metric.
        name: The model's name. evalkit compare joins the reports that have the same name.
        commit: The commit that was evaluated. It labels the run in evalkit history.
        date: The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.
        strict: Also refuse the notes that may point to a mistake, such as no detections.
        allow: Go on in spite of the check with this code, which would refuse the input.
        device: Where to compute: auto, cpu, mps, cuda or cuda:N. The default is EVALKIT_DEVICE, or else auto, which uses a GPU if there is one.
    """
