"""The steps that --preprocess can list. They resize and crop exactly as torchvision does."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image, ImageOps

from evalkit.errors import InputError, nearest

FLAG = "--preprocess"
PRESETS = {"imagenet": "resize=256,crop=224,normalize=imagenet", "none": ""}
IMAGENET_MEAN = "0.485,0.456,0.406"
IMAGENET_STD = "0.229,0.224,0.225"
INTERPOLATIONS = {
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "nearest": Image.Resampling.NEAREST,
    "lanczos": Image.Resampling.LANCZOS,
}
GEOMETRY_STEPS = ("resize", "crop", "letterbox")
SWITCHES = ("gray", "bgr", "hwc")
STEP_NAMES = (*GEOMETRY_STEPS, "interpolation", "range", "normalize", "mean", "std", *SWITCHES)
BETWEEN_STEPS = re.compile(r"[,\s]+(?=[A-Za-z])")  # a comma before a digit is within a value
SIZE = re.compile(r"([1-9]\d{0,4})(?:x([1-9]\d{0,4}))?")
PADDING_GRAY = 114  # as in YOLO
WHITE = 255
EXAMPLE = "Write steps as in resize=256,crop=224,normalize=imagenet."

ImageStep = Callable[[Image.Image], Image.Image]


class ListedSteps:
    """A function that prepares a picture, from text such as 'resize=256,crop=224'.

    The steps that change its geometry are taken in their order, before those on its values.
    """

    def __init__(self, text: str) -> None:
        self.text = PRESETS.get(text, text)
        values = _values_by_step(self.text)
        self._switches = {name for name in SWITCHES if name in values}
        interpolation = values.get("interpolation", "bilinear")
        if interpolation not in INTERPOLATIONS:
            raise _value_error(
                "interpolation", interpolation, nearest(interpolation, INTERPOLATIONS)
            )
        self._geometry = [
            _geometry_step(name, value, INTERPOLATIONS[interpolation])
            for name, value in values.items()
            if name in GEOMETRY_STEPS
        ]
        channels = 1 if "gray" in values else 3
        self._divisor = WHITE / _numbers("range", values.get("range", "1"), 1)
        self._mean = _numbers("mean", values.get("mean", "0"), channels)
        self._std = _numbers("std", values.get("std", "1"), channels)

    def __call__(self, image: Image.Image) -> np.ndarray:
        if "gray" in self._switches:
            image = image.convert("L")
        for step in self._geometry:
            image = step(image)
        pixels = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
        if "bgr" in self._switches:
            pixels = pixels[::-1]
        values = np.ascontiguousarray(pixels, np.float32)
        values /= self._divisor
        values -= self._mean
        values /= self._std
        if "hwc" in self._switches:
            return values.transpose(1, 2, 0)
        return values


def _values_by_step(text: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for step in filter(None, BETWEEN_STEPS.split(text.strip())):
        name, _, value = step.partition("=")
        if name not in STEP_NAMES:
            raise InputError(f"{FLAG}: '{name}' is not a step.", fix=nearest(name, STEP_NAMES))
        if name in values:
            raise InputError(f"{FLAG} has {name} twice.", fix="Give each step once.")
        if bool(value) == (name in SWITCHES):
            raise _value_error(name, value, EXAMPLE)
        values[name] = value
    if "normalize" in values:
        if values["normalize"] != "imagenet" or values.keys() & {"mean", "std", "range", "bgr"}:
            fix = "It takes only imagenet, for RGB from 0 to 1. Otherwise give mean= and std=."
            raise _value_error("normalize", values["normalize"], fix)
        values.update(mean=IMAGENET_MEAN, std=IMAGENET_STD)
    return values


def _numbers(name: str, text: str, channels: int) -> np.ndarray:
    """One number, or one for each channel, in a shape that applies to (channels, H, W)."""
    try:
        numbers = np.array(text.split(","), np.float32)
    except ValueError:
        raise _value_error(name, text, "Give numbers, with commas between them.") from None
    if len(numbers) not in (1, channels) or not np.isfinite(numbers).all():
        raise _value_error(name, text, "Give one number, or one for each channel.")
    if name != "mean" and numbers.min() <= 0:
        raise _value_error(name, text, "Give positive numbers.")
    return numbers.reshape(-1, 1, 1)


def _geometry_step(name: str, text: str, interpolation: Image.Resampling) -> ImageStep:
    sides = SIZE.fullmatch(text)
    if not sides:
        raise _value_error(name, text, "Give a length, as 224, or a width and height, as 640x480.")
    size = int(sides[1]), int(sides[2] or sides[1])
    if name == "crop":
        return partial(_cropped, size=size)
    if name == "letterbox":
        return partial(_letterboxed, size=size, interpolation=interpolation)
    if sides[2]:
        return lambda image: image.resize(size, interpolation)
    return partial(_with_shorter_side, length=size[0], interpolation=interpolation)


def _with_shorter_side(
    image: Image.Image, length: int, interpolation: Image.Resampling
) -> Image.Image:
    shorter = min(image.size)
    width, height = (int(length * side / shorter) for side in image.size)
    return image.resize((width, height), interpolation)


def _cropped(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """The middle of the picture. A picture that is too small is padded with black."""
    left = _crop_start(image.width, size[0])
    top = _crop_start(image.height, size[1])
    return image.crop((left, top, left + size[0], top + size[1]))


def _crop_start(side: int, length: int) -> int:
    if side < length:
        return -((length - side) // 2)
    return round((side - length) / 2)


def _letterboxed(
    image: Image.Image, size: tuple[int, int], interpolation: Image.Resampling
) -> Image.Image:
    gray = (PADDING_GRAY,) * len(image.getbands())
    return ImageOps.pad(image, size, interpolation, color=gray)


def _value_error(name: str, value: str, fix: str) -> InputError:
    step = f"{name}={value}" if value else name
    return InputError(f"{FLAG}: cannot use '{step}'.", fix=fix)
