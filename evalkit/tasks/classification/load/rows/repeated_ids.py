"""Ids that one file has twice. They count once, as a sampler's padding should."""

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
    """Leave out the rows that have the id, the label and the prediction of an earlier row.

    If an id comes again with other values, all rows are kept, and a warning asks about it.
    """
    ids = examples.ids
    if not ids:
        return examples
    from evalkit.io.samples.ids import SampleIds  # it imports pyarrow

    if not SampleIds.of(ids).has_repeats():
        return examples
    if len(examples.preds) != len(ids) or len(examples.truth) != len(ids):
        return examples  # the lengths are refused later
    first_row: dict[str, int] = {}
    first = np.array([first_row.setdefault(key, row) for row, key in enumerate(ids)])
    repeats = np.flatnonzero(first != np.arange(len(ids)))
    originals = first[repeats]
    preds = whole(examples.preds)
    differs = _differ(examples.truth, repeats, originals) | _differ(preds, repeats, originals)

    # An image may hold several examples. Only equal scores show that a row is a repeat.
    if examples.id_key in IMAGE_KEYS and (differs.any() or preds.dtype.kind != "f"):
        return examples
    if differs.any():
        message = (
            f"In {examples.preds_file}, {counted(int(differs.sum()), 'id')} came again with "
            f"another label or prediction ({short_list([ids[n] for n in repeats[differs]], 3)}). "
            "Save several models in a file each and pass --models, or name the column that tells "
            "the examples apart with --id-key."
        )
        warning = make_warning("repeated_samples", message)
        return replace(examples, warnings=[*examples.warnings, warning])
    kept = list(first_row.values())
    return replace(
        examples,
        preds=preds[kept],
        truth=examples.truth[kept],
        ids=list(first_row),
        index=None,
        warnings=[*examples.warnings, repeat_warning(len(repeats), "example")],
    )


def _differ(values: np.ndarray, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
    """For each pair of rows, whether they differ by more than rounding."""
    are_close = np.isclose(
        values[rows], values[other_rows], rtol=SAME_WITHIN, atol=SAME_WITHIN / 10
    )
    return ~are_close.reshape(len(rows), -1).all(axis=1)
