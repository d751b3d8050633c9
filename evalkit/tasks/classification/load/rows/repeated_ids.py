"""An id that one file has twice counts once, as a sampler's padding should."""

import numpy as np
from msgspec.structs import replace

from evalkit.compute.spread_rows import whole
from evalkit.errors import counted, short_list
from evalkit.io.keys import IMAGE_KEYS
from evalkit.io.samples.repeats import repeat_warning
from evalkit.tasks.classification.load.values import AlignedExamples
from evalkit.warning_codes import make_warning

SAME_WITHIN = 0.02  # in another batch, and in half precision, an example's scores differ a little


def without_repeats(examples: AlignedExamples) -> AlignedExamples:
    """The examples without the rows that repeat an earlier one, id and all."""
    ids = examples.ids
    if not ids or len(set(ids)) == len(ids) or len(examples.predictions) != len(ids):
        return examples
    first_row: dict[str, int] = {}
    first = np.array([first_row.setdefault(key, row) for row, key in enumerate(ids)])
    repeats = np.flatnonzero(first != np.arange(len(ids)))
    predictions = whole(examples.predictions)
    differs = np.zeros(len(repeats), bool)
    for values in (examples.labels, predictions):
        are_close = np.isclose(
            values[repeats], values[first[repeats]], SAME_WITHIN, SAME_WITHIN / 10
        )
        differs |= ~are_close.reshape(len(repeats), -1).all(axis=1)
    is_of_images = examples.id_key in IMAGE_KEYS  # an image may hold several examples
    if is_of_images and (differs.any() or predictions.dtype.kind != "f"):
        return examples
    if differs.any():
        message = (
            f"In {examples.predictions_file}, {counted(int(differs.sum()), 'id')} came again with "
            f"another label or prediction ({short_list([ids[n] for n in repeats[differs]], 3)}). "
            "Save several models in a file each and pass --models, or name the column that tells "
            "the examples apart with --id-key."
        )
        return replace(
            examples, warnings=[*examples.warnings, make_warning("repeated_samples", message)]
        )
    kept = list(first_row.values())
    return replace(
        examples,
        predictions=predictions[kept],
        labels=examples.labels[kept],
        ids=list(first_row),
        index=None,
        warnings=[*examples.warnings, repeat_warning(len(repeats), "example")],
    )
