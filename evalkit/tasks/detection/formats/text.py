"""A text file for each image: YOLO's fractions, or class names and corners in pixels."""

import re
from collections.abc import Callable, Iterator

from evalkit.errors import TRUTH_FIRST, InputError, short_repr
from evalkit.io.entries import stem
from evalkit.io.files import read_text
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.formats.records import Records
from evalkit.warning_codes import make_warning

SLACK = 1.5  # a YOLO box may reach outside its image
NEEDS_SCORES = "Without scores nothing can be ranked. In Ultralytics, pass save_conf=True."


def _lines(file: str) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if words := line.split():
            yield f"line {number}", words


def _is_number(word: str) -> bool:
    return bool(
        re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)", word, re.ASCII)
    )


def looks_like_yolo(files: list[str]) -> bool:
    """By most of the first lines, so that one bad line is refused as such."""
    votes = [
        all(map(_is_number, words)) and all(float(word) <= SLACK for word in words[1:])
        for file in files[:50]
        for _, words in _lines(file)
    ]
    return 2 * sum(votes) >= len(votes)


def read_yolo(
    path: str,
    files: dict[str, str],
    size_of: Callable[[str, str], tuple[int, int]],
    truth: bool,
    masks: bool,
    poses: bool,
) -> RawAnnotations:
    """`files` is by image id; `size_of(image id, file)` gives the width and height."""
    records = Records(path, truth, "masks" if masks else "boxes")
    boxes, outside = 0, [0, 0]  # with the score last, and with it second
    for image, file in files.items():
        size = None
        for place, words in _lines(file):
            if poses and len(words) > 6:
                words = words[:5] if truth else [*words[:5], words[-1]]
            values = _yolo_values(words, truth, file, place)
            if not truth and len(values) == 6:
                boxes += 1
                outside[0] += _leaves_image(*values[1:5])
                outside[1] += _leaves_image(*values[2:])
            score = {} if truth else {"score": values.pop()}
            size = size or size_of(image, file)
            pixels = [value * size[n % 2] for n, value in enumerate(values[1:])]
            if len(pixels) == 4:
                x, y, width, height = pixels
                box, outline = [x - width / 2, y - height / 2, width, height], None
            else:
                left, top = min(pixels[::2]), min(pixels[1::2])
                box, outline = (
                    [left, top, max(pixels[::2]) - left, max(pixels[1::2]) - top],
                    [pixels],
                )
            records.add(
                file,
                place,
                image_id=image,
                category_id=values[0],
                bbox=box,
                segmentation=outline,
                **score,
            )
    raw = records.raw()
    raw.classes_from, raw.fixed_boxes, raw.poses = 0, True, poses
    if outside[0] > max(0.1 * boxes, 4 * outside[1], 2):
        message = (
            f"{outside[0]:,} of the {boxes:,} boxes in {path} leave their image, and "
            f"{outside[1]:,} would if the score came second. They were read as "
            "'class cx cy w h score'; put the score last."
        )
        raw.warnings.append(make_warning("score_position", message))
    return raw


def _leaves_image(x: float, y: float, width: float, height: float) -> bool:
    return max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) > 0.52


def _yolo_values(words: list[str], truth: bool, file: str, place: str) -> list[float]:
    def refuse(problem: str, fix: str) -> InputError:
        return InputError(
            f"{short_repr(' '.join(words))} {problem}.", file=file, record=place, fix=fix
        )

    form = "A line is 'class cx cy w h' or 'class x y x y x y...'" + (
        "." if truth else ", then the score."
    )
    if not all(map(_is_number, words)) or len(words) < 5:
        raise refuse("is not a YOLO label", form)
    values = [float(word) for word in words]
    if not truth and len(values) % 2:
        raise refuse("has no score, or a number too many", f"{form} {NEEDS_SCORES}")
    if truth and not len(values) % 2:
        raise refuse("has one number too many", f"{form} {TRUTH_FIRST}")
    if not all(-SLACK <= value <= SLACK + 0.5 for value in values[1:]) or values[0] < 0:
        raise refuse("is not in fractions of the image", f"{form} Divide by the width and height.")
    return values


def read_corners(path: str, files: list[str], truth: bool) -> RawAnnotations:
    """'name x1 y1 x2 y2 [difficult]' for the truth; 'name score x1 y1 x2 y2' for predictions."""
    records, count = Records(path, truth, "boxes"), 4 if truth else 5
    form = (
        "A line is 'name x1 y1 x2 y2'."
        if truth
        else f"A line is 'name score x1 y1 x2 y2'. {NEEDS_SCORES}"
    )
    for file in files:
        for place, words in _lines(file):
            if difficult := truth and words[-1] == "difficult":
                words = words[:-1]
            name, numbers = words[:-count], words[-count:]
            if not name or not all(map(_is_number, numbers)):
                raise InputError(
                    f"cannot read {short_repr(' '.join(words))}.", file=file, record=place, fix=form
                )
            if truth and len(name) > 1 and re.fullmatch(r"0?\.\d+", name[-1]):
                raise InputError(
                    "it has a score.",
                    file=file,
                    record=place,
                    fix=TRUTH_FIRST,
                )
            if not truth and abs(float(numbers[0])) > 1 >= abs(float(numbers[-1])):
                raise InputError("its score seems to come last.", file=file, record=place, fix=form)
            score = {} if truth else {"score": numbers[0]}
            records.add(
                file,
                place,
                image_id=stem(file),
                category_id=" ".join(name),
                bbox=numbers[-4:],
                difficult=difficult,
                **score,
            )
    raw = records.raw()
    raw.box_format = "xyxy"
    raw.named_classes = any(isinstance(value, str) for value in raw.category.values)
    return raw
