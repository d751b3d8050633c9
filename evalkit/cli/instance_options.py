"""The groups of options that `detect` and `segment` share."""

from evalkit.cli.options import COMMON, EXPLAIN, INPUT, option, switch

PANEL = "Instances"


class Conf:
    conf: list[str] | None = option(
        COMMON,
        "The score from which precision, recall and the matrix count a detection (0.25): VALUE, "
        "or CLASS=VALUE. Repeatable.",
        metavar="VALUE",
    )


class Budget:
    target_fp_per_image: float | None = option(
        EXPLAIN, "Find thresholds for so many false positives an image.", metavar="N"
    )


class Matching:
    protocol: str | None = option(PANEL, "coco (default), voc07, voc12 or lvis.", metavar="NAME")
    iou: str | None = option(
        PANEL,
        "IoU thresholds for AP: 0.5, 0.5,0.75 or FIRST:LAST:STEP (0.5:0.95:0.05).",
        metavar="VALUES",
    )
    conf_iou: float | None = option(
        PANEL, "The IoU for precision, recall, errors and thresholds (0.5).", metavar="VALUE"
    )
    max_dets: str | None = option(
        PANEL, "Caps on detections for each image and class (1,10,100).", metavar="N,..."
    )
    area_ranges: str | None = option(
        PANEL,
        "Areas in pixels that part small, medium and large (32^2,96^2), or NAME=LOW:HIGH,...",
        metavar="AREAS",
    )
    classes: list[str] | None = option(
        PANEL, "Score only these classes, by name or id.", metavar="A,B,..."
    )
    class_agnostic: bool = switch(PANEL, "Treat all classes as one.", "--class-agnostic")


class Formats:
    classes_from: int | None = option(
        INPUT, "Predicted classes count the truth's, in id order, from 0 or 1.", metavar="N"
    )
    skip_unknown_images: bool = switch(
        INPUT,
        "Leave out detections on images that the truth does not list.",
        "--skip-unknown-images",
    )
    split: str | None = option(INPUT, "The split of a data.yaml (val).", metavar="NAME")
    truth_format: str | None = option(
        INPUT, "coco, yolo, voc, text or list. By default the content decides.", metavar="NAME"
    )
    pred_format: str | None = option(INPUT, "Likewise for the predictions.", metavar="NAME")
