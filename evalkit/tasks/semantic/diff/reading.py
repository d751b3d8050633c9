"""Pairing two models' maps. A reference of labels is read as `segment` reads its ground truth."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.compute.score_kinds import SUM_TOLERANCE, is_whole, within_unit_range
from evalkit.errors import InputError, short_list
from evalkit.io import tensors
from evalkit.io.kinds import ARRAY_KINDS
from evalkit.io.names import are_generic
from evalkit.io.source import InMemorySource, Source
from evalkit.maps.arrays import read_stack, stored_entry
from evalkit.maps.decoding import decode_map, is_image_file
from evalkit.maps.folders import list_folder, list_shards
from evalkit.maps.pairing import FileNames, pair_by_name, pair_by_position
from evalkit.maps.stored import StoredMap
from evalkit.report.provenance import read_folder_record
from evalkit.tasks.base import Inputs
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.diff.options import MapDiffOptions
from evalkit.tasks.semantic.diff.sides import MapSide, stored_values
from evalkit.tasks.semantic.load.arrays import PREDICTED_MAPS
from evalkit.tasks.semantic.load.scores import USUAL_THRESHOLD
from evalkit.tasks.semantic.load.sources import read_label_maps
from evalkit.warning_codes import ReportWarning

SAME_IMAGES = "Run both models on the same images."
AXES_OF_VOLUME_SCORES = 4
# A matrix of scores has the shape of a picture if it is at least this large, and not too oblong.
SHORTEST_SIDE = 16
LARGEST_ASPECT = 4


class MapPairs(NamedTuple):
    """The two sides' maps, with the reference as the ground truth."""

    maps: LabelMaps
    # Each pixel's largest difference in score, for one image. None without scores on both sides.
    score_differences: Callable[[int], np.ndarray] | None = None


class _StoredPairs(NamedTuple):
    names: list[str] | None  # None in tensors
    reference: list[StoredMap]
    other: list[StoredMap]
    warnings: list[ReportWarning]


def holds_maps(source: Source) -> bool:
    """Whether a file of arrays has more axes than a classifier's output, which is a matrix.

    Raises `InputError` for a list of matrices that could be maps as well as batches.
    """
    try:
        loaded = tensors.by_name(tensors.load(source))
    except InputError:  # the classifier's reader explains it
        return False
    try:
        entry = stored_entry(InMemorySource(source.path, loaded), PREDICTED_MAPS)
    except InputError:
        return _has_only_maps(loaded)
    if _are_maps(entry):
        return True
    if _could_be_score_maps(entry, source.path):
        raise InputError(
            "it is a list of matrices, which could be a map of scores for each image, or a "
            "classifier's batches.",
            file=source.path,
            fix="Pass --label-maps or --classifiers.",
        )
    return False


def _has_only_maps(loaded: object) -> bool:
    """For entries that --pred-key will choose from. A matrix may be scores beside the pictures."""
    entries = list(loaded.values()) if isinstance(loaded, Mapping) else []
    has_matrix = any(getattr(entry, "ndim", 0) == 2 for entry in entries)
    return not has_matrix and any(map(_are_maps, entries))


def _are_maps(part: object) -> bool:
    """(N, C, 1, 1) is a classifier's. A list of matrices is its batches, unless they are whole."""
    if isinstance(part, list | tuple) and part and hasattr(part[0], "shape"):
        first = part[0]
        return _are_maps(first) or (first.ndim == 2 and min(first.shape) > 1 and is_whole(first))
    shape = getattr(part, "shape", ())
    return sum(length > 1 for length in shape[1:]) >= 2


def _could_be_score_maps(part: object, path: str) -> bool:
    """Whether this is a list of matrices shaped like pictures, with no sign of being batches."""
    if not isinstance(part, list | tuple) or not part:
        return False
    shapes = [tuple(getattr(matrix, "shape", ())) for matrix in part]
    if any(len(shape) != 2 for shape in shapes):
        return False
    if len({width for _, width in shapes}) > 1:
        return True
    *full_batches, last = shapes
    if len(full_batches) > 1 and len(set(full_batches)) == 1 and last < full_batches[0]:
        return False
    short_side, long_side = sorted(shapes[0])
    if short_side < SHORTEST_SIDE or long_side > LARGEST_ASPECT * short_side:
        return False
    return not np.allclose(tensors.as_array(part[0], path).sum(axis=1), 1, atol=SUM_TOLERANCE)


def read_map_pairs(reference: Source, shards: list[Source], options: MapDiffOptions) -> MapPairs:
    """Pair the reference's maps with those of one other model."""
    stored, warnings = _reference_maps(reference, options)
    first = stored[0]
    is_image = first.values is None and (first.is_nifti or is_image_file(first.source()))
    if is_image or not _holds_scores(stored, options):
        return MapPairs(_read_as_truth(reference, shards, options, is_image))
    if options.colors is not None:
        raise InputError("--colors does not apply to scores.", fix="Leave it out.")
    _refuse_unclear_axes(reference, first, options)
    axes = sum(length > 1 for length in decode_map(first, PREDICTED_MAPS).values.shape)
    volumes = axes >= AXES_OF_VOLUME_SCORES
    pairs = _paired(reference, stored, shards, volumes, options)
    return _read_scores(pairs._replace(warnings=warnings + pairs.warnings), volumes, options)


def _reference_maps(
    reference: Source, options: MapDiffOptions
) -> tuple[list[StoredMap], list[ReportWarning]]:
    if reference.kind in ARRAY_KINDS:
        stored = read_stack(reference, PREDICTED_MAPS, options.pred_key)
        if not stored:
            raise InputError("it holds no maps.", file=reference.path, fix=SAME_IMAGES)
        return stored, []
    if options.pred_key:
        raise InputError("--pred-key does not apply to a map in each file.", fix="Leave it out.")
    if reference.kind != "folder":
        return [StoredMap.single(reference)], []
    listed = list_folder(reference, PREDICTED_MAPS, None)
    return list(listed.maps.values()), listed.warnings


def _holds_scores(stored: list[StoredMap], options: MapDiffOptions) -> bool:
    """Floats may be labels. An image without foreground has only zeros, so all are looked at."""
    first = decode_map(stored[0], PREDICTED_MAPS).values
    if first.dtype.kind != "f":
        return options.scores is not None and np.squeeze(first).ndim > 2  # quantised scores
    return not all(is_whole(decode_map(one, PREDICTED_MAPS).values) for one in stored)


def _read_as_truth(
    reference: Source, shards: list[Source], options: MapDiffOptions, is_image: bool
) -> LabelMaps:
    reading = replace(
        options.for_segment(), threshold=options.threshold.overall, scores=options.scores
    )
    if not (options.pred_names or options.class_map):
        reading = replace(reading, pred_names=_differing_names(reference, shards[0]))
    if reference.kind in ARRAY_KINDS:
        entry = stored_entry(reference, PREDICTED_MAPS, options.pred_key)
        reference = InMemorySource(reference.path, entry)
    (maps,) = read_label_maps(Inputs(reference, [shards]), reading)
    if is_image and not maps.channels and options.threshold.overall not in (None, USUAL_THRESHOLD):
        # A soft ground truth is cut at one half, so the two sides would be cut differently.
        problem = "soft masks in image files can be compared only at --threshold 0.5."
        raise InputError(problem, fix="For another threshold, save the scores as .npy files.")
    notes = [note for note in maps.notes if not note.startswith("The truth is")]
    return replace(maps, notes=notes)


def _differing_names(reference: Source, other: Source) -> dict[int, str] | None:
    """The other model's names, if `predict` recorded other ones for it than for the reference.

    `segment` would take another name at the same number for a translation.
    """
    reference_record = read_folder_record(reference)
    other_record = read_folder_record(other)
    if not (reference_record and other_record) or reference_record.names == other_record.names:
        return None
    if are_generic(reference_record.names.values()) or are_generic(other_record.names.values()):
        return None
    return other_record.names


def _refuse_unclear_axes(reference: Source, first: StoredMap, options: MapDiffOptions) -> None:
    """Scores with three axes may be of many images and one class, or of one image and many."""
    if (
        first.values is None
        or first.values.ndim != 2
        or options.scores
        or options.threshold.overall
    ):
        return
    entry = stored_entry(reference, PREDICTED_MAPS, options.pred_key)
    if getattr(entry, "ndim", 0) != 3:
        return
    values = tensors.as_array(entry, reference.path)
    adds_up = any(np.allclose(values.sum(axis), 1, atol=0.01) for axis in (0, 2))
    if adds_up or not within_unit_range(values.min(), values.max()):
        raise InputError(
            f"its scores have the shape {values.shape}, so any axis could be the classes.",
            file=reference.path,
            fix="If it is (images, height, width), pass --scores logits or probabilities. "
            "Otherwise save (images, classes, height, width), or (examples, classes).",
        )


def _paired(
    reference: Source,
    stored: list[StoredMap],
    shards: list[Source],
    volumes: bool,
    options: MapDiffOptions,
) -> _StoredPairs:
    if reference.kind != "folder":
        other, warnings = pair_by_position(
            stored, shards, PREDICTED_MAPS, options.pred_key, volumes
        )
        return _StoredPairs(None, stored, other, warnings)
    reference_maps = list_folder(reference, PREDICTED_MAPS, None).maps
    listed = list_shards(shards, PREDICTED_MAPS, None)
    pairs = pair_by_name(
        FileNames(list(reference_maps), reference.path),
        FileNames(list(listed.maps), short_list(shards, 2)),
        fix=SAME_IMAGES,
    )
    return _StoredPairs(
        names=[name for name, _ in pairs],
        reference=[reference_maps[name] for name, _ in pairs],
        other=[listed.maps[name] for _, name in pairs],
        warnings=listed.warnings,
    )


def _read_scores(pairs: _StoredPairs, volumes: bool, options: MapDiffOptions) -> MapPairs:
    """The pairs of a reference that holds scores. It is decided just as the other side is."""
    reference_shape = stored_values(pairs.reference[0], volumes).shape
    other_shape = stored_values(pairs.other[0], volumes).shape
    reference = MapSide(pairs.reference, volumes, other_shape, options)
    other = MapSide(pairs.other, volumes, reference_shape, options)
    if options.threshold.overall is not None and not (
        reference.takes_threshold or other.takes_threshold
    ):
        raise InputError("--threshold needs one score for each pixel.", fix="Leave it out.")
    is_renumbered = bool(options.class_map or options.pred_names)
    channels = (reference.decoding.channels, other.decoding.channels)
    if channels[1] not in (None, channels[0]) and not is_renumbered:
        raise InputError(
            f"the reference has scores for {channels[0]} classes, and the other for {channels[1]}.",
            fix="Say which are the same with --names and --pred-names, or with --class-map.",
        )

    maps = LabelMaps(
        images=pairs.names or [str(number) for number in range(len(pairs.reference))],
        load=lambda number: (reference.labels(number), other.decoded(number)),
        named=pairs.names is not None,
        volumes=volumes,
        notes=list(dict.fromkeys(reference.decoding.notes + other.decoding.notes)),
        warnings=pairs.warnings,
        channels=channels[0],
    )
    as_read = InMemorySource("maps", maps)
    (maps,) = read_label_maps(Inputs(as_read, []), options.for_segment())
    if is_renumbered or options.resize or not (reference.score_kind and other.score_kind):
        return MapPairs(maps)

    def score_differences(number: int) -> np.ndarray:
        return np.abs(reference.scores(number) - other.scores(number)).max(axis=0)

    return MapPairs(maps, score_differences)
