"""Pascal VOC: an XML file for each image."""

from typing import Any

from msgspec.structs import replace

from evalkit.errors import InputError
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import as_id, as_side
from evalkit.io.names import stem
from evalkit.io.source import Source
from evalkit.io.xml import read_xml
from evalkit.tasks.detection.data.raw import Layout, RawAnnotations
from evalkit.tasks.detection.fields.records import Records
from evalkit.tasks.detection.formats.base import Format

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def _parse(file: Source) -> Any:
    root = read_xml(file)
    if root.tag != "annotation":
        problem = f"its root is <{root.tag}>, and Pascal VOC's is <annotation>."
        raise InputError(problem, file=file.path, fix="Export it as Pascal VOC or COCO.")
    return root


class VocFormat(Format):
    title, kinds = "Pascal VOC XML", ("folder", "xml")
    suffixes, uses = (".xml",), ("images",)

    @classmethod
    def recognises(cls, source: Source) -> bool:
        return source.kind == "xml" or bool(source.files(".xml"))

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        """An image is named like its XML file, since <filename> is often stale."""
        records, images = Records(self.path, truth is None, self.field), []
        for name, file in self.files_by_image(truth).items():
            root = _parse(self.source.at(file))
            size = (as_side(root.findtext(f"size/{side}")) for side in ("height", "width"))
            declared = (root.findtext("filename") or "").strip()
            declared = declared if stem(declared) == name else f"{name}.jpg"
            images.append(ImageEntry(as_id(name, "name"), declared, *size))
            for number, item in enumerate(root.findall("object")):
                score = item.findtext("score") or item.findtext("confidence")
                records.add(
                    file,
                    f"object [{number}]",
                    image_id=name,
                    category_id=(item.findtext("name") or "").strip() or None,
                    bbox=[item.findtext(f"bndbox/{corner}") for corner in CORNERS],
                    difficult=item.findtext("difficult"),
                    **{"score": score} if score else {},
                )
        return replace(records.raw(Layout("file", "name", "xyxy")), images=images)
