"""Maps in which each value is one object. Their pixels are counted as background and object."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from evalkit.compute.backend import Array
from evalkit.errors import InputError
from evalkit.maps.decoding import lossy_error
from evalkit.maps.stored import MapPair
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.options import SemanticOptions

CLASS_NAMES = {0: "background", 1: "object"}


def as_instances(maps: LabelMaps, names: dict[int, str], options: SemanticOptions) -> LabelMaps:
    """The maps with two classes. Their ids stay within reach, as `load_ids`.

    `names` are those of --names: none, that of the objects, or those of both classes.
    """
    if len(names) == 1:
        (name,) = names.values()
        names = {1: name}
    if maps.channels:
        problem = "--instance-ids needs an id for each pixel, and the predictions hold scores."
        raise InputError(problem, fix="Pass --per-object instead, which finds connected pieces.")
    if maps.truth_jpeg or maps.pred_jpeg:
        raise lossy_error(maps.truth_jpeg or maps.pred_jpeg)
    ignored = options.ignore_index or ()

    def load(number: int) -> MapPair:
        truth, prediction = maps.load(number)
        return (
            truth._replace(values=object_or_background(truth.values, ignored)),
            prediction._replace(values=object_or_background(prediction.values, ignored)),
        )

    # The colours that show ids mean nothing.
    warnings = [warning for warning in maps.warnings if warning.code != "palettes_differ"]
    return replace(
        maps, load=load, load_ids=maps.load, names=CLASS_NAMES | names, warnings=warnings
    )


def object_or_background(ids: Array, ignored: Sequence[int]) -> Array:
    """1 for any object and 0 for none. Ignored values stay, and negative ones, to be refused."""
    is_object = ids > 0
    if isinstance(ids, np.ndarray) and ids.dtype.kind in "ub" and not ignored:
        return is_object.view(np.uint8)
    for value in ignored:
        is_object = is_object & (ids != value)
    return ids * ~is_object + is_object
