"""How much of a report to show."""

from typing import TYPE_CHECKING, Literal

from msgspec import Struct

if TYPE_CHECKING:
    from evalkit.report.overlays import GalleryImage


Normalisation = Literal["counts", "rows", "columns"]


class RenderOptions(Struct, frozen=True):
    full: bool = False  # every class and the whole matrix, however large
    confusion: Normalisation = "counts"
    pictures: "tuple[GalleryImage, ...]" = ()  # for the page's gallery
