"""XML files, in the encoding that they declare. Entities are never expanded."""

from typing import Any

from lxml import etree

from evalkit.errors import InputError
from evalkit.io.source import Source


def read_xml(source: Source) -> Any:
    """The root element."""
    path = source.path
    content = bytes(source.content()).lstrip()
    try:
        parser = etree.XMLParser(
            encoding=source.encoding, resolve_entities=False, remove_comments=True, remove_pis=True
        )
        root = etree.fromstring(content, parser)
    except (etree.XMLSyntaxError, LookupError) as error:
        reason = " ".join(getattr(error, "msg", str(error)).split())
        fix = "Export it again."
        if "encoding" in reason.lower():
            fix = "Name its encoding with --encoding, such as gbk or cp1252."
        raise InputError(f"this is not valid XML: {reason}.", file=path, fix=fix) from None
    if root.getroottree().docinfo.doctype:
        problem = "it has a DOCTYPE, which is not read, since its entities can be of any size."
        raise InputError(problem, file=path, fix="Delete that declaration.")
    return root
