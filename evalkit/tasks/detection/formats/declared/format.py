"""Reading a source by the fields that the user has named."""

from collections.abc import Iterable

from evalkit.errors import TRUTH_FIRST, InputError
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import Id, as_id
from evalkit.io.source import Source
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.formats.declared.lines import DeclaredLines
from evalkit.tasks.detection.formats.label_files import NEEDS_SCORES, is_label_file
from evalkit.tasks.detection.formats.suggestion import advice, flag_for
from evalkit.tasks.detection.formats.table.rows import TableFormat
from evalkit.tasks.detection.settings.field_list import FieldList

JSON_SUFFIXES = (".json", ".jsonl")
ONLY_CLASS = "object"  # of a ground truth that has no field for the class


class DeclaredFormat(TableFormat):
    """Without a field for the image, each file holds the image that it is named after."""

    title = "the named fields"
    kinds = ()  # it is never recognised, only asked for
    suffixes = (".txt", ".csv", ".tsv", *JSON_SUFFIXES)
    has_sequences = False  # each of its files numbers its frames anew

    @classmethod
    def recognises(cls, source: Source) -> bool:
        return False

    @classmethod
    def owns(cls, file: Source) -> bool:
        return is_label_file(file)

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        fields = self._fields()
        paths = self.files()
        if not paths:
            problem = f"{self.source.description()}, and none of them holds text or JSON."
            raise InputError(problem, file=self.path, fix="Give the folder of the label files.")
        if self._is_json(paths):
            raw = self._read_json(fields, truth)
        elif fields.paths:
            raw = self._read_headed(fields)
        else:
            raw = self._read_lines(fields, truth)
        return self.in_pixels(raw) if truth is None else raw

    def _fields(self) -> FieldList:
        flag = flag_for(self.is_truth)
        fields = self.options.truth_fields if self.is_truth else self.options.fields
        if fields is None:
            fix = advice(self.source, self.is_truth)
            raise InputError(f"this format needs {flag}.", file=self.path, fix=fix)
        if self.is_truth and "score" in fields.names:
            problem = f"{flag} has a score, and the ground truth has none."
            raise InputError(problem, fix=f"Write _ to skip that column. {TRUTH_FIRST}")
        if not self.is_truth and not fields.paths and "score" not in fields.names:
            raise InputError(f"{flag} has no score.", fix=NEEDS_SCORES)
        has_angle = "angle" in fields.names
        if has_angle and not self.field.reads("rbox"):
            raise InputError(f"{flag} has an angle.", fix="Pass --oriented and --angle-unit.")
        if has_angle and self.options.matching.angle_unit is None:
            problem = f"{flag} has an angle, whose unit is not known."
            raise InputError(problem, fix="Pass --angle-unit: radians, degrees or degrees-ccw.")
        if fields.box and not has_angle and not self.field.reads("bbox"):
            problem = f"{self.field.noun} are needed, and {flag} names an upright box."
            raise InputError(problem, fix="Run evalkit detect without a flag for another shape.")
        return fields

    def _is_json(self, paths: list[str]) -> bool:
        if self.source.kind != "folder":
            return self.source.kind == "json" or isinstance(self.source.value, list)
        json_files = [path for path in paths if path.lower().endswith(JSON_SUFFIXES)]
        if 0 < len(json_files) < len(paths):
            problem = f"{self.source.description()}, so it is not clear which to read."
            raise InputError(problem, file=self.path, fix="Keep JSON and text in two folders.")
        return bool(json_files)

    def _read_lines(self, fields: FieldList, truth: RawAnnotations | None) -> RawAnnotations:
        if self.source.kind not in ("folder", "text"):
            problem = f"{self.source.description()}, whose columns go by their names."
            raise InputError(problem, file=self.path, fix="Pair each field with one, as x=left.")
        reader = DeclaredLines(self, fields, self._only_class(fields, truth))
        if "image" not in fields.names:
            files = self.files_by_image(truth)
            raw = reader.by_file(files)
            raw.images = _named_images(files)
            return raw
        if self.source.kind != "folder":
            self.source.content()  # it refuses an empty file
        has_sequences = isinstance(self.truth, DeclaredFormat) and self.truth.has_sequences
        raw, self.has_sequences = reader.by_field(self.files(), has_sequences)
        return raw

    def _read_json(self, fields: FieldList, truth: RawAnnotations | None) -> RawAnnotations:
        from evalkit.tasks.detection.formats.declared.records import JsonRecords
        from evalkit.tasks.detection.formats.table.columns import BoxColumns

        files = self.files_by_image(truth)
        records = JsonRecords(fields, self.source)
        for name, path in self.runtime.track(f"Reading {self.path}", files.items(), len(files)):
            records.add(self.source.at(path), name)
        columns = BoxColumns(records.table(), fields, records.origins)
        raw = columns.raw(self.is_truth, self.field, self._only_class(fields, truth))
        if self.is_truth:
            listed = {image.id: image for image in _named_images(records.listed_images)}
            raw.images = list((listed | {image.id: image for image in raw.images}).values())
        return raw

    def _read_headed(self, fields: FieldList) -> RawAnnotations:
        if self.source.kind == "folder":
            problem = "the text files of a folder are read by the order of their columns."
            fix = f"List the fields in that order, as {flag_for(self.is_truth)} class,x,y,w,h."
            raise InputError(problem, file=self.path, fix=fix)
        return self.read_table(fields)

    def _only_class(self, fields: FieldList, truth: RawAnnotations | None) -> Id | None:
        """The class of all objects, if the fields are in order and none is for the class."""
        if fields.paths or "class" in fields.names:
            return None
        if truth is None or not truth.categories:
            return ONLY_CLASS
        if len(truth.categories) > 1 and not self.options.matching.class_agnostic:
            problem = "--fields has no class, and the ground truth has several."
            raise InputError(problem, fix="Name that column, or pass --class-agnostic.")
        first = truth.categories[0]
        return first.name or first.id


def _named_images(names: Iterable[str]) -> list[ImageEntry]:
    return [ImageEntry(as_id(name, ""), name if "." in name else f"{name}.jpg") for name in names]
