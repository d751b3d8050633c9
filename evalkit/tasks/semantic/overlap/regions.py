"""nnU-Net's regions: classes that are each a set of labels, such as BraTS's whole tumour."""

from collections.abc import Mapping
from typing import NamedTuple

from evalkit.errors import InputError, short_repr
from evalkit.io.arguments import GivenNames
from evalkit.io.source import Source

IGNORE = "ignore"  # nnU-Net's name for the label of unlabelled pixels


class Regions(NamedTuple):
    """The regions in their order, which is also that of a model's channels."""

    labels: dict[str, tuple[int, ...]]  # of each region, by its name
    ignored: tuple[int, ...]

    @property
    def known_labels(self) -> list[int]:
        """The background, and the labels of all regions."""
        return sorted({0}.union(*self.labels.values()))


def read_regions(names: GivenNames | None) -> Regions | None:
    """The regions that --names declares, or None if each name is for one label."""
    if isinstance(names, Source) and names.path.lower().endswith(".json"):
        document = names.json()
        declared = document.get("labels", document) if isinstance(document, dict) else None
        return _regions_of(declared, names.path)
    return _regions_of(names, "names")


def _regions_of(declared: object, file: str) -> Regions | None:
    if not isinstance(declared, Mapping) or not any(map(_are_labels, declared.values())):
        return None
    regions = {}
    ignored: tuple[int, ...] = ()
    for name, value in declared.items():
        labels = value if isinstance(value, list | tuple) else [value]
        if not _are_labels(labels):
            problem = f"the region '{name}' is {short_repr(value)}."
            raise InputError(problem, file=file, fix="Give its labels, such as [1, 2].")
        if name == IGNORE:
            ignored = tuple(labels)
        elif any(labels):  # the background is no region
            regions[str(name)] = tuple(labels)
    if not regions:
        raise InputError("it names only the background.", file=file, fix="Add the regions.")
    return Regions(regions, ignored)


def _are_labels(value: object) -> bool:
    if not isinstance(value, list | tuple) or not value:
        return False
    return all(type(label) is int and label >= 0 for label in value)
