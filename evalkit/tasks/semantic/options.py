"""The settings of a semantic evaluation."""

from msgspec import Struct

VOID = 255


class SemanticOptions(Struct, frozen=True, kw_only=True):
    ignore_index: tuple[int, ...] | None = None  # None: 255, unless the masks are 0/255 binary
    resize: bool = False
