"""Joining by name, where the predictions have a table of images or of categories too."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from evalkit.errors import short_repr
from evalkit.io.entries import Entry, in_id_order
from evalkit.io.fields import Id
from evalkit.io.names import AMBIGUOUS, UNKNOWN, are_generic
from evalkit.warning_codes import ReportWarning, make_warning

OPTIONS_THAT_JOIN = {"images": "--image-ids ids", "categories": "--class-map or --pred-names"}


def names_in_table(
    entries: list[Entry], ids: Sequence[Id], path: str, noun: str
) -> list[str | None]:
    """The name that a file's table gives each id. The list is empty if it names none of them."""
    name_of = {entry.id: entry.name for entry in in_id_order(entries, path, noun)}
    names = [name_of.get(wanted) for wanted in ids] if name_of else []
    return names if any(names) else []


class TwoTables(NamedTuple):
    """The two ways to join each id of the predictions to the truth's table."""

    what: Literal["images", "categories"]
    truth_names: list[str | None]
    pred_names: list[str | None]  # for each id; None if the predictions' table does not name it
    by_id: list[int]
    by_name: list[int]

    def positions(self, warnings: list[ReportWarning]) -> list[int]:
        """Names decide, since ids mean something only within their own file."""
        if all(position == UNKNOWN for position in self.by_name):
            if any(self.truth_names):
                warnings.append(self._no_common_name_warning())
            return self.by_id
        positions = list(map(self._position, self.pred_names, self.by_id, self.by_name))
        if positions != self.by_id and max(self.by_id) >= 0:
            message = (
                f"The two files number their {self.what} differently; they were joined by name."
            )
            warnings.append(make_warning("joined_by_name", message))
        return positions

    def _position(self, name: str | None, by_id: int, by_name: int) -> int:
        """The id serves where there is no name, and chooses among entries that share the name."""
        if name is None:
            return by_id
        if by_name == AMBIGUOUS and by_id >= 0 and self.truth_names[by_id] == name:
            return by_id
        return by_name

    def _no_common_name_warning(self) -> ReportWarning:
        message = (
            f"The two files' {self.what} have no name in common (one is "
            f"{short_repr(self.pred_names[0])}), so only their ids can join them. Say how they "
            f"belong together with {OPTIONS_THAT_JOIN[self.what]}."
        )
        is_doubtful = not (are_generic(self.truth_names) or are_generic(self.pred_names))
        return make_warning("names_differ", message, suspect=is_doubtful)
