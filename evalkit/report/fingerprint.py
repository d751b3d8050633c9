"""What two reports must have in common to be compared."""

from typing import Any

from msgspec import Struct

FINGERPRINT_VERSION = 2

# The name of a view is made of these words, which say what its hash goes by.
BY_ID = "ids"
BY_INDEX = "index"
BY_NAME = "names"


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
    fixes: dict[str, str] = {}  # what to do if one of these settings differs
    time_settings: list[str] = []  # if one of these differs, times measure different work

    @classmethod
    def of(cls, truth: str, settings: list[str], **others: Any) -> "Fingerprint":
        """A fingerprint of the current version."""
        return cls(truth, settings, version=FINGERPRINT_VERSION, **others)

    def matching_view(self, other: "Fingerprint") -> str | None:
        """The name of the view that shows both reports to have the same ground truth.

        It is "" if `truth` itself shows that, and None if their ground truths differ.
        """
        if self.version != other.version:
            is_same = (self.truth_v1 or self.truth) == (other.truth_v1 or other.truth)
            return "" if is_same else None
        for name, view_hash in self.views.items():
            if other.views.get(name) == view_hash:
                return name
            # A view that both have is decisive, unless it goes by an index, which pandas may reset.
            if name in other.views and BY_INDEX not in name:
                return None
        return "" if self.truth == other.truth else None
