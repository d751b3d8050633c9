"""Folders of masks and maps: plain ones, or MVTec AD's layout."""

import os
from functools import partial
from itertools import chain
from posixpath import commonpath, dirname

from evalkit.errors import InputError, counted, short_list
from evalkit.io.files import names_under, unused_file_warnings
from evalkit.io.images.pairing import ARRAYS, list_images, pair_by_name
from evalkit.io.images.sizes import IMAGE_SUFFIXES, image_size
from evalkit.io.names import bare_name
from evalkit.io.source import Source
from evalkit.tasks.anomaly.data import ANY_DEFECT, AnomalyData, AnomalyImage
from evalkit.tasks.anomaly.load.pixels import SCORES_FIX, read_map, read_mask
from evalkit.tasks.anomaly.options import AnomalyOptions
from evalkit.warning_codes import ReportWarning

MASKS, PICTURES = "ground_truth", "test"  # the folders of a category in MVTec AD
VISA_MASKS = os.path.join("Data", "Masks")
GOOD_FOLDERS = ("good", "ok", "normal")
MAP_TYPES = (ARRAYS, (".tif", ".tiff"), (".png", ".bmp"))  # the most exact first
PAIRING_FIX = (
    "Every image needs a map, and every defect a mask. Images without defects go in a folder "
    "called good, or get an empty mask. --truth-suffix and --pred-suffix name the files' endings."
)


def is_good(path: str) -> bool:
    return any(folder.lower() in GOOD_FOLDERS for folder in path.split("/")[:-1])


class FolderTruth:
    def __init__(self, source: Source, options: AnomalyOptions) -> None:
        self.options, self.folder = options, os.path.normpath(str(source))
        inside = (os.path.join(self.folder, name) for name in (MASKS, VISA_MASKS))
        self.folder = next(filter(os.path.isdir, inside), self.folder)
        self.masks, self.warnings = list_images(self.folder, options.truth_suffix, lossy=False)
        if categories := sorted(
            {m.partition(f"/{MASKS}/")[0] for m in self.masks if f"/{MASKS}/" in m}
        ):
            problem = (
                f"it holds several categories ({short_list(categories)}), each with its own model."
            )
            fix = "Give one category's folder. For the mean over several, pass --folds."
            raise InputError(problem, file=self.folder, fix=fix)
        self.picture_folder = os.path.normpath(os.path.join(self.folder, os.pardir, PICTURES))
        has_pictures = os.path.basename(self.folder) == MASKS and os.path.isdir(self.picture_folder)
        pictures = names_under(self.picture_folder, IMAGE_SUFFIXES) if has_pictures else []
        self.picture_of, self.good = dict[str, str](), list[str]()
        if pictures:
            needs_mask, self.good = _split(pictures, self.masks)
            suffixes = options.truth_suffix, None
            self.picture_of = dict(
                _paired(self.masks, needs_mask, self.folder, self.picture_folder, suffixes)
            )

    def pair(self, predictions: list[Source]) -> AnomalyData:
        file_of, warnings = _list_maps(list(map(str, predictions)), self.options.pred_suffix)
        where, suffix = short_list(predictions, 2), self.options.pred_suffix
        needs_mask, good = _split(sorted(file_of), self.masks)
        images = []
        for mask, name in _paired(
            self.masks, needs_mask, self.folder, where, (self.options.truth_suffix, suffix)
        ):
            mask_file, shown = os.path.join(self.folder, mask), self.picture_of.get(mask, mask)
            kind = dirname(mask) or dirname(shown) or ANY_DEFECT
            readers = partial(read_mask, mask_file), partial(read_map, file_of[name])
            images.append(
                AnomalyImage(
                    _name(shown),
                    kind,
                    mask_file,
                    file_of[name],
                    *readers,
                    picture=self.picture_of.get(mask),
                )
            )
        pairs = [("", name) for name in good]
        if self.picture_of:
            pairs = _paired(self.good, good, self.picture_folder, where, (None, suffix))
        for picture, name in pairs:
            file = os.path.join(self.picture_folder, picture) if picture else "the masks"
            size = image_size(file)[::-1] if picture else None
            reader = partial(read_map, file_of[name])
            images.append(
                AnomalyImage(
                    _name(picture or name),
                    "",
                    file,
                    file_of[name],
                    None,
                    reader,
                    size,
                    picture=picture,
                )
            )
        notes = [f"{counted(len(pairs), 'image')} without a mask taken as good"] if pairs else []
        return AnomalyData(
            sorted(images, key=lambda image: image.name), True, notes, self.warnings + warnings
        )


def _name(path: str) -> str:
    return bare_name(path).removesuffix("_mask")


def _split(paths: list[str], masks: list[str]) -> tuple[list[str], list[str]]:
    """The maps that need a mask, and the maps of good images that have none."""
    others = [path for path in paths if not is_good(path)]
    if any(map(is_good, masks)) or (
        len(others) < len(masks) == len(paths) and not dirname(masks[0])
    ):
        return paths, []
    return others, list(filter(is_good, paths))


def _paired(
    truth: list[str],
    others: list[str],
    folder: str,
    other_folder: str,
    suffixes: tuple[str | None, ...],
) -> list[tuple[str, str]]:
    try:
        return pair_by_name(truth, others, (folder, other_folder), suffixes)
    except InputError as error:
        raise InputError(error.problem, fix=PAIRING_FIX) from None


def _list_maps(
    folders: list[str], suffix: str | None
) -> tuple[dict[str, str], list[ReportWarning]]:
    """The file of each map, by its path below the folders that all of them share."""
    file_of: dict[str, str] = {}
    warnings = []
    for folder in folders:
        if not os.path.isdir(folder):
            problem = "the ground truth is a folder, and this is not."
            raise InputError(problem, file=folder, fix="Give two folders, or two tensor files.")
        found = [
            path
            for path in names_under(folder, tuple(chain(*MAP_TYPES)))
            if path.endswith(suffix or "") or bare_name(path).endswith(suffix or "")
        ]
        by_type = [[path for path in found if path.lower().endswith(kind)] for kind in MAP_TYPES]
        if not (used := next(filter(None, by_type), None)):
            raise InputError("it holds no anomaly maps.", file=folder, fix=SCORES_FIX)
        stems = set(map(bare_name, used))
        unused = [path for paths in by_type for path in paths if bare_name(path) not in stems]
        reason = f"the maps in {folder} are of another type"
        warnings += unused_file_warnings(
            unused, reason, "If they are maps too, save them all in one file type."
        )
        if twice := [path for path in used if path in file_of]:
            fix = "Give each image once. To rank several models, pass --models."
            raise InputError(
                f"{short_list(twice)} are in an earlier folder too.", file=folder, fix=fix
            )
        file_of |= {path: os.path.join(folder, path) for path in used}
    shared = dirname(commonpath([*map(dirname, file_of)]) + "/")
    if len(set(map(dirname, file_of))) == 1:  # the last folder is the kind of defect
        shared = dirname(shared)
    return {path.removeprefix(shared + "/"): file for path, file in file_of.items()}, warnings
