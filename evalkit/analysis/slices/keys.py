"""Which sample each row of a table of slices is about."""

from collections import defaultdict

import numpy as np

from evalkit.analysis.samples import SampleKeys
from evalkit.errors import InputError, counted, short_list
from evalkit.io.keys import ID_KEYS, INDEX_KEYS, column_key
from evalkit.io.names import (
    AMBIGUOUS,
    FILE_SPELLINGS,
    ID_SPELLINGS,
    UNKNOWN,
    case_folded,
    positions_by_name,
)
from evalkit.warning_codes import ReportWarning, make_warning, slices_by

ROW_NAMES = ("row", *INDEX_KEYS)
KEY_NAMES = (*ID_KEYS, "row", "index", "idx", "example")


class KeyJoin:
    """`sample` is negative for a row about none; `column` is the key's name, if there is a key."""

    def __init__(
        self, path: str, columns: dict[str, list[str]], keys: SampleKeys, noun: str
    ) -> None:
        self.path, self.columns, self.keys, self.noun = path, columns, keys, noun
        self.warnings: list[ReportWarning] = []
        self.rows = len(next(iter(columns.values())))
        self.column: str | None = None
        self.sample = self._join()

    def _join(self) -> np.ndarray:
        keys, columns = self.keys, self.columns
        named = [
            name for name in columns if column_key(name) in KEY_NAMES and self._could_name(name)
        ]
        indices = [name for name in columns if column_key(name) in INDEX_KEYS]
        first = [name for name in columns if name not in indices][:1]
        # A column without a usual key name is a key only if it holds ids, not row numbers.
        unnamed = first if keys.ids and len(columns) > 1 and self._could_name(*first) else []
        found = {name: self._samples(name) for name in named or unnamed or indices}
        covered = {name: len(set(sample[sample >= 0].tolist())) for name, sample in found.items()}
        most, one_each = max(covered.values(), default=0), self.rows == keys.total
        may_be_in_order = one_each and (keys.ids is None or not (named or unnamed))
        if most >= (len(keys.rows) if may_be_in_order else 1):
            self.column = self._chosen({n: found[n] for n in found if covered[n] == most})
            return self._checked(self.column, found[self.column], guessed=not named)
        self._refuse_ambiguous(found)
        if not may_be_in_order:
            ours = short_list([keys.name(n) for n in range(min(len(keys.rows), 3))])
            raise InputError(
                f"its keys match none of the {counted(keys.total, self.noun)} ({ours}...), and it "
                f"has {counted(self.rows, 'row')}.",
                file=self.path,
                fix=f"Add a column of ids or file names, or give a row for each {self.noun}, "
                "in order.",
            )
        self.column = next(iter(named), None)
        are_positions = keys.ids is None or (
            not keys.files and list(keys.ids) == list(map(str, keys.rows))
        )
        self._say_order("taken in order", suspect=bool(named), is_unsure=not are_positions)
        return keys.samples_of_rows()

    def _could_name(self, name: str = "") -> bool:
        """Whether a column could be the key.

        Keys can repeat, but a column called image might hold only 'rgb' and 'ir'.
        """
        distinct = len(set(self.columns.get(name, ())))
        return distinct >= min(self.rows, len(self.keys.rows)) / 2 or self._samples(name).max() >= 0

    def _by_row(self, name: str) -> bool:
        return self.keys.ids is None or column_key(name) in ROW_NAMES

    def _samples(self, name: str) -> np.ndarray:
        keys, column = self.keys, self.columns.get(name, [""])
        if keys.ids is None or self._by_row(name):
            counts_from_one = set(column) == set(map(str, range(1, keys.total + 1)))
            rows = list(map(str, (keys.rows + counts_from_one).tolist()))
            return np.array(positions_by_name(rows, column, FILE_SPELLINGS[:1]))
        ids = positions_by_name(list(map(str, keys.ids)), column, ID_SPELLINGS)
        files = positions_by_name(keys.files or [], column, FILE_SPELLINGS)
        readings = [ids, files] if column_key(name).endswith("id") else [files, ids]
        return np.array(max(readings, key=lambda found: sum(n >= 0 for n in found)))

    def _chosen(self, found: dict[str, np.ndarray]) -> str:
        """Where keys disagree, a name is trusted before a number, which may be the table's own."""
        first, *others = found
        if all((found[name] == found[first]).all() for name in others):
            return first
        texts = [name for name in found if not all(map(str.isdecimal, self.columns[name]))]
        if len(texts) != 1:
            problem = f"its columns {short_list(list(found))} name different {self.noun}s."
            raise InputError(problem, file=self.path, fix="Keep only the one to join on.")
        message = f"The keys of {self.path} disagree, and it was joined on {texts[0]}."
        self.warnings.append(make_warning("joined_by_name", message))
        return texts[0]

    def _refuse_ambiguous(self, found: dict[str, np.ndarray]) -> None:
        for name, sample in found.items():
            if (sample == AMBIGUOUS).any():
                key = self.columns[name][int(np.argmax(sample == AMBIGUOUS))]
                problem = f"'{key}' names several {self.noun}s."
                raise InputError(problem, file=self.path, fix="Use ids or whole paths.")

    def _checked(self, name: str, sample: np.ndarray, guessed: bool) -> np.ndarray:
        self._refuse_ambiguous({name: sample})
        self._part_namesakes(self.columns[name], sample)
        self._check_folders(self.columns[name], sample)
        shuffled = bool((np.diff(sample[sample >= 0]) < 0).any())
        if self._by_row(name) and (self.keys.files or (guessed and shuffled)):
            self._say_order(f"matched by {name or 'its index'} as positions", suspect=True)
        elif guessed and not self._by_row(name):
            self.warnings.append(
                make_warning("joined_by_name", f"{self.path} was joined on {name}.")
            )
        if len(absent := np.setdiff1d(np.arange(len(self.keys.rows)), sample)):
            names = [self.keys.name(n) for n in absent.tolist()]
            message = (
                f"{self.path} has no row for {counted(len(absent), self.noun)} "
                f"({short_list(names, 3)}). They are put in the group (none)."
            )
            affects = []
            if strays := [key for key, n in zip(self.columns[name], sample, strict=True) if n < 0]:
                message += f" Its keys {short_list(strays, 3)} name no {self.noun}: correct them."
                affects = [slices_by(case_folded(column)) for column in self.columns]
            self.warnings.append(make_warning("unsliced_samples", message, affects=affects))
        return sample

    def _part_namesakes(self, column: list[str], sample: np.ndarray) -> None:
        """A table of all splits has train/a.jpg beside val/a.jpg, and only one is the sample."""
        spellings = defaultdict(set)
        for key, position in zip(column, sample.tolist(), strict=True):
            spellings[position].add(key)
        others: set[str] = set()
        for position, keys in spellings.items():
            if position >= 0 and len(keys) > 1:
                own = "/" + self.keys.name(position)
                fitting = {key for key in keys if f"/{key}".replace("\\", "/").endswith(own)}
                if len(fitting) != 1:
                    problem = f"{short_list(sorted(keys))} could each be the {self.noun} {own[1:]}."
                    raise InputError(problem, file=self.path, fix="Keep only this split's rows.")
                others |= keys - fitting
        sample[[key in others for key in column]] = UNKNOWN

    def _check_folders(self, column: list[str], sample: np.ndarray) -> None:
        for key, position in zip(column, sample.tolist(), strict=True):
            own = self.keys.name(position) if position >= 0 else ""
            ours, theirs = (path.replace("\\", "/").split("/")[-2:-1] for path in (own, key))
            if ours and theirs and ours != theirs:
                message = (
                    f"{key} in {self.path} was taken for {own}. Check that it is of this split."
                )
                self.warnings.append(make_warning("names_differ", message))
                return

    def _say_order(self, how: str, suspect: bool, is_unsure: bool = False) -> None:
        first = short_list([self.keys.name(n) for n in range(min(len(self.keys.rows), 3))])
        order = f", which begin {first}" if self.keys.ids else ""
        message = f"The rows of {self.path} are {how} with the {self.noun}s{order}."
        fix = (" Add a column of ids or file names.") if self.keys.ids else ""
        affects = [slices_by(case_folded(column)) for column in self.columns] if is_unsure else []
        self.warnings.append(make_warning("joined_by_order", message + fix, suspect, affects))
