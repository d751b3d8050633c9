"""Pascal VOC: an XML file for each image."""

import os
from xml.etree import ElementTree

from evalkit.errors import InputError
from evalkit.io.entries import ImageEntry, stem
from evalkit.io.fields import as_id, as_side
from evalkit.io.files import read_content
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.formats.records import Records

CORNERS = ("xmin", "ymin", "xmax", "ymax")


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, *declaration: object) -> None:
        raise ElementTree.ParseError("a DOCTYPE is not read, since its entities can be of any size")


def _parse(path: str) -> ElementTree.Element:
    content = bytes(read_content(path))
    try:
        root = ElementTree.fromstring(content.lstrip(), ElementTree.XMLParser(target=_NoDoctype()))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(
            f"this is not valid XML: {error}.", file=path, fix="Export it again."
        ) from None
    if root.tag != "annotation":
        problem = f"its root is <{root.tag}>, and Pascal VOC's is <annotation>."
        raise InputError(problem, file=path, fix="Export it as Pascal VOC or COCO.")
    return root


def read_voc(path: str, files: list[str], truth: bool) -> RawAnnotations:
    """Boxes are left as corners. The XML's own name is the image's: <filename> is often stale."""
    records, images = Records(path, truth, "boxes"), []
    for file in files:
        root, name = _parse(file), stem(os.path.basename(file))
        size = (as_side(root.findtext(f"size/{side}")) for side in ("height", "width"))
        declared = (root.findtext("filename") or "").strip()
        images.append(
            ImageEntry(
                as_id(name, "name"), declared if stem(declared) == name else f"{name}.jpg", *size
            )
        )
        for number, item in enumerate(root.findall("object")):
            fields = {"bbox": [item.findtext(f"bndbox/{corner}") for corner in CORNERS]}
            score = item.findtext("score") or item.findtext("confidence")
            records.add(
                file,
                f"object [{number}]",
                image_id=name,
                difficult=item.findtext("difficult"),
                category_id=(item.findtext("name") or "").strip() or None,
                **fields | ({"score": score} if score else {}),
            )
    raw = records.raw()
    raw.images, raw.box_format, raw.named_classes = images, "xyxy", True
    return raw
