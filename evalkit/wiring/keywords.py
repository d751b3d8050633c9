"""The keywords of the public functions: each is the command's option, and takes its text too."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from evalkit.tasks.detection.box_conventions import BoxFormat

Path = str | os.PathLike[str]
Data = Any  # a path, or what a file could hold: arrays, tensors, lists, dicts, a data frame
Texts = str | Sequence[str]
Wholes = int | str | Sequence[int]
ByClass = float | str | Sequence[float | str] | Mapping[str, float] | Mapping[int, float] | None
Format = Literal["coco", "yolo", "voc", "text", "list"]


class Judging(TypedDict, total=False):
    gates: Texts
    warn: Texts
    baseline: Data
    config: Path | None
    strict: bool
    allow: Texts


class Computing(Judging, total=False):
    device: Any  # a name or a torch.device
    backend: Literal["auto", "numpy", "torch"]


class Explaining(Computing, total=False):
    names: Path | Sequence[str] | Mapping[int, str] | None
    intervals: bool
    resamples: int
    errors: bool
    slices: Data
    images: Path | None


class Thresholding(Explaining, total=False):
    thresholds: bool
    beta: float
    target_recall: float | None
    target_precision: float | None
    calibration: bool


class Keys(TypedDict, total=False):
    pred_key: str | None
    label_key: str | None


class Classification(Thresholding, total=False):
    threshold: ByClass
    top_k: Wholes
    positive: int | str | None
    ignore_index: int | None
    multilabel: bool
    scores: Literal["logits", "probabilities", "indices"] | None


class Classify(Classification, Keys, total=False):
    id_key: str | None


class Instances(Thresholding, total=False):
    protocol: Literal["coco", "voc07", "voc12", "lvis"]
    conf: ByClass
    conf_iou: float
    iou: float | str | Sequence[float]
    max_dets: Wholes
    area_ranges: str | Sequence[float] | Mapping[str, tuple[float, float]]
    classes: int | str | Sequence[int | str]
    class_agnostic: bool
    target_fp_per_image: float | None


class Boxes(Instances, total=False):
    box_format: BoxFormat | None
    truth_box_format: BoxFormat | None


class InstanceFiles(TypedDict, total=False):
    classes_from: Literal[0, 1] | None
    skip_unknown_images: bool
    split: str | None
    truth_format: Format | None
    pred_format: Format | None


class Detect(Boxes, InstanceFiles, total=False):
    keypoints: bool
    sigmas: float | Path | Sequence[float] | None
    normalized: bool
    resized: Wholes | None
    letterbox: Wholes | None
    box_scale: float | None


class LabelMaps(Explaining, total=False):
    ignore_index: Wholes | None
    resize: bool
    threshold: float | None


class Segment(Instances, InstanceFiles, LabelMaps, Keys, total=False):
    colors: Path | None
    truth_pngs: Path | None
    pred_pngs: Path | None
    truth_suffix: str | None
    pred_suffix: str | None


class Speed(Computing, total=False):
    input_shape: Texts | Sequence[int] | Sequence[Sequence[int]]
    example_inputs: Any
    batch_size: Wholes
    batch_axis: int
    args: Mapping[str, Any]
    weights: Path | None
    dtype: Any  # a name or a torch.dtype
    channels_last: bool
    compile: bool
    seconds: float | None
    iterations: int | None
    warmup: int | None
    threads: int | None
    layers: bool
    depth: int | None
