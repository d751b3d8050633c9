"""Pairing the images of two folders by name."""

import re
from collections import Counter
from collections.abc import Callable

from evalkit.errors import InputError, counted, short_list
from evalkit.io.files import names_under, unused_file_warnings
from evalkit.io.names import FILE_SPELLINGS, bare_name, positions_by_name
from evalkit.warning_codes import ReportWarning

NIFTI = (".nii", ".nii.gz")
LOSSLESS = (".png", ".tif", ".tiff", ".bmp", ".gif", *NIFTI)
LOSSY = (".jpg", ".jpeg", ".webp")
ARRAYS = (".npy", ".npz", ".pt")


def list_images(
    folder: str, suffix: str | None, lossy: bool
) -> tuple[list[str], list[ReportWarning]]:
    """Paths within the folder, at any depth, whose names end in `suffix` before the extension.

    Images come before arrays. Photographs may lie beside masks, so JPEGs count only if `lossy`,
    or if there is nothing else.
    """
    found = names_under(folder, LOSSLESS + LOSSY + ARRAYS)
    found = [path for path in found if bare_name(path).endswith(_without_extension(suffix or ""))]
    images, arrays, jpegs = (
        [p for p in found if p.lower().endswith(kind)] for kind in (LOSSLESS, ARRAYS, LOSSY)
    )
    used = images or arrays
    stems = {bare_name(path) for path in used}
    others = [p for p in jpegs + (arrays if images else []) if bare_name(p) not in stems]
    if used and others:
        others = [p for p, n in zip(others, partners(others, used), strict=True) if n < 0]
    if lossy or not used:
        used = sorted([*used, *(path for path in others if path.lower().endswith(LOSSY))])
        others = [path for path in others if not path.lower().endswith(LOSSY)]
    if not used:
        ending = f" ending in {suffix}" if suffix else ""
        raise InputError(
            f"it holds no PNG, NIfTI or .npy files{ending}.", file=folder, fix="Check the path."
        )
    reason = f"the label maps in {folder} are of another type"
    return used, unused_file_warnings(
        others, reason, "If they are label maps too, save them all in one file type."
    )


def _without_extension(suffix: str) -> str:
    return bare_name(suffix) if suffix.lower().endswith(LOSSLESS + LOSSY + ARRAYS) else suffix


def _by_path(paths: list[str]) -> list[str]:
    return [bare_name(path) for path in paths]


def _by_name(paths: list[str]) -> list[str]:
    return [bare_name(path).rpartition("/")[2] for path in paths]


def without_affixes(paths: list[str]) -> list[str]:
    """Names without the words that all of them end or begin with. Numbers are never such words."""
    names = [re.split(r"[_\-.]", name) for name in _by_name(paths)]
    for end in (-1, 0):
        while names and all(len(words) > 1 and words[end] == names[0][end] for words in names):
            if re.fullmatch(r"\D*\d+", names[0][end]):
                break
            for words in names:
                del words[end]
    return ["_".join(words) for words in names]


def _by_folder_without_affixes(paths: list[str]) -> list[str]:
    names = without_affixes(paths)
    return [f"{path.rpartition('/')[0]}/{name}" for path, name in zip(paths, names, strict=True)]


KEYS: list[Callable[[list[str]], list[str]]] = [
    _by_path,
    _by_name,
    without_affixes,
    _by_folder_without_affixes,
]


def partners(paths: list[str], others: list[str]) -> list[int]:
    """The position of each name among `others`, ignoring common affixes.

    It is negative unless there is exactly one match.
    """
    return positions_by_name(without_affixes(others), without_affixes(paths), FILE_SPELLINGS[:1])


def pair_by_name(
    truth: list[str],
    predicted: list[str],
    folders: tuple[str, str],
    suffixes: tuple[str | None, ...],
    subset: list[int] | None = None,
) -> list[tuple[str, str]]:
    """One to one, by the strictest reading of the names that fits.

    With a `subset` of the truth, the predictions of its other images may be there or not.
    """
    trimmed = [
        [
            bare_name(path).removesuffix(_without_extension(suffix or "")).rstrip("_-.") + "."
            for path in paths
        ]
        for paths, suffix in zip((truth, predicted), suffixes, strict=True)
    ]
    readings = [
        (key(ours), key(theirs)) for key in KEYS for ours, theirs in ((truth, predicted), trimmed)
    ]
    wanted = range(len(truth)) if subset is None else subset
    for ours, theirs in readings:
        partner = dict(zip(theirs, predicted, strict=True))
        are_distinct = len(set(ours)) == len(ours) and len(partner) == len(theirs)
        if are_distinct and {ours[n] for n in wanted} <= partner.keys() <= set(ours):
            return [(truth[n], partner[ours[n]]) for n in wanted]

    keys = max(readings, key=lambda reading: len(set(reading[0]) & set(reading[1])))
    problems = []
    for side, paths in enumerate((truth, predicted)):
        own, other = Counter(keys[side]), set(keys[1 - side])
        alone = [
            paths[n]
            for n in (range(len(paths)) if side else wanted)
            if keys[side][n] not in other or own[keys[side][n]] > 1
        ]
        if alone:
            files = counted(len(alone), "file")
            problems.append(
                f"{files} in {folders[side]} without one partner: {short_list(alone, 4)}"
            )
    raise InputError(
        f"the folders do not pair up by name. {'; '.join(problems)}.",
        fix="Every image needs a truth and a prediction. Name the ending of one side's files "
        "with --truth-suffix or --pred-suffix, such as _gtFine_labelTrainIds or _0000_seg.",
    )
