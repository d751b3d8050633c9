"""Label maps with a file for each image: images, or arrays."""

import os
from collections.abc import Callable

import numpy as np

from evalkit.compute.score_kinds import is_float
from evalkit.errors import InputError, short_list
from evalkit.io import tensors
from evalkit.io.classes.presets import VOID
from evalkit.io.images.decoding import lossy_error
from evalkit.io.images.pairing import (
    ARRAYS,
    LOSSY,
    NIFTI,
    list_images,
    pair_by_name,
    without_affixes,
)
from evalkit.io.samples.repeats import first_occurrences
from evalkit.io.samples.subset import listed_images
from evalkit.io.source import Source
from evalkit.tasks.semantic.data import LabelMap, LabelMaps
from evalkit.tasks.semantic.load.arrays import (
    PixelDecoding,
    ValueRange,
    channel_count,
    decide,
    one_image,
)
from evalkit.tasks.semantic.load.color_table import ColorTable, read_color_table
from evalkit.tasks.semantic.load.images import labels_of_colours, palette_warnings, read_label_image
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.warning_codes import ReportWarning

HALF = 0.5
PairReader = Callable[[int], tuple[LabelMap, LabelMap]]


class MapFiles:
    """One side's files."""

    def __init__(
        self, paths: list[str], options: SemanticOptions, colors: ColorTable | None, truth: bool
    ) -> None:
        self.paths, self.colors, self.truth = paths, colors, truth
        self.lossy, self.volumes = options.threshold is not None, options.says_volumes
        self.cutoff: float | None = None  # for soft masks, as a share of white

    def stored(self, number: int) -> np.ndarray:
        path = self.paths[number]
        if not path.lower().endswith(ARRAYS):
            return read_label_image(path, self.colors, self.lossy or path.lower().endswith(LOSSY))
        entry = tensors.pick(
            tensors.load(Source(path)), path, labels=self.truth, key=None, both=False
        )
        values = np.asarray(tensors.as_array(entry, path))
        is_picture = values.dtype == np.uint8 and values.shape[2:] == (3,) and values.max() > 1
        is_picture = is_picture and not self.volumes
        return (
            labels_of_colours(values, self.colors, path)
            if is_picture
            else one_image(values, path, self.truth, self.volumes)
        )

    def read(self, number: int) -> LabelMap:
        values = self.stored(number)
        if self.cutoff is not None:
            values = values >= self.cutoff * _white(values)
        return LabelMap(values, self.paths[number])

    def is_soft(self) -> bool:
        """Whether it has grey levels. Masks of only 0, 1 and 255 are read as usual."""
        labels: tuple[str, int] | None = None
        for number, path in enumerate(self.paths):
            values = self.stored(number)
            if values.ndim > 2 or (is_float(values) and not self.truth):
                return False  # scores, which are decided as those of tensors are
            white = _white(values)
            grey = values[(values != 0) & (values != 1) & (values != white) & (values != VOID)]
            if path.lower().endswith(LOSSY) or (
                grey.size and (not self.truth or grey.max() >= HALF * white)
            ):
                return True
            labels = (path, grey.max()) if grey.size else labels
        if labels:
            problem = (
                f"it holds labels such as {labels[1]}, not grey levels, so --threshold does not "
                "apply."
            )
            raise InputError(problem, file=labels[0], fix="Leave it out.")
        return False


def _white(values: np.ndarray) -> int:
    return 1 if values.dtype.kind in "fb" else 65_535 if values.dtype == np.uint16 else VOID


class FileTruth:
    def __init__(self, source: Source, options: SemanticOptions) -> None:
        self.path, self.options = str(source), options
        self.colors = None if options.colors is None else read_color_table(options.colors)
        self.files, self.warnings = (
            self._listed(self.path, options.truth_suffix) if os.path.isdir(self.path) else ([], [])
        )
        self.subset = None
        if options.only_images is not None:
            self.subset = listed_images(
                options.only_images, without_affixes(self.files), self.files
            )

    def _listed(self, folder: str, suffix: str | None) -> tuple[list[str], list[ReportWarning]]:
        return list_images(folder, suffix, lossy=self.options.threshold is not None)

    def pair(self, predictions: list[Source]) -> LabelMaps:
        images, files, notes, warnings = self._paired(list(map(str, predictions)))
        options = self.options
        if options.class_map or options.pred_names is not None or self.colors:
            for jpeg in filter(None, (self._first_jpeg(files, side) for side in (0, 1))):
                raise lossy_error(jpeg)
        if any(path.lower().endswith(NIFTI) for pair in files for path in pair):
            read, decided = self._from_nifti(files)
        else:
            read, decided = self._from_images(files)
            warnings += palette_warnings(*files[0]) if self.colors is None else []
        return LabelMaps(
            images,
            lambda number: decided.apply(*read(number)),
            [*notes, *decided.notes],
            self.colors.names if self.colors else {},
            decided.channels,
            warnings=warnings,
            volumes=decided.volumes,
            lossy=(self._first_jpeg(files, 0), self._first_jpeg(files, 1)),
        )

    def _first_jpeg(self, files: list[tuple[str, str]], side: int) -> str:
        """Without --threshold, such files must turn out to be black and white."""
        jpegs = (pair[side] for pair in files if pair[side].lower().endswith(LOSSY))
        return next(jpegs, "") if self.options.threshold is None else ""

    def _from_nifti(self, files: list[tuple[str, str]]) -> tuple[PairReader, PixelDecoding]:
        from evalkit.tasks.semantic.load.volumes import read_nifti_pair

        options = self.options
        if self.colors:
            raise InputError("--colors does not apply to NIfTI files.", fix="Leave it out.")

        def read(number: int) -> tuple[LabelMap, LabelMap]:
            return read_nifti_pair(*files[number], options.spacing)

        true, first = (side.values for side in read(0))
        channels = channel_count(first, true.shape)
        has_scores = not channels and (is_float(first) or options.scores)
        extents = [ValueRange.of(read(n)[1].values) for n in range(len(files)) if has_scores]
        decided = decide(channels, extents, options.threshold, options.scores)
        return read, decided._replace(volumes=true.ndim == 3)

    def _from_images(self, files: list[tuple[str, str]]) -> tuple[PairReader, PixelDecoding]:
        true, predicted = (
            MapFiles([pair[side] for pair in files], self.options, self.colors, truth=side == 0)
            for side in (0, 1)
        )
        decided = self._decode(true, predicted)
        return lambda number: (true.read(number), predicted.read(number)), decided

    def _paired(
        self, folders: list[str]
    ) -> tuple[list[str], list[tuple[str, str]], list[str], list[ReportWarning]]:
        """The images' names, their two files, notes and warnings."""
        if not self.files and len(folders) > 1:
            raise InputError("it is one image, and there are several predictions.", file=self.path)
        if not self.files:
            return [os.path.basename(self.path)], [(self.path, folders[0])], [], []
        options, listed, warnings = self.options, list[tuple[str, str]](), list(self.warnings)
        for folder in folders:
            names, unused = self._listed(folder, options.pred_suffix)
            listed, warnings = listed + [(name, folder) for name in names], warnings + unused
        rows, repeats = first_occurrences([name for name, _ in listed], "image", len(folders))
        folder_of, sides = dict(listed[row] for row in rows), (self.path, short_list(folders, 2))
        suffixes = options.truth_suffix, options.pred_suffix
        pairs = pair_by_name(self.files, sorted(folder_of), sides, suffixes, self.subset)
        files = [(os.path.join(self.path, a), os.path.join(folder_of[b], b)) for a, b in pairs]
        notes = (
            [f"Paired by name, as {pairs[0][0]} with {pairs[0][1]}"]
            if pairs[0][0] != pairs[0][1]
            else []
        )
        if len(pairs) < len(self.files):
            notes.append(f"Only {len(pairs):,} of the {len(self.files):,} images")
        return [ours for ours, _ in pairs], files, notes, warnings + repeats

    def _decode(self, true: MapFiles, predicted: MapFiles) -> PixelDecoding:
        """--threshold applies to the predictions, or to the ground truth if only that is soft."""
        threshold, scores, notes = self.options.threshold, self.options.scores, []
        size = true.stored(0).shape
        true.volumes = predicted.volumes = len(size) == 3
        first = predicted.stored(0)
        channels = channel_count(first, size)
        has_scores = not channels and bool(is_float(first) or scores)
        if threshold is not None and first.ndim == 2:
            if not scores and predicted.is_soft():
                predicted.cutoff = threshold
                notes.append(f"Soft predictions: foreground from {threshold:g} of white")
            if true.is_soft():
                true.cutoff = HALF if predicted.cutoff is not None or has_scores else threshold
                notes.append(f"Soft ground truth: foreground from {true.cutoff:g} of white")
        extents = [
            ValueRange.of(predicted.stored(n)) for n in range(len(predicted.paths)) if has_scores
        ]
        is_used = first.ndim == 2 and not scores and all(extent.whole for extent in extents)
        decided = decide(channels, extents, None if is_used else threshold, scores)
        return decided._replace(notes=[*notes, *decided.notes], volumes=true.volumes)
