"""The options of `segment` for panoptic segments."""

from typing import Annotated

from msgspec import Struct

from evalkit.option_values import Path
from evalkit.options import Option
from evalkit.shared_options import RESIZE, SKIP_UNKNOWN_IMAGES

PANOPTIC = "Panoptic segments"


class PanopticOptions(Struct, frozen=True, kw_only=True):
    truth_pngs: Annotated[
        str | None,
        Option(
            "The ground truth's PNGs. Default: the folder named like its JSON.",
            "FOLDER",
            PANOPTIC,
            Path,
        ),
    ] = None
    pred_pngs: Annotated[
        str | None,
        Option(
            "The predictions' PNGs. Default: the folder named like their JSON.",
            "FOLDER",
            PANOPTIC,
            Path,
        ),
    ] = None
    resize: Annotated[bool, RESIZE] = False
    skip_unknown_images: Annotated[bool, SKIP_UNKNOWN_IMAGES] = False
