"""Image files of any usual type, and their sizes."""

from evalkit.errors import InputError
from evalkit.io.files import reading

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
ROTATED = (5, 6, 7, 8)  # EXIF orientations that swap width and height
EXIF_ORIENTATION = 0x0112


def image_size(path: str) -> tuple[int, int]:
    """Width and height as the image is shown, from its header."""
    from PIL import Image

    with reading(path), open(path, "rb") as file:
        try:
            with Image.open(file) as image:
                turned = (
                    image.format in ("JPEG", "MPO")
                    and image.getexif().get(EXIF_ORIENTATION) in ROTATED
                )
                return (image.height, image.width) if turned else image.size
        except Exception as error:  # Pillow's decoders fail in many ways
            raise InputError(
                f"its size cannot be read ({type(error).__name__}).",
                file=path,
                fix="Replace the image.",
            ) from None
