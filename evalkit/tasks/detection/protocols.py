"""The protocols of the benchmarks, as settings of the one matching engine."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

Interpolation = Literal["101 points", "11 points", "all points"]


class BenchmarkProtocol(Struct, frozen=True, kw_only=True):
    """How a benchmark matches detections and computes AP. The defaults are COCO's."""

    title: str
    iou: float | None = None  # its only threshold; None for COCO's ten
    max_dets: tuple[int, ...] = (1, 10, 100)
    interpolation: Interpolation = "101 points"
    # The flags of objects that need not be found: keys of `Instances.flags`, or "crowd".
    optional: tuple[str, ...] = ()
    crowds: bool = True  # a crowd absorbs the detections inside it, however small they are
    inclusive_pixels: bool = False  # a box from 3 to 5 is three pixels wide
    nearest_only: bool = False  # a detection whose nearest object is taken tries no other
    strict: bool = False  # an overlap equal to the threshold is no match
    federated: bool = False  # each image is labelled for some classes only, and has one cap


def _voc(year: int, interpolation: Interpolation) -> BenchmarkProtocol:
    return BenchmarkProtocol(
        title=f"Pascal VOC {year} protocol ({interpolation})",
        iou=0.5,
        max_dets=(),
        interpolation=interpolation,
        optional=("difficult", "ignore", "crowd"),
        crowds=False,
        inclusive_pixels=True,
        nearest_only=True,
    )


PROTOCOLS = {
    "coco": BenchmarkProtocol(title="COCO protocol"),
    "voc07": _voc(2007, "11 points"),
    "voc12": _voc(2012, "all points"),
    "dota": replace(
        _voc(2007, "11 points"),
        title="DOTA protocol (11 points)",
        inclusive_pixels=False,
        strict=True,
    ),
    "lvis": BenchmarkProtocol(
        title="LVIS protocol", max_dets=(300,), optional=("ignore",), crowds=False, federated=True
    ),
}
KEYPOINT_PROTOCOL = BenchmarkProtocol(
    title="COCO keypoint protocol", max_dets=(20,), optional=("unlabelled",)
)
# How far apart COCO's annotators place each of its 17 points, relative to the person's size.
# They are written in tenths, as in pycocotools, so that the floats are the same.
PERSON_SIGMAS = tuple(
    tenths / 10
    for tenths in (
        *(0.26, 0.25, 0.25, 0.35, 0.35, 0.79, 0.79, 0.72, 0.72),
        *(0.62, 0.62, 1.07, 1.07, 0.87, 0.87, 0.89, 0.89),
    )
)
