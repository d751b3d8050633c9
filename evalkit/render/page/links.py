"""The addresses inside the page: those of its classes and of its pictures."""

from collections.abc import Sequence
from urllib.parse import quote

from evalkit.render.tables.metrics import printable
from evalkit.report.data import ReportData
from evalkit.report.overlays import GalleryImage
from evalkit.report.statistics import ClassId


def class_links(report: ReportData) -> dict[ClassId, str]:
    """The address that opens each class, by its id. `assets/links.js` reads and writes the same."""
    return {
        row["id"]: "#class=" + quote(printable(str(row["id"])), safe="") for row in report.classes
    }


def picture_id(position: int) -> str:
    """The id of the element that shows this one of the page's pictures."""
    return f"picture-{position + 1}"


def picture_links(pictures: Sequence[GalleryImage]) -> dict[str, str]:
    """The address of each sample's first picture, by the name that tables give the sample."""
    links: dict[str, str] = {}
    for position, picture in enumerate(pictures):
        if picture.sample:
            links.setdefault(printable(picture.sample), f"#{picture_id(position)}")
    return links
