"""Label maps with a file for each image: two folders, or two single files."""

import os
from typing import NamedTuple

from msgspec.structs import replace

from evalkit.errors import InputError, short_list
from evalkit.io.images.pairing import without_affixes
from evalkit.io.samples.subset import chosen_images
from evalkit.io.source import Source
from evalkit.maps.decoding import lossy_error
from evalkit.maps.folders import ListedMaps, list_folder, list_shards
from evalkit.maps.pairing import FileNames, pair_by_name
from evalkit.maps.stored import StoredMap
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.load.arrays import PREDICTED_MAPS, TRUE_MAPS
from evalkit.tasks.semantic.load.channels import StoredPair, channel_maps
from evalkit.tasks.semantic.load.color_table import read_color_table
from evalkit.tasks.semantic.load.colors import palette_warnings
from evalkit.tasks.semantic.load.images import open_images, read_stored_images
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.warning_codes import ReportWarning


class _PairedFiles(NamedTuple):
    images: list[str]  # their names
    truth: list[StoredMap]
    preds: list[StoredMap]
    notes: list[str]
    warnings: list[ReportWarning]


class FileTruth:
    """A ground truth that is a folder of label maps, or a single one."""

    def __init__(self, source: Source, options: SemanticOptions) -> None:
        self.source = source
        self.options = options
        self.colors = None if options.colors is None else read_color_table(options.colors)
        self.with_jpegs = options.threshold is not None
        self.listed = ListedMaps({}, [])
        if source.kind == "folder":
            self.listed = list_folder(source, TRUE_MAPS, options.truth_suffix, self.with_jpegs)
        names = list(self.listed.maps)
        ids = without_affixes(names)
        self.subset = chosen_images(options.only_images, options.skip_images, ids, names)

    def pair(self, predictions: list[Source]) -> LabelMaps:
        """One model's maps, from its shards."""
        options = self.options
        if self.source.kind == "folder":
            files = self._pair_folders(predictions)
        else:
            files = self._pair_single_files(predictions)

        if options.classes_overlap:
            return self._channel_maps(files)
        truth_jpeg = self._first_jpeg(files.truth)
        pred_jpeg = self._first_jpeg(files.preds)
        needs_exact_labels = options.class_map or options.pred_names is not None or self.colors
        if needs_exact_labels and (truth_jpeg or pred_jpeg):
            raise lossy_error(truth_jpeg or pred_jpeg)

        warnings = list(files.warnings)
        if any(stored.is_nifti for stored in files.truth + files.preds):
            from evalkit.tasks.semantic.load.volumes import open_volumes

            read, decoding = open_volumes(files.truth, files.preds, options)
        else:
            read, decoding = open_images(files.truth, files.preds, self.colors, options)
            if self.colors is None:
                warnings += palette_warnings(files.truth[0], files.preds[0])
        return LabelMaps(
            images=files.images,
            load=lambda number: decoding.apply(*read(number)),
            volumes=decoding.volumes,
            notes=files.notes + decoding.notes,
            warnings=warnings,
            names=self.colors.names if self.colors else {},
            channels=decoding.channels,
            truth_jpeg=truth_jpeg,
            pred_jpeg=pred_jpeg,
        )

    def _channel_maps(self, files: _PairedFiles) -> LabelMaps:
        options = self.options

        def read(number: int) -> StoredPair:
            truth = files.truth[number]
            prediction = files.preds[number]
            if truth.is_nifti or prediction.is_nifti:
                from evalkit.tasks.semantic.load.volumes import read_stored_volumes

                return read_stored_volumes(truth, prediction, options.spacing)
            return read_stored_images(truth, prediction, options)

        maps = channel_maps(files.images, read, options)
        return replace(maps, notes=files.notes, warnings=files.warnings)

    def _first_jpeg(self, files: list[StoredMap]) -> str:
        """Without --threshold, such files must turn out to be black and white."""
        if self.with_jpegs:
            return ""
        return next((stored.file for stored in files if stored.is_jpeg), "")

    def _pair_single_files(self, predictions: list[Source]) -> _PairedFiles:
        if len(predictions) > 1:
            problem = "it is one image, and there are several predictions."
            raise InputError(problem, file=self.source.path)
        return _PairedFiles(
            images=[os.path.basename(self.source.path)],
            truth=[StoredMap.single(self.source)],
            preds=[StoredMap.single(predictions[0])],
            notes=[],
            warnings=[],
        )

    def _pair_folders(self, folders: list[Source]) -> _PairedFiles:
        options = self.options
        truth = self.listed
        preds = list_shards(folders, PREDICTED_MAPS, options.pred_suffix, self.with_jpegs)
        pairs = pair_by_name(
            FileNames(list(truth.maps), self.source.path, options.truth_suffix),
            FileNames(list(preds.maps), short_list(folders, 2), options.pred_suffix),
            self.subset,
        )
        notes = []
        first_truth, first_pred = pairs[0]
        if first_truth != first_pred:
            notes.append(f"Paired by name, as {first_truth} with {first_pred}")
        if len(pairs) < len(truth.maps):
            notes.append(f"Only {len(pairs):,} of the {len(truth.maps):,} images")
        return _PairedFiles(
            images=[name for name, _ in pairs],
            truth=[truth.maps[name] for name, _ in pairs],
            preds=[preds.maps[name] for _, name in pairs],
            notes=notes,
            warnings=truth.warnings + preds.warnings,
        )
