"""The native core on seeded, damaged inputs, against Python's json, pycocotools and Pillow.

The tests run a few seeds of each target. `make fuzz-native` runs many, under the sanitizers:

    python tests/fuzz_native.py FOLDER_OF_THE_EXTENSION SECONDS
    python tests/fuzz_native.py FOLDER_OF_THE_EXTENSION --seeds N    # the same inputs every time

A folder that holds no extension, such as `installed`, leaves the installed one in use.

The core may decline any input, since Python then reads it. What it accepts must equal the
reference. Each target returns whether it accepted, so that a test can see that it often does.
"""

import argparse
import io
import itertools
import json
import math
import os
import random
import struct
import time
import zlib
from collections import Counter
from unittest import mock

import fuzz_files
import fuzz_kernels
import numpy as np
import unfused_polygons
from PIL import Image
from pycocotools import mask as codec

import evalkit
from evalkit import _native
from evalkit.compute.runtime import Runtime
from evalkit.io.fields import FieldError
from evalkit.io.images.png import SIGNATURE, decode_usual_png
from evalkit.io.json_text import parse_json
from evalkit.tasks.detection.fields.records import RecordColumns, read_records
from evalkit.tasks.detection.geometry import segmentations

FRAGMENTS = [
    *(b'"', b"\\", b"\\\\", b'\\"', b"\\u0041", b",", b":", b"[", b"]", b"{", b"}", b"}, {", b" "),
    *(b"\n", b"\0", b"\xff", b"-", b".", b"e", b"E+", b"0", b"9" * 19, b"1e999", b"null", b"NaN"),
    *(b"[" * 70, b'"bbox": [1, 2, 3, 4], ', b'"keypoints": [1, 2, 1], ', b'"annotations": [], '),
]
JUNK = [None, True, "", "7", '}, {"image_id": 1', [], {}, [{"a": 1}, {"a": [2]}], -1, 2.5, "é\n"]


def damaged(rng, data):
    """Half of all inputs stay whole."""
    data = bytearray(data)
    for _ in range(rng.choice([0, 0, 0, 1, 1, 4])):
        start = rng.randrange(len(data) + 1)
        stop = start + rng.choice([0, 0, 1, 1, 5, 10_000])
        copied = data[rng.randrange(len(data) + 1) :][:30]
        data[start:stop] = rng.choice([b"", rng.randbytes(1), rng.choice(FRAGMENTS), copied])
    return bytes(data)


def number(rng):
    """The text of a number, of the kinds at which rounding goes wrong."""
    whole, decimals = (str(rng.randrange(10 ** rng.randint(1, 20))) for _ in range(2))
    single = struct.unpack("f", struct.pack("f", rng.random() * 640))[0]
    kinds = [
        repr(single),
        repr(round(rng.uniform(-9, 640), rng.randint(0, 15))),
        f"{whole[:3]}.{decimals}",
        f"0.{'0' * rng.randrange(20)}{decimals[:4]}",
        f"{whole}e{rng.randint(-300, 280)}",
        f"{whole[:2]}.{decimals[:3]}E+{rng.randrange(30)}",
        str(2**53 + rng.randint(-2, 3)),
        rng.choice([whole, "0", "-0", "-0.0", "5e-324", "1.7976931348623157e308"]),
    ]
    return rng.choice(kinds)


def record(rng):
    def numbers(count):
        return "[" + ", ".join(number(rng) for _ in range(count)) + "]"

    fields = {
        "image_id": rng.choice(["1", "2", '"2"', "2.0", '"a\\u00e9"', str(10**30)]),
        "category_id": str(rng.randrange(-1, 900)),
        "score": number(rng),
    }
    optional = {
        "bbox": rng.choice([numbers(4), numbers(4), "null", "[]"]),
        "area": rng.choice([number(rng), "null"]),
        "id": rng.choice([str(rng.randrange(-5, 10**9)), '"x"']),
        "keypoints": numbers(rng.choice([0, 3, 6])),
        "num_keypoints": str(rng.randint(-2, 3)),
        "segmentation": json.dumps(rng.choice(JUNK)),
        "note": json.dumps(rng.choice(JUNK), ensure_ascii=False),
    }
    for flag in ("iscrowd", "ignore", "difficult"):
        optional[flag] = rng.choice(["0", "1", "2", "0.0", "true", "false", "null"])
    fields |= {key: text for key, text in optional.items() if rng.random() < 0.7}
    if rng.random() < 0.05:
        fields[rng.choice(list(fields))] = json.dumps(rng.choice(JUNK))
    entries = [f'"{key}":{rng.choice(["", " "])}{text}' for key, text in fields.items()]
    return "{" + ",".join(rng.sample(entries, len(entries))) + "}"


def comparable(listing):
    """Every value of a listing, with floats as their bits."""
    ids = [[column.values[n] for n in column.codes] for column in (listing.image, listing.category)]
    arrays = [listing.box, listing.score, listing.area, listing.crowd, listing.annotation_ids]
    arrays += [*listing.flags.values(), *(listing.points or ())]
    chunks = listing.segmentations or ()
    texts = [text for chunk in chunks for text in chunk.texts(np.arange(len(chunk.span)))]
    values = [None if a is None else np.where(a != a, math.nan, a).tobytes() for a in arrays]
    return ids, values, [json.dumps(loaded(text)) for text in texts]


def loaded(text):
    """The scanner does not look into the encoding of strings that it passes over."""
    return parse_json(text.decode(errors="surrogateescape"), "")


def scanner(rng):
    truth, shape = rng.random() < 0.5, rng.choice(["boxes", "masks", "keypoints"])
    text = (
        "["
        + rng.choice([",", ", ", "\r\n,\t"]).join(record(rng) for _ in range(rng.randrange(6)))
        + "]"
    )
    if truth or rng.random() < 0.3:
        tables = '[{"id": 1}, {"id": 2, "image_id": 1, "category_id": 1, "score": 1}]'
        parts = [f'"annotations": {text}', f'"images": {tables}', f'"categories": {tables}']
        text = "{" + ", ".join(rng.sample(parts, 3)) + "}"
    elif rng.random() < 0.3:
        text = rng.choice(["\n", "\r\n", " \n\n"]).join(record(rng) for _ in range(4))
    content = damaged(rng, text.encode())
    how = {"truth": truth, "shape": shape, "after": None, "threads": rng.randint(1, 3)}
    whole, in_pieces = (
        _native.kernels.CocoScan(content, piece_bytes=size, **how).take_columns()
        for size in (1 << 20, rng.choice([1, 7, 100, 400]))
    )
    assert (whole is None) == (in_pieces is None)
    if in_pieces is None:
        return False
    document = loaded(content)
    dataset = document if isinstance(document, dict) else {"annotations": document}
    columns, images, categories = in_pieces
    assert [loaded(images), loaded(categories)] == [
        dataset.get("images"),
        dataset.get("categories"),
    ]
    ids = {key: loaded(columns[key]) for key in ("image_ids", "category_ids")}
    try:
        listing = RecordColumns(**columns | ids).raw("", truth, shape)
    except FieldError:
        return False
    assert comparable(listing) == comparable(read_records(dataset["annotations"], "", truth, shape))
    return True


def masks_of(listed, image_size=None):
    """Segmentations as `Masks`, by the reader that the commands use."""
    items = [{"image_id": 1, "category_id": 1, "segmentation": s} for s in listed]
    size = np.zeros((len(items), 2), np.int64) if image_size is None else image_size
    return segmentations.read_masks(read_records(items, "", True, "masks"), size, Runtime())[0]


def same_mask_as_pycocotools(text, height, width):
    size = np.array([[height, width]])
    chunk = segmentations.SegmentationChunk.of([text])
    ours, _, odd = segmentations._read_usual([chunk], size, 1)
    if odd[0] or not text:
        return False
    with mock.patch.dict(os.environ, {_native.SWITCH: "0"}):
        due = masks_of([json.loads(text)], size)
    for column in ("size", "area", "bounds", "has_empty_runs"):
        assert getattr(ours, column).tolist() == getattr(due, column).tolist(), column
    assert ours.counts_as_read(np.arange(1)) == due.counts_as_read(np.arange(1))
    return True


def run_lengths(rng):
    height, width = (rng.choice([1, 2, 5, 40, 3000]) for _ in range(2))
    ends = sorted(rng.randint(0, height * width) for _ in range(rng.choice([0, 1, 2, 3, 8, 60])))
    mask = {"size": [height, width], "counts": np.diff([0, *ends, height * width]).tolist()}
    if rng.random() < 0.7:
        mask["counts"] = codec.frPyObjects(mask, height, width)["counts"].decode()
    return same_mask_as_pycocotools(damaged(rng, json.dumps(mask).encode()), height, width)


def polygons(rng):
    height, width = (rng.choice([1, 3, 10, 50, 700]) for _ in range(2))
    step = rng.choice([1, 0.5, 0.1, 0.01, 7])
    parts = [
        [
            round(rng.uniform(-0.4, 1.4) * side / step) * step
            for _ in range(rng.choice([2, 3, 3, 4, 9]))
            for side in (width, height)
        ]
        for _ in range(rng.choice([1, 1, 2, 4]))
    ]
    return same_mask_as_pycocotools(damaged(rng, json.dumps(parts).encode()), height, width)


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + zlib.crc32(kind + data).to_bytes(4)


def png_rows(rng):
    height, width, colour = rng.randint(1, 9), rng.choice([1, 7, 8, 9, 16, 70]), rng.choice([0, 3])
    density = rng.choice([0.02, 0.1, 0.9])
    rows = b"".join(
        bytes([rng.choice([0, 1, 2, 3, 4, 4, 4] * 9 + [5])])
        + bytes(
            rng.choice([1, 255, rng.randrange(256)]) * (rng.random() < density)
            for _ in range(width)
        )
        for _ in range(height)
    )
    header = struct.pack(">IIBBBBB", width, height, 8, colour, 0, 0, 0)
    parts = [rows, header]
    n = rng.choice([0, 0, 1])
    parts[n] = damaged(rng, parts[n])
    compressed, cut = zlib.compress(parts[0]), rng.randrange(40)
    chunks = [png_chunk(b"IHDR", parts[1])]
    if colour == 3:
        chunks.append(png_chunk(b"PLTE", rng.randbytes(rng.choice([3, 30, 768]))))
    chunks += [png_chunk(b"IDAT", compressed[:cut]), png_chunk(b"IDAT", compressed[cut:])]
    content = b"".join([SIGNATURE, *chunks, png_chunk(b"IEND", b"")])
    content = damaged(rng, content) if rng.random() < 0.2 else content
    if (decoded := decode_usual_png(content)) is None:
        return False
    with Image.open(io.BytesIO(content)) as image:
        due = np.asarray(image), image.mode, image.getpalette()
    assert (decoded[0].tolist(), *decoded[1:]) == (due[0].tolist(), *due[1:])
    return True


def whole_evaluation(rng):
    from scenes import random_scenes

    masks = rng.random() < 0.5
    truth, detections = random_scenes(rng.randrange(1 << 32), masks)
    options = rng.choice(
        [
            {"errors": True},
            {"class_agnostic": True, "max_dets": (1, 3)},
            {"protocol": "voc12"},
            {"protocol": "voc07", "errors": True},
            {"iou": (0.1, 1.0), "conf_iou": 0.3},
            {
                "slices": {
                    "id": [n["id"] for n in truth["images"]],
                    "half": [n["id"] % 2 for n in truth["images"]],
                }
            },
        ]
    )
    function = evalkit.segment if masks else evalkit.detect
    reports = []
    for switch in ("1", "0"):
        with mock.patch.dict(os.environ, {_native.SWITCH: switch}):
            reports.append(
                without_the_core_named(
                    function(truth, detections, device="cpu", **options).to_dict()
                )
            )
    assert reports[0] == reports[1]
    return True


def without_the_core_named(report):
    del report["settings"]["native"], report["display"]["notes"][-1]
    return report


def lines(rng):
    return fuzz_files.lines_of_words(rng, number)


def image_headers(rng):
    return fuzz_files.image_header(rng, damaged)


def erosion(rng):
    return fuzz_kernels.boundary_iou(rng, masks_of)


SLOW_TARGETS = [whole_evaluation, fuzz_kernels.oriented_boxes, erosion, fuzz_kernels.anomaly_scores]
TARGETS = [scanner, run_lengths, polygons, png_rows, lines, image_headers, *SLOW_TARGETS]
SLOWER_BY = 50


def new_seeds(seconds):
    deadline = time.monotonic() + seconds
    for seed in itertools.count(int(time.time()) * 1000):
        yield seed
        if time.monotonic() > deadline:
            return


def fixed_seeds(target, count):
    """Other seeds than those of the tests, which count from 0."""
    if target in SLOW_TARGETS:
        count //= SLOWER_BY
    return range(1_000_000, 1_000_000 + count)


def fuzz(target, seeds):
    accepted = Counter()
    for seed in seeds:
        try:
            accepted[target(random.Random(seed))] += 1
        except Exception:
            print(f"{target.__name__}(random.Random({seed})) failed")
            raise
    print(f"{target.__name__}: {accepted.total():,} inputs, {accepted[True]:,} accepted")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder")
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("seconds", type=float, nargs="?")
    length.add_argument("--seeds", type=int)
    args = parser.parse_args()
    _native.__path__.insert(0, args.folder)
    assert _native.enabled(), _native.status()
    print(f"Fuzzing {_native.kernels.__file__}")
    with unfused_polygons.in_pycocotools():
        for target in TARGETS:
            if args.seeds:
                fuzz(target, fixed_seeds(target, args.seeds))
            else:
                fuzz(target, new_seeds(args.seconds / len(TARGETS)))


if __name__ == "__main__":
    main()
