"""--images for a ground truth that lacks some images' sizes, or the images without objects."""

from msgspec.structs import replace

from evalkit.io.entries import ImageEntry
from evalkit.io.files import files_under, relative_paths
from evalkit.io.images.sizes import IMAGE_SUFFIXES, image_size
from evalkit.io.samples.join import RowJoin
from evalkit.tasks.detection.data.raw import RawAnnotations


def with_image_folder(
    raw: RawAnnotations, folder: str | None, adds_images: bool
) -> list[ImageEntry]:
    """The ground truth's images, with their missing sizes read from the files in the folder.

    With `adds_images`, the folder's other images follow. Those that it lacks stay as they are.
    """
    if folder is None:
        return raw.images
    if not adds_images and all(image.height and image.width for image in raw.images):
        return raw.images
    paths = files_under(folder, IMAGE_SUFFIXES)
    names = relative_paths(paths, folder)
    join = RowJoin([image.name or str(image.id) for image in raw.images], files=names)
    positions = join.position.tolist()
    images = list(raw.images)
    # A folder in which some image cannot be found may hold it under another name.
    if adds_images and not join.stray_keys():
        others = join.unnamed_targets().tolist()
        images += [ImageEntry(names[n], names[n]) for n in others]
        positions += others

    def sized(image: ImageEntry, position: int) -> ImageEntry:
        if position < 0 or (image.height and image.width):
            return image
        width, height = image_size(paths[position])
        return replace(image, height=height, width=width)

    return list(map(sized, images, positions))
