"""The names that tables of boxes give their columns."""

import re

from evalkit.io.keys import ID_KEYS
from evalkit.tasks.detection.settings.box_conventions import BoxFormat

# Column names, without letter case or separators. The first that a table has is used.
IMAGE = (
    "filename",
    "imagename",
    "imagepath",
    "imagefile",
    "filepath",
    "file",
    "path",
    "image",
    "img",
    "imageid",
    "imgid",
    "id",
    "frame",
)
CLASS = (
    "classname",
    "labelname",
    "categoryname",
    "class",
    "label",
    "category",
    "name",
    "cls",
    "classid",
    "labelid",
    "categoryid",
    "labels",
)
SCORE = ("score", "confidence", "conf", "probability", "prob", "scores")
CROWD = ("iscrowd", "isgroupof")
PACKED = ("bbox", "box")  # the four numbers in one cell
POLYGON = ("segmentation", "polygon")
CORNERS = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")
ANGLE = ("angle", "theta", "rotation")
SIZES = (
    ("imageheight", "imagewidth"),
    ("imgheight", "imgwidth"),
    ("imgh", "imgw"),
    ("height", "width"),
)
EXTENTS = (("bboxwidth", "bboxheight"), ("bboxw", "bboxh"), ("w", "h"), ("width", "height"))
STARTS = (("xmin", "ymin"), ("x1", "y1"), ("left", "top"), ("bboxx", "bboxy"), ("x", "y"))
CENTRES = (("cx", "cy"), ("xcenter", "ycenter"), ("centerx", "centery"), ("xc", "yc"))
BOXES: list[tuple[tuple[str, ...], BoxFormat]] = [
    (("xmin", "ymin", "xmax", "ymax"), "xyxy"),
    (("x0", "y0", "x1", "y1"), "xyxy"),
    (("x1", "y1", "x2", "y2"), "xyxy"),
    (("xtl", "ytl", "xbr", "ybr"), "xyxy"),
    (("left", "top", "right", "bottom"), "xyxy"),
    *((start + extent, "xywh") for start in STARTS for extent in EXTENTS),
    *((centre + extent, "cxcywh") for centre in CENTRES for extent in EXTENTS),
]
HEADINGS = frozenset({*ID_KEYS, *CLASS, *PACKED, "xmin", "x_min", "x1", "imageid"})
FORM = "A table has the columns filename, class, xmin, ymin, xmax and ymax; predictions add score."
RUN_LENGTHS = (
    "Its masks are run lengths, as in Kaggle's EncodedPixels, whose order and image size each "
    "competition sets.",
    "Decode them by the competition's rule, and save PNG masks or COCO JSON.",
)
KAGGLE = {
    "predictionstring": (
        "Kaggle's PredictionString packs boxes into one cell, in an order that each competition "
        "sets.",
        FORM,
    ),
    "encodedpixels": RUN_LENGTHS,
}


def heading_key(name: str) -> str:
    """A heading without letter case or separators, and without the prefix of box.xmin."""
    key = re.sub(r"[\W_]+", "", name.casefold())
    return re.sub(r"^(b?box|bndbox)(?=[xy](min|max|[1-4])$)", "", key)
