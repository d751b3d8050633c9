"""Small synthetic pictures, and data sets made of them."""

from pathlib import Path

import numpy as np
from PIL import Image

from commands import write_json

WIDTH = 64
HEIGHT = 48


def photo(seed):
    blots = np.random.default_rng(seed).integers(20, 200, (6, 8, 3), np.uint8)
    return Image.fromarray(blots).resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)


def save(path, picture, **settings):
    """`picture` may be the seed of a photo."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    (photo(picture) if isinstance(picture, int) else picture).save(path, **settings)


def write_coco(path, boxes_by_file, names=("bolt", "nut")):
    """Each box is a class's position, and then x, y, width and height."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    images = []
    annotations = []
    for image_id, (file, boxes) in enumerate(boxes_by_file.items(), 1):
        images.append({"id": image_id, "file_name": file, "width": WIDTH, "height": HEIGHT})
        for label, *box in boxes:
            record = {"image_id": image_id, "category_id": label + 1, "bbox": box}
            annotations.append({"id": len(annotations) + 1} | record)
    categories = [{"id": n, "name": name} for n, name in enumerate(names, 1)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    return write_json(path, document)


def rows_of(document, name, *keys):
    """Some cells of each row of a table. A table that the report lacks has no rows."""
    tables = [table for table in document["tables"] if table["name"] == name]
    return [tuple(row[key] for key in keys) for table in tables for row in table["rows"]]
