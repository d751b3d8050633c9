"""How much of a report to show."""

from typing import TYPE_CHECKING, Literal

from msgspec import Struct

if TYPE_CHECKING:
    from evalkit.report.overlays import GalleryImage


Normalisation = Literal["counts", "rows", "columns"]


class RenderOptions(Struct, frozen=True):
    """The user's choices of what to show, which every output format takes."""

    full: bool = False  # every class and the whole matrix, however large
    confusion: Normalisation = "counts"
    pictures: "tuple[GalleryImage, ...]" = ()  # for the page's gallery
    weakest_classes: int = 15  # how many are shown, where there are too many to show all

    def limit(self, usual: int | None) -> int | None:
        """How many rows or items to show: the usual number, or with `full`, None for all."""
        return None if self.full else usual
