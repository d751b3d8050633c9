"""The one join of rows to samples, by id or by file name. It accounts for every row."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from evalkit.errors import InputError, short_list
from evalkit.io.names import (
    AMBIGUOUS,
    FILE_SPELLINGS,
    ID_SPELLINGS,
    UNKNOWN,
    positions_by_name,
)


class RowJoin:
    """Which target each key names. Targets are known by their ids, their file names, or both.

    `position` has an entry for each key: its target, or else UNKNOWN or AMBIGUOUS, which are
    negative. Labels, slices, subsets, image scores and pictures are all joined here.
    """

    def __init__(
        self,
        keys: Sequence[str],
        ids: Sequence[int | str] | None = None,
        files: Sequence[str | None] | None = None,
        prefers_ids: bool = True,
        is_exact: bool = False,
    ) -> None:
        """All keys are read as ids or all as file names, whichever finds more targets.

        With `is_exact`, no other spelling of an id counts. That is for the numbers of rows.
        """
        self.keys = keys
        self._ids = None if ids is None else list(map(str, ids))
        self._files = files
        self.targets = len(ids if ids is not None else files or ())
        readings = []
        if self._ids:
            spellings = ID_SPELLINGS[:1] if is_exact else ID_SPELLINGS
            readings.append(np.array(positions_by_name(self._ids, keys, spellings), int))
        if files:
            readings.append(np.array(positions_by_name(files, keys, FILE_SPELLINGS), int))
        if not prefers_ids:
            readings.reverse()
        self.position = max(readings, key=_matches, default=np.full(len(keys), UNKNOWN))
        self._namesakes = self._part_namesakes()

    @property
    def matches(self) -> int:
        """How many keys name a target."""
        return _matches(self.position)

    @property
    def is_one_to_one(self) -> bool:
        """Whether every key names a target of its own, and no target is left."""
        return len(self.keys) == self.targets and not len(self.unnamed_targets())

    def stray_keys(self) -> list[str]:
        """The keys that name no target, or several."""
        return [self.keys[row] for row in np.flatnonzero(self.position < 0).tolist()]

    def unnamed_targets(self) -> np.ndarray:
        """The positions of the targets that no key names."""
        uses = np.bincount(self.position[self.position >= 0], minlength=self.targets)
        return np.flatnonzero(uses == 0)

    def name(self, target: int) -> str:
        """A target's file name, or else its id."""
        file = self._files[target] if self._files else None
        return file or (self._ids[target] if self._ids else "")

    def refuse_ambiguous(self, file: str, noun: str, fix: str) -> None:
        """Refuse a key that names several targets, and several keys that could each name one."""
        rows = np.flatnonzero(self.position == AMBIGUOUS)
        if len(rows):
            raise InputError(f"'{self.keys[rows[0]]}' names several {noun}s.", file=file, fix=fix)
        for target, keys in self._namesakes.items():
            problem = f"{short_list(sorted(keys))} could each be the {noun} {self.name(target)}."
            raise InputError(problem, file=file, fix=fix)

    def other_folder(self) -> tuple[str, str] | None:
        """The first key that lies in another folder than its target, and the target's name."""
        for key, target in zip(self.keys, self.position.tolist(), strict=True):
            if target < 0:
                continue
            folders = {_folder(key), _folder(self.name(target))}
            if len(folders - {""}) > 1:
                return key, self.name(target)
        return None

    def _part_namesakes(self) -> dict[int, set[str]]:
        """A table of all splits has train/a.jpg beside val/a.jpg, and only one is the target.

        The others become UNKNOWN. Where the folders do not decide, the keys are returned.
        """
        uses = np.bincount(self.position[self.position >= 0], minlength=self.targets)
        is_shared = np.append(uses > 1, [False, False])[self.position]
        rows_by_target = defaultdict(list)
        for row in np.flatnonzero(is_shared).tolist():
            rows_by_target[int(self.position[row])].append(row)
        undecided = {}
        for target, rows in rows_by_target.items():
            keys = {self.keys[row] for row in rows}
            if len(keys) == 1:
                continue
            ending = "/" + self.name(target)
            fitting = {key for key in keys if f"/{key}".replace("\\", "/").endswith(ending)}
            if len(fitting) == 1:
                self.position[[row for row in rows if self.keys[row] not in fitting]] = UNKNOWN
            else:
                undecided[target] = keys
        return undecided


def _matches(position: np.ndarray) -> int:
    return int((position >= 0).sum())


def _folder(path: str) -> str:
    """The name of the folder that a path lies in; empty if it has none."""
    return path.replace("\\", "/").rpartition("/")[0].rpartition("/")[2]
