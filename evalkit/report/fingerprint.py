"""What two reports must have in common to be compared."""

from typing import Any

from msgspec import Struct

FINGERPRINT_VERSION = 2
BY_ID, BY_INDEX, BY_NAME = "ids", "index", "names"  # the words in the names of views


class Fingerprint(Struct, frozen=True):
    """What two reports must share to be compared."""

    truth: str | None = None  # a hash of its content
    settings: list[str] = []  # keys of the report's settings that must be equal
    hardware: list[str] = []  # keys that should be equal; a difference only gets a warning
    version: int = 1  # of the way in which `truth` was hashed
    truth_v1: str | None = None  # the hash of version 1, where that is another
    # Further hashes that go by the samples' ids, by pandas' index or by class names, where the
    # input has those. The most exact comes first.
    views: dict[str, str] = {}
    settings_by_name: dict[str, Any] = {}  # those that hold class ids, with names in their place

    @classmethod
    def of(cls, truth: str, settings: list[str], **others: Any) -> "Fingerprint":
        return cls(truth, settings, version=FINGERPRINT_VERSION, **others)

    def matching_view(self, other: "Fingerprint") -> str | None:
        """The view in which both have one truth: "" for `truth` itself, None if they differ."""
        if self.version != other.version:
            return "" if (self.truth_v1 or self.truth) == (other.truth_v1 or other.truth) else None
        for name, own in self.views.items():
            if other.views.get(name) == own:
                return name
            if name in other.views and BY_INDEX not in name:  # pandas may have reset an index
                return None
        return "" if self.truth == other.truth else None
