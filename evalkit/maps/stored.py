"""Where a pixel map is stored, and the forms in which a task accepts its maps."""

from typing import NamedTuple

import numpy as np

from evalkit.io.source import Source

# The endings of file names, by the type of file.
NIFTI = (".nii", ".nii.gz")
LOSSLESS = (".png", ".tif", ".tiff", ".bmp", ".gif")
LOSSY = (".jpg", ".jpeg", ".webp")  # all called JPEG in this package
ARRAYS = (".npy", ".npz", ".pt")
MAP_ENDINGS = NIFTI + LOSSLESS + LOSSY + ARRAYS


class MapKind(NamedTuple):
    """What one side of a task accepts as its maps, and what to say if they are not that."""

    name: str  # in the plural, such as "label maps"
    is_truth: bool
    shape_fix: str  # for an array of the wrong shape
    may_have_channels: bool = False
    has_channels: bool = False  # always, so an array of that many axes is never a batch
    # In a file with named entries, these names are tried before the usual ones.
    entry_keys: tuple[str, ...] = ()
    # Only one type of file is read from a folder: the first of these that it has.
    file_types: tuple[tuple[str, ...], ...] = (LOSSLESS + NIFTI, ARRAYS)
    may_be_jpeg: bool = True
    may_repeat: bool = False  # in several folders, as when a sampler pads its shards
    files_wanted: str = "PNG, NIfTI or .npy files"  # for a folder that has none
    files_fix: str = "Check the path."


class StoredMap(NamedTuple):
    """One map that is not decoded yet: a file, or one image of a tensor."""

    origin: Source  # what the user gave: a folder, a single file, a tensor or a list of files
    file: str
    record: str = ""  # its place in a tensor, for messages
    values: np.ndarray | None = None  # if it is part of a tensor

    @classmethod
    def single(cls, source: Source) -> "StoredMap":
        """The map that is all of this file."""
        return cls(source, source.path)

    def source(self) -> Source:
        """Its file. A pipe keeps its bytes, and nothing is kept of a folder's many files."""
        return self.origin.at(self.file)

    @property
    def is_jpeg(self) -> bool:
        """Whether its name says that its compression is lossy."""
        return self.file.lower().endswith(LOSSY)

    @property
    def is_nifti(self) -> bool:
        """Whether it is a NIfTI file."""
        return self.file.lower().endswith(NIFTI) or self.origin.kind == "nifti"


class PixelMap(NamedTuple):
    """The decoded values of one map, and where they came from.

    They are (height, width) or (depth, height, width). A prediction with one more axis than its
    ground truth holds scores, with the classes first.
    """

    values: np.ndarray
    file: str
    record: str = ""
    spacing: tuple[float, ...] = ()  # along each axis, where a header gives it


MapPair = tuple[PixelMap, PixelMap]  # the ground truth, and the prediction
