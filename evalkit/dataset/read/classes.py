"""A split whose images each have a class, or several, through the readers of `classify`."""

import os

import numpy as np

from evalkit.dataset.options import DatasetOptions
from evalkit.dataset.read.pictures import find_pictures
from evalkit.dataset.read.places import SplitPlace
from evalkit.dataset.split import Split, SplitLabels, unknown_sizes
from evalkit.errors import InputError, counted, short_list
from evalkit.io import tensors
from evalkit.io.classes.names import read_names
from evalkit.io.classes.table import Classes
from evalkit.io.files import relative_paths
from evalkit.io.images.sizes import IMAGE_SUFFIXES
from evalkit.io.names import usual_spellings
from evalkit.tasks.classification.load.classes.tags import split_tags
from evalkit.tasks.classification.load.sources import open_truth
from evalkit.tasks.classification.load.values import ExampleValues, as_name
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.warning_codes import ReportWarning, make_warning


def read_classes(place: SplitPlace, options: DatasetOptions) -> Split:
    """Read a folder for each class, a table of labels or an array of them."""
    reader_options = ClassifyOptions(
        label_key=options.label_key, id_key=options.id_key, multilabel=options.multilabel
    )
    opened = open_truth(place.truth, reader_options)
    side, stored = opened.truth(None)
    side.values = np.asarray(tensors.as_array(stored, side.path, text=True))
    names = read_names(options.names)
    warnings = list(opened.warnings)
    if options.multilabel and side.is_text:
        warnings += split_tags(ExampleValues("", np.zeros(0)), side, names)
    labels, spelling_warnings = _labels(side, names)

    files = list(side.ids or map(str, range(len(side.values))))
    paths: list[str | None] = [None] * len(files)
    if side.is_folder:
        paths = [os.path.join(place.truth.path, file) for file in files]
        warnings += _classless_picture_warnings(place, files)
    elif side.ids:
        paths = find_pictures(files, place, options.images)
    return Split(
        name=place.name,
        read_as="a folder for each class" if side.is_folder else "a class for each image",
        source=place.truth,
        ids=list(files),
        files=files,
        paths=paths,
        stated_size=unknown_sizes(len(files)),
        labels=labels,
        warnings=warnings + spelling_warnings,
    )


def _classless_picture_warnings(place: SplitPlace, files: list[str]) -> list[ReportWarning]:
    """Pictures that lie beside the classes' folders are not read, and any of them may be a leak."""
    pictures = relative_paths(place.truth.files(*IMAGE_SUFFIXES), place.truth.path)
    left_out = sorted(set(pictures) - set(files))
    if not left_out:
        return []
    message = (
        f"The split {place.name} has {counted(len(left_out), 'picture')} outside the folders of "
        f"its classes ({short_list(left_out, 3)}), so copies among them are unknown. Move them "
        "into a class, or remove them."
    )
    return [make_warning("pictures_not_checked", message, affects=["leaked_images"])]


def read_pictures(place: SplitPlace) -> Split:
    """Read a folder of pictures that have no labels."""
    paths = place.truth.files(*IMAGE_SUFFIXES)
    if not paths:
        problem = f"{place.truth.description()}, and no pictures or labels."
        fix = "Give a data.yaml, a folder that holds train and val, or train=FILE val=FILE."
        raise InputError(problem, file=place.truth.path, fix=fix)
    files = relative_paths(paths, place.truth.path)
    return Split(
        name=place.name,
        read_as="pictures without labels",
        source=place.truth,
        ids=list(files),
        files=files,
        paths=list(paths),
        stated_size=unknown_sizes(len(files)),
        labels=None,
    )


def _labels(side: ExampleValues, names: dict[int, str]) -> tuple[SplitLabels, list[ReportWarning]]:
    values = side.values
    if values.ndim == 2 and values.shape[1] == 1 and not side.columns:
        values = values[:, 0]
    warnings: list[ReportWarning] = []
    if values.ndim == 2 and not side.is_text and np.isin(values, (0, 1)).all():
        image, label = np.nonzero(values)
        class_names = side.columns or [names.get(n, str(n)) for n in range(values.shape[1])]
        classes = Classes(list(range(len(class_names))), class_names)
    elif values.ndim == 1 and (side.is_text or (values == np.rint(values)).all()):
        image = np.arange(len(values))
        classes, label, warnings = _class_of_each(values, names, side.path)
    else:
        problem = (
            f"its values, of shape {values.shape}, are neither classes nor columns of 0 and 1."
        )
        raise InputError(problem, file=side.path, fix="Give the true labels, or pass --label-key.")
    rows = np.arange(len(image))
    return SplitLabels(noun="label", classes=classes, image=image, label=label, row=rows), warnings


def _class_of_each(
    values: np.ndarray, names: dict[int, str], path: str
) -> tuple[Classes, np.ndarray, list[ReportWarning]]:
    """Return the classes, and the position among them of each name or number."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    written = [as_name(value) for value in distinct.tolist()]
    name_of_number = {str(number): name for number, name in names.items()}
    spelled = [name_of_number.get(text, text) for text in written]
    uses = dict(zip(spelled, counts.tolist(), strict=True))
    usual, warnings = usual_spellings(uses, f"the classes of {path}", names.values())
    class_names = list(dict.fromkeys([*names.values(), *(usual[name] for name in spelled)]))
    position = {name: n for n, name in enumerate(class_names)}
    label = np.array([position[usual[name]] for name in spelled], np.int64)[codes]
    return Classes(list(range(len(class_names))), class_names), label, warnings
