"""Pairing the images of two folders by name."""

import os
import re
from collections import Counter
from collections.abc import Callable

from evalkit.errors import InputError, counted, short_list
from evalkit.io.files import files_under
from evalkit.io.names import FILE_SPELLINGS, positions_by_name

LOSSLESS = (".png", ".tif", ".tiff", ".bmp", ".gif")
LOSSY = (".jpg", ".jpeg", ".webp")


def list_images(folder: str, suffix: str | None) -> list[str]:
    """Paths within the folder, at any depth, whose names end in `suffix` before the extension."""
    found = [
        os.path.relpath(path, folder).replace(os.sep, "/")
        for path in files_under(folder, LOSSLESS + LOSSY)
    ]
    images = sorted(path for path in found if path.lower().endswith(LOSSLESS))
    if not images and any(path.lower().endswith(LOSSY) for path in found):
        problem = "it holds only JPEG or WebP images, whose compression changes the labels."
        raise InputError(problem, file=folder, fix="Save label maps as PNG.")
    if suffix:
        images = [path for path in images if _bare(path).endswith(_without_extension(suffix))]
    if not images:
        ending = f" ending in {suffix}" if suffix else ""
        raise InputError(f"it holds no PNG files{ending}.", file=folder, fix="Check the path.")
    return images


def _bare(path: str) -> str:
    return path.rpartition(".")[0] if "." in path else path


def _without_extension(suffix: str) -> str:
    return _bare(suffix) if suffix.lower().endswith(LOSSLESS) else suffix


def _by_path(paths: list[str]) -> list[str]:
    return [_bare(path) for path in paths]


def _by_name(paths: list[str]) -> list[str]:
    return [_bare(path).rpartition("/")[2] for path in paths]


def _without_affixes(paths: list[str]) -> list[str]:
    """Names without the words that all of them end or begin with. Numbers are never such words."""
    names = [re.split(r"[_\-.]", name) for name in _by_name(paths)]
    for end in (-1, 0):
        while all(len(words) > 1 and words[end] == names[0][end] for words in names):
            if re.fullmatch(r"\D*\d+", names[0][end]):
                break
            for words in names:
                del words[end]
    return ["_".join(words) for words in names]


def _by_folder_without_affixes(paths: list[str]) -> list[str]:
    names = _without_affixes(paths)
    return [f"{path.rpartition('/')[0]}/{name}" for path, name in zip(paths, names, strict=True)]


KEYS: list[Callable[[list[str]], list[str]]] = [
    _by_path,
    _by_name,
    _without_affixes,
    _by_folder_without_affixes,
]


def partners(paths: list[str], others: list[str]) -> list[int]:
    """Where each is among `others` once both lose their common affixes; negative if not once."""
    return positions_by_name(_without_affixes(others), _without_affixes(paths), FILE_SPELLINGS[:1])


def pair_by_name(
    truth: list[str],
    predicted: list[str],
    folders: tuple[str, str],
    suffixes: tuple[str | None, ...],
) -> list[tuple[str, str]]:
    """One to one, by the strictest reading of the names that fits."""
    trimmed = [
        [
            _bare(path).removesuffix(_without_extension(suffix or "")).rstrip("_-.") + "."
            for path in paths
        ]
        for paths, suffix in zip((truth, predicted), suffixes, strict=True)
    ]
    readings = [
        (key(ours), key(theirs)) for key in KEYS for ours, theirs in ((truth, predicted), trimmed)
    ]
    for ours, theirs in readings:
        if len(set(ours)) == len(ours) == len(theirs) and set(ours) == set(theirs):
            partner = dict(zip(theirs, predicted, strict=True))
            return [(path, partner[key]) for key, path in zip(ours, truth, strict=True)]

    keys = max(readings, key=lambda reading: len(set(reading[0]) & set(reading[1])))
    problems = []
    for side, paths in enumerate((truth, predicted)):
        own, other = Counter(keys[side]), set(keys[1 - side])
        alone = [
            path
            for key, path in zip(keys[side], paths, strict=True)
            if key not in other or own[key] > 1
        ]
        if alone:
            files = counted(len(alone), "file")
            problems.append(
                f"{files} in {folders[side]} without one partner: {short_list(alone, 4)}"
            )
    raise InputError(
        f"the folders do not pair up by name. {'; '.join(problems)}.",
        fix="Every image needs a truth and a prediction. Name the ending of one side's files "
        "with --truth-suffix or --pred-suffix, such as _gtFine_labelTrainIds.",
    )
