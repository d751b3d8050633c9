"""Folders of masks and maps: plain ones, or the layouts of MVTec AD, MVTec AD 2 and VisA.

Subfolders are the kinds of defect. An image needs no mask if its folder says that it is good.
"""

import os
from functools import partial
from posixpath import commonpath, dirname

from evalkit.errors import InputError, counted, short_list
from evalkit.io.files import names_under
from evalkit.io.images.sizes import IMAGE_SUFFIXES, image_size
from evalkit.io.names import bare_name
from evalkit.io.source import Source, display_name
from evalkit.maps.folders import list_folder, list_shards
from evalkit.maps.pairing import FileNames, pair_by_name
from evalkit.maps.stored import StoredMap
from evalkit.tasks.anomaly.data import ANY_DEFECT, AnomalyData, AnomalyImage, is_in_good_folder
from evalkit.tasks.anomaly.load.pixels import ANOMALY_MAPS, MASKS, read_map, read_mask
from evalkit.tasks.anomaly.options import AnomalyOptions

# The folders within a category.
MVTEC_MASKS = "ground_truth"
MVTEC_PICTURES = "test"
MVTEC_2_SPLIT = "test_public"  # holds the masks' folder beside the folders of pictures
MVTEC_2_PICTURES = ("good/", "bad/")
VISA_MASKS = os.path.join("Data", "Masks")

PAIRING_FIX = (
    "Every image needs a map, and every defect a mask. Images without defects go in a folder "
    "called good, or get an empty mask. --truth-suffix and --pred-suffix name the files' endings."
)


class FolderTruth:
    """A ground truth that is a folder of masks, perhaps with the photographs beside it."""

    def __init__(self, source: Source, options: AnomalyOptions) -> None:
        self.options = options
        folder = _mask_folder(source.path)
        self.masks, self.warnings = list_folder(source.at(folder), MASKS, options.truth_suffix)
        self.mask_names = FileNames(list(self.masks), folder, options.truth_suffix)
        _check_one_category(self.mask_names)

        self.picture_folder, pictures = _pictures_beside(folder)
        self.picture_of_mask: dict[str, str] = {}
        self.good_pictures: list[str] = []
        if pictures:
            with_mask, self.good_pictures = _split_off_good(pictures, self.mask_names.names)
            picture_names = FileNames(with_mask, self.picture_folder)
            pairs = pair_by_name(self.mask_names, picture_names, fix=PAIRING_FIX)
            self.picture_of_mask = dict(pairs)

    def pair(self, predictions: list[Source]) -> AnomalyData:
        """One model's images in the order of their names, from its shards."""
        suffix = self.options.pred_suffix
        listed = list_shards(predictions, ANOMALY_MAPS, suffix)
        maps = _without_shared_folders(listed.maps)
        with_mask, good = _split_off_good(list(maps), self.mask_names.names)
        folders = short_list(predictions, 2)

        map_names = FileNames(with_mask, folders, suffix)
        pairs = pair_by_name(self.mask_names, map_names, fix=PAIRING_FIX)
        images = [self._image_with_mask(mask, maps[name]) for mask, name in pairs]
        good_images = self._good_images(FileNames(good, folders, suffix), maps)
        notes = []
        if good_images:
            notes.append(f"{counted(len(good_images), 'image')} without a mask taken as good")
        images = sorted(images + good_images, key=lambda image: image.name)
        return AnomalyData(images, True, notes, self.warnings + listed.warnings)

    def _image_with_mask(self, mask_name: str, anomaly_map: StoredMap) -> AnomalyImage:
        mask = self.masks[mask_name]
        picture = self.picture_of_mask.get(mask_name)
        path = picture or mask_name
        return AnomalyImage(
            name=_image_name(path),
            kind=dirname(mask_name) or dirname(path) or ANY_DEFECT,
            mask_file=mask.file,
            map_file=anomaly_map.file,
            read_mask=partial(read_mask, mask),
            read_map=partial(read_map, anomaly_map),
            picture=picture,
        )

    def _good_images(self, map_names: FileNames, maps: dict[str, StoredMap]) -> list[AnomalyImage]:
        """The images without a mask. If there are photographs, each good one needs its map."""
        if not self.picture_of_mask:
            return [self._good_image("", name, maps[name]) for name in map_names.names]
        picture_names = FileNames(self.good_pictures, self.picture_folder)
        pairs = pair_by_name(picture_names, map_names, fix=PAIRING_FIX)
        return [self._good_image(picture, name, maps[name]) for picture, name in pairs]

    def _good_image(self, picture: str, map_name: str, anomaly_map: StoredMap) -> AnomalyImage:
        size_file = "the masks"
        size = None
        if picture:
            size_file = os.path.join(self.picture_folder, picture)
            size = image_size(size_file)[::-1]
        return AnomalyImage(
            name=_image_name(picture or map_name),
            kind="",
            mask_file=size_file,
            map_file=anomaly_map.file,
            read_mask=None,
            read_map=partial(read_map, anomaly_map),
            size=size,
            picture=picture,
        )


def _mask_folder(path: str) -> str:
    """The folder of masks in a category of MVTec AD or VisA, or else this folder itself."""
    folder = os.path.normpath(path)
    for name in (MVTEC_MASKS, os.path.join(MVTEC_2_SPLIT, MVTEC_MASKS), VISA_MASKS):
        if os.path.isdir(os.path.join(folder, name)):
            return os.path.join(folder, name)
    return folder


def _pictures_beside(mask_folder: str) -> tuple[str, list[str]]:
    """The folder of photographs in MVTec's layouts, and their names. Other layouts have none."""
    parent = os.path.normpath(os.path.join(mask_folder, os.pardir))
    if os.path.basename(mask_folder) != MVTEC_MASKS:
        return parent, []
    if display_name(parent) == MVTEC_2_SPLIT:
        names = names_under(parent, IMAGE_SUFFIXES)
        return parent, [name for name in names if name.startswith(MVTEC_2_PICTURES)]
    folder = os.path.normpath(os.path.join(parent, MVTEC_PICTURES))
    if os.path.isdir(folder):
        return folder, names_under(folder, IMAGE_SUFFIXES)
    return folder, []


def _check_one_category(masks: FileNames) -> None:
    marker = f"/{MVTEC_MASKS}/"
    categories = sorted({name.partition(marker)[0] for name in masks.names if marker in name})
    if categories:
        raise InputError(
            f"it holds several categories ({short_list(categories)}), each with its own model.",
            file=masks.folder,
            fix="Give one category's folder. For the mean over several, pass --folds.",
        )


def _image_name(path: str) -> str:
    return bare_name(path).removesuffix("_mask")


def _split_off_good(paths: list[str], masks: list[str]) -> tuple[list[str], list[str]]:
    """The files that need a mask, and the files of good images that have none."""
    not_good = [path for path in paths if not is_in_good_folder(path)]
    has_flat_masks_for_all = len(not_good) < len(masks) == len(paths) and not dirname(masks[0])
    if has_flat_masks_for_all or any(map(is_in_good_folder, masks)):
        return paths, []
    return not_good, list(filter(is_in_good_folder, paths))


def _without_shared_folders(maps: dict[str, StoredMap]) -> dict[str, StoredMap]:
    """The maps by their paths below the folders that all of them lie in."""
    folders = set(map(dirname, maps))
    shared = commonpath(list(folders))
    if len(folders) == 1:  # the last folder is the kind of defect
        shared = dirname(shared)
    return {name.removeprefix(shared + "/"): stored for name, stored in maps.items()}
