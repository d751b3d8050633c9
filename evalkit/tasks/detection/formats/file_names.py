"""COCO results that name each image's file, as Ultralytics' do."""

import numpy as np

from evalkit.io.entries import ImageEntry
from evalkit.tasks.detection.data.raw import IdColumn, RawAnnotations


def use_file_names(raw: RawAnnotations, names: list[str | None]) -> None:
    """Give results a table of their images, from the file name of each row."""
    pairs = dict.fromkeys(zip(raw.image.codes.tolist(), names, strict=True))
    name_of_code = {code: name for code, name in pairs if name}
    # Ultralytics gives 1.jpg and 01.jpg one id. Then only the names tell the images apart.
    if len(pairs) > len(raw.image.values) and None not in names:
        code_of_name = {name: n for n, name in enumerate(dict.fromkeys(map(str, names)))}
        codes = np.array([code_of_name[str(name)] for name in names])
        raw.image = IdColumn(codes, list(code_of_name))
        name_of_code = dict(enumerate(code_of_name))
    raw.images = [ImageEntry(raw.image.values[code], name) for code, name in name_of_code.items()]
