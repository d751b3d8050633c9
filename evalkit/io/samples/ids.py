"""The ids of many samples, held in Arrow. Sorting them shows repeats, and joins them to others."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
import pyarrow.compute as pc

from evalkit.compute.threads import map_on_threads, unlocked_cached_property
from evalkit.io.names import FILE_ENDING, sample_keys
from evalkit.io.tables import arrow

PLAIN_BYTES = bytes(range(ord("!"), ord("~") + 1)).translate(None, b"/\\")


class SampleIds(Sequence[str]):
    """A sequence of strings. It makes Python objects of them only when it is iterated."""

    def __init__(self, texts: Any, likely_order: np.ndarray | None = None) -> None:
        """`texts` is an Arrow array without nulls. `likely_order` is tried before any sorting."""
        self._texts = texts
        self._likely_order = likely_order

    @classmethod
    def of(cls, ids: Sequence[str]) -> "SampleIds":
        """The same ids in this form."""
        if isinstance(ids, SampleIds):
            return ids
        converted = cls(arrow.from_texts(list(ids)))
        converted._as_list = list(ids)
        return converted

    def __len__(self) -> int:
        return len(self._texts)

    @overload
    def __getitem__(self, row: int) -> str: ...
    @overload
    def __getitem__(self, row: slice) -> list[str]: ...
    def __getitem__(self, row: int | slice) -> str | list[str]:
        if isinstance(row, slice) or "_as_list" in vars(self):
            return self._as_list[row]
        return str(self._texts[int(row)].as_py())

    def __iter__(self) -> Iterator[str]:
        return iter(self._as_list)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, SampleIds):
            return bool(self._texts.equals(other._texts))
        return isinstance(other, list) and len(other) == len(self) and other == self._as_list

    __hash__ = None  # type: ignore[assignment]

    @property
    def order(self) -> np.ndarray:
        """The rows as `sorted` would order them. Equal ids stay in their order."""
        return self._sorting[0]

    @property
    def _sorted(self) -> Any:
        return self._sorting[1]

    @unlocked_cached_property
    def _sorting(self) -> tuple[np.ndarray, Any]:
        """The order, and the ids in it. Sorting strings is slow, so a guess is checked first."""
        if _ascend(self._texts):
            return np.arange(len(self)), self._texts
        order = self._likely_order
        if order is None:
            order = np.argsort(arrow.first_differing_bytes(self._texts))
        in_order = self._taken(order)
        if _ascend(in_order):
            return order, in_order
        order = arrow.as_numpy(pc.sort_indices(self._texts)).view(np.int64)
        return order, self._taken(order)

    def has_repeats(self) -> bool:
        """Whether any id occurs twice."""
        return len(self) > 1 and bool(pc.any(pc.equal(self._sorted[:-1], self._sorted[1:])).as_py())

    def positions_in(self, others: "SampleIds") -> np.ndarray | None:
        """Where each id is among the others. None unless both have the very same ids, once each."""
        if len(self) != len(others):
            return None
        list(map_on_threads(lambda ids: ids.order, [self, others], threads=2))
        if not self._sorted.equals(others._sorted) or self.has_repeats():
            return None
        positions = np.empty(len(self), np.int64)
        positions[self.order] = others.order
        return positions

    def sorted_lines(self) -> str:
        """The ids in their `order`, as the lines of one text."""
        return arrow.joined(self._sorted, "\n")

    def keys(self) -> "SampleIds":
        """What `sample_keys` gives. Plain file names with one folder and ending stay in Arrow."""
        first = self._texts[0].as_py()
        folder = first[: first.rfind("/") + 1]
        ending = FILE_ENDING.search(first)
        if not ending or not self._all_have(folder, ending[0]):
            return self._keys_one_by_one()
        stems = arrow.without_ends(self._texts, len(folder.encode()), len(ending[0].encode()))
        if arrow.text_bytes(stems).translate(None, PLAIN_BYTES):
            return self._keys_one_by_one()
        if not pc.any(pc.and_(pc.starts_with(stems, "0"), pc.ascii_is_decimal(stems))).as_py():
            return SampleIds(stems, self.order)
        # Numbers lose their leading zeros. If all are as long, they stay distinct.
        lengths = arrow.as_numpy(pc.binary_length(stems))
        if np.ptp(lengths) or not pc.all(pc.ascii_is_decimal(stems)).as_py():
            return self._keys_one_by_one()
        return SampleIds(pc.ascii_lpad(pc.ascii_ltrim(stems, "0"), 1, "0"))

    def _keys_one_by_one(self) -> "SampleIds":
        keys = sample_keys(self._as_list)
        return self if keys == self._as_list else SampleIds.of(keys)

    def _all_have(self, folder: str, ending: str) -> bool:
        has_both = pc.and_(pc.starts_with(self._texts, folder), pc.ends_with(self._texts, ending))
        return bool(pc.all(has_both).as_py())

    def _taken(self, rows: np.ndarray) -> Any:
        return self._texts.take(arrow.from_numpy(rows))

    @cached_property
    def _as_list(self) -> list[str]:
        return self._texts.to_pylist()


def _ascend(texts: Any) -> bool:
    return len(texts) < 2 or bool(pc.all(pc.less(texts[:-1], texts[1:])).as_py())
