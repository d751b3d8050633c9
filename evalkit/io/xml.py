"""XML files, in the encoding that they declare. Entities are never expanded."""

from functools import cached_property
from typing import Any

from lxml import etree

from evalkit.errors import InputError
from evalkit.io.files import Content
from evalkit.io.source import Source


def read_xml(source: Source) -> Any:
    """The root element."""
    return XmlReader(source.encoding).root(source.content(), source.path)


class XmlReader:
    """Parses one file after another. An `encoding` overrides the one that they declare."""

    def __init__(self, encoding: str | None) -> None:
        self._encoding = encoding

    @cached_property
    def _parser(self) -> Any:
        return etree.XMLParser(
            encoding=self._encoding, resolve_entities=False, remove_comments=True, remove_pis=True
        )

    def root(self, content: Content, path: str) -> Any:
        """The root element of one file."""
        try:
            root = etree.fromstring(bytes(content).lstrip(), self._parser)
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
