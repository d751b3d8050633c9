"""The usual names of columns and dict keys."""

import re

IMAGE_KEYS = ("image_id", "image", "image_name", "img")  # an image may hold several examples
# What identifies a sample, the most trusted first.
ID_KEYS = (
    *("id", "image_id", "sample_id", "example_id", "filename", "file_name", "file", "image"),
    *("image_name", "img", "path", "image_path", "filepath", "uid"),
)
INDEX_KEYS = ("", "unnamed:_0")  # pandas' index
PREDICTION_KEYS = (
    *("logits", "probs", "probabilities", "scores", "y_score", "y_prob", "y_proba", "outputs"),
    *("output", "preds", "predictions", "pred", "prediction", "predicted", "y_pred", "y_hat"),
)
LABEL_KEYS = (
    *("labels", "label", "label_ids", "targets", "target", "y_true", "y", "truth", "gt"),
    "ground_truth",
)


MISSING_WORDS = ("NA", "N/A", "null", "NULL", "nan", "NaN")  # each can also be a class


def column_key(name: str) -> str:
    """A column's name in lower case, with underscores for spaces and hyphens."""
    return re.sub(r"[\s-]+", "_", name.strip().casefold())
