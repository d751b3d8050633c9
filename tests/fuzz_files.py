"""The native readers of label files and image headers, on seeded, damaged inputs.

These are targets of fuzz_native.py. Python's own split and float, and Pillow, are the references.
"""

import io
import os
import re
import tempfile
from unittest import mock

import numpy as np
from PIL import Image

from evalkit import _native
from evalkit.io.fields import NUMBER_PATTERN
from evalkit.io.lines import words

WORDS = [
    "cat",
    "é",
    "007",
    "nan",
    "-inf",
    "NaN",
    ".5",
    "5.",
    "+1",
    "-",
    ".",
    "1e",
    "1e+",
    "0x1",
    "",
]


def lines_of_words(rng, number):
    """`number` gives the text of a random number."""
    separator = rng.choice(" ,")
    gaps = [" ", "  ", "\t"] if separator == " " else [",", " , ", ",\t"]
    lines = []
    for _ in range(rng.randint(0, 12)):
        cells = [rng.choice([number(rng), rng.choice(WORDS)]) for _ in range(rng.randint(0, 7))]
        lines.append(rng.choice(["", " "]) + "".join(cell + rng.choice(gaps) for cell in cells))
    text = "\n".join(line[: rng.choice([-1, None])] for line in lines)
    kept = filter(None, (line.rstrip(" \t" + separator) for line in text.split("\n")))
    rows = [[cell.strip() for cell in line.split(separator.strip() or None)] for line in kept]
    flat = [word for row in rows for word in row]
    is_number = [bool(re.fullmatch(NUMBER_PATTERN, word)) for word in flat]
    values = [float(word if yes else "nan") for word, yes in zip(flat, is_number, strict=True)]
    spans = [sorted(rng.randint(0, len(row)) for _ in range(2)) for row in rows]
    first, stop = np.array(spans, np.int64).reshape(-1, 2).T.copy()
    for switch in "10":
        with (
            mock.patch.dict(os.environ, {_native.SWITCH: switch}),
            mock.patch.object(words, "PIECE_BYTES", rng.randint(1, 60)),
        ):
            split = words.split_lines(text.encode(), separator, 2)
            phrases, codes = words.find_phrases(
                text.encode(), separator, split.line_start, first, stop, 2
            )
        assert split.word_count.tolist() == list(map(len, rows))
        assert list(map(repr, split.value.tolist())) == list(map(repr, values))
        assert (split.kind != words.TEXT).tolist() == is_number
        assert (split.kind == words.DIGITS).tolist() == [word.isdecimal() for word in flat]
        joined = [" ".join(row[a:b]) for row, (a, b) in zip(rows, spans, strict=True)]
        assert [phrases[code] for code in codes] == joined
    return True


def image_header(rng, damaged):
    """A whole picture gets its size. A damaged one must only do no harm."""
    image = Image.new(rng.choice(["L", "RGB"]), (rng.randint(1, 300), rng.randint(1, 300)))
    exif = Image.Exif()
    exif.endian = rng.choice("<>")
    exif[0x0112] = rng.randint(0, 9)
    extras = rng.choice([{}, {"exif": exif.tobytes()}, {"progressive": True}])
    image.save(saved := io.BytesIO(), rng.choice(["JPEG", "JPEG", "PNG"]), **extras)
    content = damaged(rng, saved.getvalue())
    with tempfile.NamedTemporaryFile(delete=False) as file:
        file.write(content)
    (size,) = _native.kernels.image_sizes([os.fsencode(file.name)], 1).tolist()
    os.remove(file.name)
    if content == saved.getvalue() and all(size):
        is_turned = "exif" in extras and exif[0x0112] in (5, 6, 7, 8)
        assert tuple(size) == (image.size[::-1] if is_turned else image.size)
    return all(size)
