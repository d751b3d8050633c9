"""Where an input comes from: a path, or data that the caller already holds."""

from typing import Any

from msgspec import Struct


class InMemorySource(Struct, frozen=True):
    """Arrays, tensors or parsed JSON, in any shape that a file could hold them."""

    name: str  # what messages call it
    value: Any

    def __str__(self) -> str:
        return self.name


Source = str | InMemorySource
