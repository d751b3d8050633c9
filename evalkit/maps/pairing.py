"""Pairing each ground truth with its prediction: files by name, and tensors by position."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from evalkit.errors import InputError, counted, short_list
from evalkit.io.images.pairing import without_affixes
from evalkit.io.names import bare_name
from evalkit.io.source import Source
from evalkit.maps.arrays import read_stack
from evalkit.maps.folders import without_extension
from evalkit.maps.stored import MapKind, StoredMap
from evalkit.warning_codes import ReportWarning, make_warning

NAMES_FIX = (
    "Every image needs a truth and a prediction. Name the ending of one side's files "
    "with --truth-suffix or --pred-suffix, such as _gtFine_labelTrainIds or _0000_seg."
)
ORDER_FIX = "Both need the same images in the same order, along their first axis."


class FileNames(NamedTuple):
    """The files of one side."""

    names: list[str]  # paths within the folder
    folder: str  # for messages
    suffix: str | None = None  # an ending that is no part of an image's name


def pair_by_name(
    truth: FileNames, preds: FileNames, subset: Sequence[int] | None = None, fix: str = NAMES_FIX
) -> list[tuple[str, str]]:
    """The names paired one to one, by the strictest reading of them that fits.

    `subset` has positions in the truth. The predictions of its other images may be there or not.
    """
    wanted = range(len(truth.names)) if subset is None else subset
    readings = []
    for true_keys, pred_keys in _readings(truth, preds):
        pred_of_key = dict(zip(pred_keys, preds.names, strict=True))
        known_keys = set(true_keys)
        are_distinct = len(known_keys) == len(true_keys) and len(pred_of_key) == len(pred_keys)
        wanted_keys = {true_keys[n] for n in wanted}
        if are_distinct and wanted_keys <= pred_of_key.keys() <= known_keys:
            return [(truth.names[n], pred_of_key[true_keys[n]]) for n in wanted]
        readings.append((true_keys, pred_keys))

    # No reading fits. The one that pairs the most files shows best which ones are at fault.
    true_keys, pred_keys = max(readings, key=lambda keys: len(set(keys[0]) & set(keys[1])))
    problems = [
        _describe_unpaired(truth, wanted, true_keys, pred_keys),
        _describe_unpaired(preds, range(len(preds.names)), pred_keys, true_keys),
    ]
    details = "; ".join(filter(None, problems))
    raise InputError(f"the folders do not pair up by name. {details}.", fix=fix)


def _by_path(paths: list[str]) -> list[str]:
    return [bare_name(path) for path in paths]


def _by_name(paths: list[str]) -> list[str]:
    return [bare_name(path).rpartition("/")[2] for path in paths]


def _by_folder_without_affixes(paths: list[str]) -> list[str]:
    names = without_affixes(paths)
    return [f"{path.rpartition('/')[0]}/{name}" for path, name in zip(paths, names, strict=True)]


# The ways to turn paths into keys, the strictest first.
KEY_RULES: list[Callable[[list[str]], list[str]]] = [
    _by_path,
    _by_name,
    without_affixes,
    _by_folder_without_affixes,
]


def _readings(truth: FileNames, preds: FileNames) -> Iterator[tuple[list[str], list[str]]]:
    """The keys of both sides under each rule: of the whole names, then without the suffixes."""
    for keys_of in KEY_RULES:
        yield keys_of(truth.names), keys_of(preds.names)
        yield keys_of(_without_suffix(truth)), keys_of(_without_suffix(preds))


def _without_suffix(files: FileNames) -> list[str]:
    """The rules drop an extension, so each name gets an empty one. That keeps any other dots."""
    suffix = without_extension(files.suffix or "")
    return [bare_name(name).removesuffix(suffix).rstrip("_-.") + "." for name in files.names]


def _describe_unpaired(
    files: FileNames, wanted: Sequence[int], keys: list[str], other_keys: list[str]
) -> str:
    """The files that have no partner or share one, as text. It is empty if there are none."""
    uses = Counter(keys)
    available = set(other_keys)
    alone = [files.names[n] for n in wanted if keys[n] not in available or uses[keys[n]] > 1]
    if not alone:
        return ""
    count = counted(len(alone), "file")
    return f"{count} in {files.folder} without one partner: {short_list(alone, 4)}"


def pair_by_position(
    truth: Sequence[StoredMap],
    shards: Sequence[Source],
    kind: MapKind,
    key: str | None,
    volumes: bool = False,
    fix: str = ORDER_FIX,
) -> tuple[list[StoredMap], list[ReportWarning]]:
    """The prediction for each map of the ground truth, from one model's tensors in their order."""
    preds: list[StoredMap] = []
    for shard in shards:
        preds += read_stack(shard, kind, key, volumes, true_count=len(truth))
    truth_file = truth[0].file
    pred_files = short_list(shards, 2)
    if len(preds) != len(truth):
        images = counted(len(truth), "image")
        raise InputError(f"{truth_file} holds {images} and {pred_files} {len(preds):,}.", fix=fix)
    if len(shards) == 1:
        return preds, []
    message = f"The images of {pred_files} were paired with {truth_file} in that order."
    return preds, [make_warning("joined_by_order", message, suspect=False)]
