"""Image files of any usual type, and their sizes."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

from evalkit import _native
from evalkit.compute.runtime import Runtime
from evalkit.compute.threads import ignoring_warnings
from evalkit.errors import InputError
from evalkit.io.files import FILES_AT_ONCE, reading

if TYPE_CHECKING:
    from PIL.Image import Image

# The file types that Ultralytics reads.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".jp2", ".mpo"),
    *(".dng", ".heic", ".heif"),
)
ROTATED = (5, 6, 7, 8)  # EXIF orientations that swap width and height
EXIF_ORIENTATION = 0x0112
SIGNATURE_BYTES = 16  # that Pillow recognises a format by


def image_size(path: str) -> tuple[int, int]:
    """Width and height as the image is shown, from its header."""
    with reading(path), open(path, "rb") as file:
        try:
            with _open_header(file) as image:
                # Pillow turns a TIFF itself, and would decode a whole PNG to look for EXIF data.
                has_exif = image.format != "TIFF" and "exif" in image.info
                turned = has_exif and image.getexif().get(EXIF_ORIENTATION) in ROTATED
                return (image.height, image.width) if turned else image.size
        except Exception as error:  # Pillow's decoders fail in many ways
            raise InputError(
                f"Pillow cannot read its size ({type(error).__name__}).",
                file=path,
                fix="If it is not damaged, convert it to JPEG or PNG.",
            ) from None


def _open_header(file: BinaryIO) -> "Image":
    """Pillow refuses to open a very large picture, though nothing is decoded here.

    Its limit is one for the whole process, so the reader of the file's format is called directly.
    """
    from PIL import Image as pillow

    with suppress(pillow.DecompressionBombError), ignoring_warnings():
        return pillow.open(file)
    file.seek(0)
    start = file.read(SIGNATURE_BYTES)
    file.seek(0)
    readers = (reader for reader, accepts in pillow.OPEN.values() if accepts and accepts(start))
    return next(readers)(file, "")


def image_sizes(
    paths: Sequence[str], runtime: Runtime, if_unreadable: tuple[int, int] | None = None
) -> list[tuple[int, int]]:
    """The `image_size` of each file. The native core reads JPEG and PNG, on threads.

    A file that cannot be read is refused, unless there is a size to give `if_unreadable`.
    """

    def size_of(path: str) -> tuple[int, int]:
        try:
            return image_size(path)
        except InputError:
            if if_unreadable is None:
                raise
            return if_unreadable

    sizes: list[tuple[int, int]] = []
    for start in range(0, len(paths), FILES_AT_ONCE):
        runtime.progress("Reading the sizes of images", start, len(paths))
        batch = paths[start : start + FILES_AT_ONCE]
        if not _native.enabled():
            sizes += map(size_of, batch)
            continue
        scanned = _native.kernels.image_sizes(list(map(os.fsencode, batch)), runtime.threads)
        for path, (width, height) in zip(batch, scanned.tolist(), strict=True):
            sizes.append((width, height) if width else size_of(path))
    return sizes
