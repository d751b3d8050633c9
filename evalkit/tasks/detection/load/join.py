"""Which of the ground truth's images and classes each prediction refers to."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from evalkit.errors import InputError, counted, short_list, short_repr
from evalkit.io.classes.mapping import ClassMap
from evalkit.io.classes.table import Classes
from evalkit.io.entries import (
    Entry,
    classes_of,
    in_id_order,
    positions_by_id,
)
from evalkit.io.names import (
    AMBIGUOUS,
    CLASS_SPELLINGS,
    FILE_SPELLINGS,
    UNKNOWN,
    are_generic,
    positions_by_name,
    stem,
)
from evalkit.tasks.detection.data.raw import IdColumn, RawAnnotations
from evalkit.tasks.detection.load.classes import followed, with_stray_classes
from evalkit.tasks.detection.load.truth import GroundTruth, left_out_warnings, unmatched_ids
from evalkit.warning_codes import ReportWarning, make_warning

OTHER_SPLIT = "Check that both files are of the same split, or pass --skip-unknown-images."
NO_OBJECTS = (
    "If they have no objects, pass --images FOLDER, so that their false positives count. If they "
    "are not labelled, pass --skip-unknown-images."
)


class Join:
    """Gives rows their positions in the truth's tables, negative where there is none."""

    def __init__(
        self, truth: GroundTruth, image_ids: str | None, warnings: list[ReportWarning]
    ) -> None:
        self.image_ids = image_ids  # as --image-ids says
        self.other_images: np.ndarray | None = None  # see OriginalDetections
        self.truth, self.images, self.categories = truth.raw, truth.image_entries, truth.categories
        self.warnings, self.merged, self.reader = warnings, truth.merged, truth.reader
        self.lists_classes = truth.lists_classes
        self.classes = truth.classes  # and then any that only the predictions have

    def detections(
        self,
        results: RawAnnotations,
        skip_unknown: bool,
        classes_from: int | None,
        class_map: ClassMap,
    ) -> tuple[np.ndarray, np.ndarray]:
        images = self._result_images(results)
        labels = followed(self._mapped_labels(results, classes_from, class_map), self.merged)
        if UNKNOWN in labels and not self.lists_classes:
            labels = self._with_stray_classes(results, labels, classes_from)
        if results.layout.images == "file" and not results.shard_starts and results.images:
            self._refuse_two_files(results, images)
        image = results.image.mapped(images)
        if AMBIGUOUS in images:
            raise results.first_error(
                image == AMBIGUOUS,
                f"several images in {self.truth.path} have its file name.",
                "Refer to images by the truth's ids, or by its full file names. Ultralytics does "
                "so with save_txt=True and save_conf=True.",
            )
        if UNKNOWN in images and not skip_unknown:
            unknown = unmatched_ids(results.image, images)
            raise results.first_error(
                image < 0,
                f"{self.truth.path} does not list this image. The detections name "
                f"{counted(len(unknown), 'unknown image')} ({short_list(unknown)}); the truth's "
                f"ids are {short_list([entry.id for entry in self.images], 3)}.",
                OTHER_SPLIT if self.reader.lists_empty_images else NO_OBJECTS,
            )
        self.warnings += left_out_warnings(
            "unknown_images", results, results.image, images, "images"
        )
        self.warnings += left_out_warnings(
            "undeclared_category", results, results.category, labels, "categories"
        )
        return image, results.category.mapped(labels)

    def _with_stray_classes(
        self, results: RawAnnotations, labels: list[int], classes_from: int | None
    ) -> list[int]:
        """A truth without a list of classes has no object of any other, so those are false."""
        name_of = {entry.id: entry.name for entry in results.categories}
        strays = unmatched_ids(results.category, labels)
        position = {stray: n for n, stray in enumerate(strays, len(self.classes))}
        self.classes = with_stray_classes(self.classes, strays, name_of, classes_from or 0)
        names = self.classes.names[-len(strays) :]
        message = (
            f"The ground truth has no objects of {short_list(names)}, so those detections in "
            f"{results.path} are false positives. To leave them out, name the classes to score "
            "with --classes."
        )
        self.warnings.append(make_warning("stray_classes", message))
        values = results.category.values
        return [position.get(value, label) for value, label in zip(values, labels, strict=True)]

    def _refuse_two_files(self, results: RawAnnotations, images: list[int]) -> None:
        first: dict[int, int] = {}
        for code, position in enumerate(images):
            if position >= 0 and first.setdefault(position, code) != code:
                raise results.first_error(
                    results.image.codes == code,
                    f"the image {self.images[position].name} comes twice: also as "
                    f"{results.image.values[first[position]]}.",
                    "Keep one of the two.",
                )

    def _mapped_labels(
        self, results: RawAnnotations, classes_from: int | None, class_map: ClassMap
    ) -> list[int]:
        """The classes that the map does not mention are joined as they would be without it."""
        if not class_map:
            return self._result_labels(results, classes_from)
        ids, true = results.category.values, classes_of(self.categories)
        own = classes_of(results.categories) if results.categories else None
        pairs = class_map.resolve(
            own or (Classes([], []) if classes_from is not None else true), true
        )
        mapped = positions_by_id(self.categories, [pairs(i) for i in ids])
        if class_map.rule:
            return mapped
        rest = [i for i in ids if i not in pairs.pairs]
        others = replace(results, category=IdColumn(results.category.codes, rest))
        usual = dict(
            zip(rest, self._result_labels(others, classes_from) if rest else (), strict=True)
        )
        return [usual.get(i, position) for i, position in zip(ids, mapped, strict=True)]

    def _result_images(self, results: RawAnnotations) -> list[int]:
        ids = results.image.values
        by_id = positions_by_id(self.images, ids)
        names = [entry.name for entry in self.images]
        if results.layout.images == "position":
            return self._images_in_order(results)
        if self.image_ids == "ids":
            return by_id
        if self.image_ids == "names":
            return positions_by_name(names, list(map(str, ids)), FILE_SPELLINGS)
        has_only_names = self.truth.layout.images != "id" and any(names) and not results.images
        if results.layout.images == "file" or has_only_names:
            declared = [
                name or str(entry.id) for name, entry in zip(names, self.images, strict=True)
            ]
            by_name = positions_by_name(declared, list(map(str, ids)), FILE_SPELLINGS)
            return by_id if by_id.count(UNKNOWN) < by_name.count(UNKNOWN) else by_name
        if own_names := _own_names(results.images, ids, results.path, "image"):
            by_name = positions_by_name(names, own_names, FILE_SPELLINGS)
            return self._prefer_names(by_id, by_name, names, own_names, "images")
        if UNKNOWN in by_id:
            by_name = positions_by_name(names, list(map(str, ids)), FILE_SPELLINGS)
            if by_name.count(UNKNOWN) < by_id.count(UNKNOWN):
                message = f"The image ids in {results.path} were joined to the truth's file names."
                self.warnings.append(make_warning("joined_by_name", message))
                return by_name
        elif (
            ids
            and stem(names[by_id[0]] or "").isdecimal()
            and any(
                stem(names[n] or "").lstrip("0") != str(i)
                for i, n in zip(ids[:50], by_id, strict=False)
            )
        ):
            by_name = positions_by_name(names, list(map(str, ids)), FILE_SPELLINGS)
            if min(by_name) >= 0 and by_name != by_id:
                self.other_images = np.full(len(self.images), -1)
                self.other_images[by_id] = by_name
        return by_id

    def _images_in_order(self, results: RawAnnotations) -> list[int]:
        if len(results.images) != len(self.images):
            raise InputError(
                f"it has no image ids, and its {len(results.images):,} entries are not one "
                f"for each of the truth's {len(self.images):,} images.",
                file=results.path,
                fix="Add 'image_id' to each entry.",
            )
        order = list(range(len(self.images)))
        by_stem = self.truth.layout.images == "file" and all(entry.name for entry in self.images)
        if self.truth.layout.images == "position":
            listed = [self.truth.images[int(n)].id for n in results.image.values]
            return positions_by_id(self.images, listed)
        if by_stem:
            order.sort(key=lambda n: stem(self.images[n].name or ""))
        message = (
            f"{results.path} has no image ids, so its entries are taken in the order of the "
            f"truth's {'file names' if by_stem else 'ids'}."
        )
        listed = [entry.id for entry in self.truth.images]
        has_two_orders = not by_stem and listed != [entry.id for entry in self.images]
        if has_two_orders:
            message += " The truth lists its images in another order. Add 'image_id' to each entry."
        self.warnings.append(make_warning("joined_by_order", message, suspect=has_two_orders))
        return [order[int(n)] for n in results.image.values]

    def _result_labels(self, results: RawAnnotations, classes_from: int | None) -> list[int]:
        ids = results.category.values
        if classes_from is not None:
            return positions_from(classes_from, ids, len(self.categories))
        by_id = positions_by_id(self.categories, ids)
        own_names = _own_names(results.categories, ids, results.path, "category")
        if not own_names and UNKNOWN in by_id and all(isinstance(i, str) for i in ids):
            own_names = list(map(str, ids))
        if not own_names:
            return by_id
        # Roboflow declares a parent category, never annotated, that may share a child's name.
        used = set(self.truth.category.values)
        taken = {entry.name for entry in self.categories if entry.id in used}
        names = [c.name if c.id in used or c.name not in taken else None for c in self.categories]
        by_name = positions_by_name(names, own_names, CLASS_SPELLINGS)
        labels = self._prefer_names(by_id, by_name, names, own_names, "categories")
        if AMBIGUOUS in labels:
            code = labels.index(AMBIGUOUS)
            raise results.first_error(
                results.category.codes == code,
                f"several categories in {self.truth.path} are named {short_repr(own_names[code])}.",
                "Give them different names, or use the truth's category ids.",
            )
        return labels

    def _prefer_names(
        self,
        by_id: list[int],
        by_name: list[int],
        names: list[str | None],
        own_names: list[str | None],
        what: str,
    ) -> list[int]:
        """Both files have a table, so ids mean something only within their own file."""
        if all(position == UNKNOWN for position in by_name):
            if any(names):
                fix = "--class-map or --pred-names" if what == "categories" else "--image-ids ids"
                message = (
                    f"The two files' {what} have no name in common (one is "
                    f"{short_repr(own_names[0])}), so only their ids can join them. Say how they "
                    f"belong together with {fix}."
                )
                is_doubtful = not (are_generic(names) or are_generic(own_names))
                self.warnings.append(make_warning("names_differ", message, suspect=is_doubtful))
            return by_id
        chosen = [
            i if name is None or (n == AMBIGUOUS and i >= 0 and names[i] == name) else n
            for i, n, name in zip(by_id, by_name, own_names, strict=True)
        ]
        if chosen != by_id and max(by_id) >= 0:
            message = f"The two files number their {what} differently; they were joined by name."
            self.warnings.append(make_warning("joined_by_name", message))
        return chosen


def positions_from(first: int, ids: Sequence[int | str], classes: int) -> list[int]:
    """For ids that count the truth's categories in id order, from `first`."""
    return [i - first if isinstance(i, int) and 0 <= i - first < classes else UNKNOWN for i in ids]


def _own_names(
    entries: list[Entry], ids: Sequence[int | str], path: str, noun: str
) -> list[str | None] | None:
    """The name that a file's own table gives each id, if it gives any."""
    name_of = {entry.id: entry.name for entry in in_id_order(entries, path, noun)}
    names = [name_of.get(wanted) for wanted in ids] if name_of else []
    return names if any(names) else None
