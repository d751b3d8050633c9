"""Image files of any usual type, and their sizes."""

from evalkit.errors import InputError
from evalkit.io.files import reading

# The file types that Ultralytics reads.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".jp2", ".mpo"),
    *(".dng", ".heic", ".heif"),
)
ROTATED = (5, 6, 7, 8)  # EXIF orientations that swap width and height
EXIF_ORIENTATION = 0x0112


def image_size(path: str) -> tuple[int, int]:
    """Width and height as the image is shown, from its header."""
    from PIL import Image

    with reading(path), open(path, "rb") as file:
        try:
            with Image.open(file) as image:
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
