"""Which sample each row of a table of slices is about."""

import numpy as np

from evalkit.analysis.samples import SampleKeys
from evalkit.errors import InputError, counted, short_list
from evalkit.io.keys import ID_KEYS, INDEX_KEYS, column_key
from evalkit.io.names import case_folded
from evalkit.io.samples.join import RowJoin
from evalkit.warning_codes import ReportWarning, make_warning, slices_by

ROW_NAMES = ("row", *INDEX_KEYS)
KEY_NAMES = (*ID_KEYS, "row", "index", "idx", "example")
AMBIGUITY_FIX = "Use ids or whole paths, and keep only this split's rows."


class KeyJoin:
    """Finds the table's key column, and joins the rows to the samples by it or by their order.

    `sample` has an entry for each row, which is negative if the row matches no sample. `column` is
    the name of the key, if there is one.
    """

    def __init__(
        self, path: str, columns: dict[str, list[str]], keys: SampleKeys, noun: str
    ) -> None:
        self.path = path
        self.columns = columns
        self.keys = keys
        self.noun = noun
        self.warnings: list[ReportWarning] = []
        self.rows = len(next(iter(columns.values())))
        self.column: str | None = None
        self.sample = self._join()

    def _join(self) -> np.ndarray:
        keys = self.keys
        named = [name for name in self.columns if column_key(name) in KEY_NAMES]
        named = list(filter(self._could_be_key, named))
        indices = [name for name in self.columns if column_key(name) in INDEX_KEYS]
        unnamed = self._unnamed_key(indices)
        joins = {name: self._join_on(name) for name in named or unnamed or indices}
        covered = {name: len(keys.rows) - len(j.unnamed_targets()) for name, j in joins.items()}
        most = max(covered.values(), default=0)
        may_be_in_order = self.rows == keys.total and (keys.ids is None or not (named or unnamed))
        if most >= (len(keys.rows) if may_be_in_order else 1):
            self.column = self._choose({n: joins[n] for n in joins if covered[n] == most})
            self._check(self.column, joins[self.column], is_guessed=not named)
            return joins[self.column].position
        for join in joins.values():
            join.refuse_ambiguous(self.path, self.noun, AMBIGUITY_FIX)
        if not may_be_in_order:
            raise InputError(
                f"its keys match none of the {counted(keys.total, self.noun)} "
                f"({self._first_samples()}...), and it has {counted(self.rows, 'row')}.",
                file=self.path,
                fix=f"Add a column of ids or file names, or give a row for each {self.noun}, "
                "in order.",
            )
        self.column = next(iter(named), None)
        ids_count_rows = not keys.files and list(keys.ids or ()) == list(map(str, keys.rows))
        is_unsure = keys.ids is not None and not ids_count_rows
        self._say_order("taken in order", suspect=bool(named), is_unsure=is_unsure)
        return keys.samples_of_rows()

    def _unnamed_key(self, indices: list[str]) -> list[str]:
        """The first column, if it holds ids although its name does not say so."""
        first = next((name for name in self.columns if name not in indices), None)
        if first is None or not self.keys.ids or len(self.columns) == 1:
            return []
        return [first] if self._could_be_key(first) else []

    def _could_be_key(self, name: str) -> bool:
        """Keys can repeat, but a column called image might hold only 'rgb' and 'ir'."""
        distinct = len(set(self.columns[name]))
        is_varied = distinct >= min(self.rows, len(self.keys.rows)) / 2
        return is_varied or self._join_on(name).matches > 0

    def _holds_row_numbers(self, name: str) -> bool:
        return self.keys.ids is None or column_key(name) in ROW_NAMES

    def _join_on(self, name: str) -> RowJoin:
        keys = self.keys
        column = self.columns[name]
        if self._holds_row_numbers(name):
            counts_from_one = set(column) == set(map(str, range(1, keys.total + 1)))
            return RowJoin(column, (keys.rows + counts_from_one).tolist(), is_exact=True)
        return RowJoin(column, keys.ids, keys.files, prefers_ids=column_key(name).endswith("id"))

    def _choose(self, joins: dict[str, RowJoin]) -> str:
        """Where keys disagree, a name is trusted before a number, which may be the table's own."""
        first, *others = joins
        if all((joins[name].position == joins[first].position).all() for name in others):
            return first
        texts = [name for name in joins if not all(map(str.isdecimal, self.columns[name]))]
        if len(texts) != 1:
            problem = f"its columns {short_list(list(joins))} name different {self.noun}s."
            raise InputError(problem, file=self.path, fix="Keep only the one to join on.")
        message = f"The keys of {self.path} disagree, and it was joined on {texts[0]}."
        self.warnings.append(make_warning("joined_by_name", message))
        return texts[0]

    def _check(self, name: str, join: RowJoin, is_guessed: bool) -> None:
        """Refuse an ambiguous join, and say what was assumed or left over."""
        join.refuse_ambiguous(self.path, self.noun, AMBIGUITY_FIX)
        if clash := join.other_folder():
            key, sample = clash
            message = (
                f"{key} in {self.path} was taken for {sample}. Check that it is of this split."
            )
            self.warnings.append(make_warning("names_differ", message))
        is_shuffled = bool((np.diff(join.position[join.position >= 0]) < 0).any())
        if self._holds_row_numbers(name):
            if self.keys.files or (is_guessed and is_shuffled):
                self._say_order(f"matched by {name or 'its index'} as positions", suspect=True)
        elif is_guessed:
            message = f"{self.path} was joined on {name}."
            self.warnings.append(make_warning("joined_by_name", message))
        self._say_unsliced(join)

    def _say_unsliced(self, join: RowJoin) -> None:
        absent = [self.keys.name(sample) for sample in join.unnamed_targets().tolist()]
        if not absent:
            return
        message = (
            f"{self.path} has no row for {counted(len(absent), self.noun)} "
            f"({short_list(absent, 3)}). They are put in the group (none)."
        )
        affects = []
        if strays := join.stray_keys():
            message += f" Its keys {short_list(strays, 3)} name no {self.noun}: correct them."
            affects = self._all_slices()
        self.warnings.append(make_warning("unsliced_samples", message, affects=affects))

    def _say_order(self, how: str, suspect: bool, is_unsure: bool = False) -> None:
        message = f"The rows of {self.path} are {how} with the {self.noun}s"
        if self.keys.ids:
            message += f", which begin {self._first_samples()}. Add a column of ids or file names"
        affects = self._all_slices() if is_unsure else []
        self.warnings.append(make_warning("joined_by_order", f"{message}.", suspect, affects))

    def _first_samples(self) -> str:
        return short_list([self.keys.name(n) for n in range(min(len(self.keys.rows), 3))])

    def _all_slices(self) -> list[str]:
        return [slices_by(case_folded(column)) for column in self.columns]
