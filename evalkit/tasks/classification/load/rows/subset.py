"""--only-images and --skip-images, for examples that have ids."""

import numpy as np
from msgspec.structs import replace

from evalkit.compute.spread_rows import whole
from evalkit.errors import InputError
from evalkit.io.samples.subset import chosen_images
from evalkit.tasks.classification.load.values import AlignedExamples
from evalkit.tasks.classification.options import ClassifyOptions


def chosen_examples(examples: AlignedExamples, options: ClassifyOptions) -> AlignedExamples:
    """Keep the examples of the chosen images. An image may have several."""
    listing = options.only_images or options.skip_images
    if listing is None:
        return examples
    ids = examples.ids
    if not ids:
        fix = "Save file names with the predictions, under 'filename'."
        raise InputError("the examples have no ids to look up in it.", file=listing.path, fix=fix)
    if len(examples.preds) != len(ids) or len(examples.truth) != len(ids):
        return examples  # the lengths are refused later
    images = list(dict.fromkeys(ids))
    positions = chosen_images(options.only_images, options.skip_images, images, images)
    chosen = {images[position] for position in positions or ()}
    kept = np.flatnonzero([key in chosen for key in ids])
    return replace(
        examples,
        preds=whole(examples.preds)[kept],
        truth=examples.truth[kept],
        ids=[key for key in ids if key in chosen],
        index=None,
        notes=[*examples.notes, f"Only {len(kept):,} of the {len(ids):,} examples"],
    )
