"""Label maps with an image file or an array file each, which may be soft masks."""

from collections.abc import Callable

import numpy as np

from evalkit.compute.score_kinds import is_float
from evalkit.errors import InputError
from evalkit.maps.arrays import spatial_axes
from evalkit.maps.decoding import decode_map
from evalkit.maps.soft_masks import WHITE, WHITE_16
from evalkit.maps.stored import MapKind, MapPair, PixelMap, StoredMap
from evalkit.tasks.semantic.load.arrays import PREDICTED_MAPS, TRUE_MAPS, one_map, thin_volume_notes
from evalkit.tasks.semantic.load.channels import StoredPair
from evalkit.tasks.semantic.load.color_table import ColorTable
from evalkit.tasks.semantic.load.colors import labels_of_image, labels_of_rgb
from evalkit.tasks.semantic.load.scores import PixelDecoding, PredictedValues, decide
from evalkit.tasks.semantic.options import SemanticOptions

HALF = 0.5


def open_images(
    truth_files: list[StoredMap],
    pred_files: list[StoredMap],
    colors: ColorTable | None,
    options: SemanticOptions,
) -> tuple[Callable[[int], MapPair], PixelDecoding]:
    """A function that reads each pair of files, and how to decode the predictions that it gives."""
    truth = _MapFiles(truth_files, TRUE_MAPS, colors, options)
    preds = _MapFiles(pred_files, PREDICTED_MAPS, colors, options)
    first_truth = truth.values(0)
    size = first_truth.shape
    volumes = len(size) == 3
    truth.volumes = volumes
    preds.volumes = volumes
    first = preds.values(0)

    notes = [] if options.says_volumes else thin_volume_notes(first_truth)
    threshold = options.threshold
    if threshold is not None and first.ndim == 2:
        has_scores = bool(is_float(first) or options.scores)
        # --threshold applies to the predictions, or to the ground truth if only that is soft.
        if not options.scores and preds.are_soft():
            preds.cutoff = threshold
            notes.append(f"Soft predictions: foreground from {threshold:g} of white")
        if truth.are_soft():
            if preds.cutoff is not None or has_scores:
                truth.cutoff = HALF
            else:
                truth.cutoff = threshold
            notes.append(f"Soft ground truth: foreground from {truth.cutoff:g} of white")

    all_preds = map(preds.values, range(len(pred_files)))
    values = PredictedValues.of(first, size, all_preds, options.scores)
    if first.ndim == 2 and not options.scores and values.are_whole:
        threshold = None  # it was for soft masks
    decoding = decide(values, threshold, options.scores)

    def read(number: int) -> MapPair:
        return truth.read(number), preds.read(number)

    return read, decoding._replace(notes=notes + decoding.notes, volumes=volumes)


def read_stored_images(
    truth_file: StoredMap, pred_file: StoredMap, options: SemanticOptions
) -> StoredPair:
    """One pair of files for classes that overlap. Without regions, RGB is three channels."""
    sides = []
    is_volume = options.says_volumes
    for stored, kind in ((truth_file, TRUE_MAPS), (pred_file, PREDICTED_MAPS)):
        decoded = decode_map(stored, kind._replace(may_be_jpeg=False))
        is_volume |= decoded.is_volume
        values = decoded.values
        if decoded.is_image and options.regions:
            values = labels_of_image(decoded, None, stored.file)
        is_batch_of_one = values.ndim > spatial_axes(is_volume) + 1 and len(values) == 1
        sides.append(PixelMap(values[0] if is_batch_of_one else values, stored.file))
    truth, prediction = sides
    return StoredPair(truth, prediction, is_volume)


class _MapFiles:
    """The files of one side."""

    def __init__(
        self,
        files: list[StoredMap],
        kind: MapKind,
        colors: ColorTable | None,
        options: SemanticOptions,
    ) -> None:
        self.files = files
        self.kind = kind
        self.colors = colors
        self.lossy = options.threshold is not None
        self.volumes = options.says_volumes
        self.cutoff: float | None = None  # for soft masks, as a share of white

    def values(self, number: int) -> np.ndarray:
        """The labels, grey levels or scores in one file."""
        stored = self.files[number]
        decoded = decode_map(stored, self.kind, self.lossy)
        if decoded.is_image:
            return labels_of_image(decoded, self.colors, stored.file)
        if decoded.is_volume and self.kind.is_truth:
            return one_map(decoded.values, self.kind, stored.file, is_volume=True)
        if not self.volumes and _is_picture(decoded.values):
            return labels_of_rgb(decoded.values, self.colors, stored.file)
        return one_map(decoded.values, self.kind, stored.file, self.volumes)

    def read(self, number: int) -> PixelMap:
        """One file's map. A soft mask becomes black and white."""
        values = self.values(number)
        if self.cutoff is not None:
            values = values >= self.cutoff * _white(values)
        return PixelMap(values, self.files[number].file)

    def are_soft(self) -> bool:
        """Whether any file has grey levels. Masks of only 0, 1 and 255 are read as usual."""
        refusal = None
        for number, stored in enumerate(self.files):
            values = self.values(number)
            if values.ndim > 2 or (is_float(values) and not self.kind.is_truth):
                return False  # these are scores, which are decided as those of tensors are
            if stored.is_jpeg:
                return True
            white = _white(values)
            grey = values[(values != 0) & (values != 1) & (values != white) & (values != WHITE)]
            if not grey.size:
                continue
            if not self.kind.is_truth or grey.max() >= HALF * white:
                return True
            problem = (
                f"it holds labels such as {grey.max()}, not grey levels, so --threshold does not "
                "apply."
            )
            refusal = InputError(problem, file=stored.file, fix="Leave it out.")
        if refusal:  # only now, since a later file could have shown the masks to be soft
            raise refusal
        return False


def _is_picture(values: np.ndarray) -> bool:
    """Whether an array holds RGB pixels, and not one-hot channels or scores."""
    return bool(values.dtype == np.uint8 and values.shape[2:] == (3,) and values.max() > 1)


def _white(values: np.ndarray) -> int:
    if values.dtype.kind in "fb":
        return 1
    return WHITE_16 if values.dtype == np.uint16 else WHITE
