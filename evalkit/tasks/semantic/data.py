"""One model's label maps, paired with the ground truth and loaded one pair at a time."""

from collections.abc import Callable

from msgspec import Struct

from evalkit.io.classes.indices import NumberedClasses
from evalkit.maps.counting import PixelCounts
from evalkit.maps.stored import MapPair
from evalkit.warning_codes import ReportWarning


class LabelMaps(Struct, frozen=True, kw_only=True):
    """The images' names, a way to load each one's maps, and what is known of their classes."""

    images: list[str]
    load: Callable[[int], MapPair]  # it may be called from threads
    load_ids: Callable[[int], MapPair] | None = None  # the maps as stored, under --instance-ids
    named: bool = True  # false if `images` are only their positions
    volumes: bool = False
    notes: list[str] = []  # how the input was read
    warnings: list[ReportWarning] = []
    names: dict[int, str] = {}  # of the classes
    channels: int | None = None  # the number of classes, where scores fix it
    layers: int | None = None  # of classes that overlap. The maps then hold `overlap.codes`
    numbering: NumberedClasses | None = None  # from --pred-names and --class-map
    # A JPEG file of each side, if it is read without --threshold.
    truth_jpeg: str = ""
    pred_jpeg: str = ""
    counts: PixelCounts | None = None  # where an accumulator has counted them already
    counted_on: str = "cpu"  # the device that gave `counts`

    @property
    def pixel_noun(self) -> str:
        """The word for what is counted."""
        return "voxel" if self.volumes else "pixel"
