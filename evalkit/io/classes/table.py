"""The classes of a data set, and finding one by what a user typed."""

from collections.abc import Container, Iterable, Mapping

from msgspec import Struct

from evalkit.errors import InputError, nearest, short_list, short_repr
from evalkit.io.fields import Id
from evalkit.io.names import case_folded

FREQUENCIES = ("rare", "common", "frequent")  # LVIS's groups of classes


class NamesWithDoubtfulStart(dict[int, str]):
    """Names from a file whose first line may be a header, or the first class."""

    path = ""


def refuse_possible_header(names: dict[int, str], used: Iterable[Id]) -> None:
    """Refuse names whose first line may be a header, unless the input uses the last name."""
    if isinstance(names, NamesWithDoubtfulStart) and max(names) not in set(used):
        raise InputError(
            f"its first line, {short_repr(names[0])}, may be a header: it has {len(names):,} "
            f"names, and the last, {short_repr(names[max(names)])}, is never used.",
            file=names.path,
            fix="If it is a header, delete it. If it is a class, give the names as a JSON list.",
        )


class Classes(Struct, frozen=True):
    """The classes. Arrays refer to one by its position here, so large ids cost no memory."""

    ids: list[Id]
    names: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def are_named(self) -> bool:
        return any(name != str(i) for i, name in zip(self.ids, self.names, strict=True))

    @property
    def by_id(self) -> dict[Id, str]:
        """The name of each class."""
        return dict(zip(self.ids, self.names, strict=True))

    @classmethod
    def of(cls, names: Mapping[int, str]) -> "Classes":
        return cls([*names], [*names.values()])

    def has(self, name: str) -> bool:
        return case_folded(name) in map(case_folded, self.names)

    def find(self, wanted: Id, option: str) -> int:
        """The position of the class with this name or id."""
        text = str(wanted)
        named = [n for n, name in enumerate(self.names) if name == text]
        numbered = [n for n, class_id in enumerate(self.ids) if str(class_id) == text]
        if not named and not numbered:
            named = [
                n for n, name in enumerate(self.names) if case_folded(name) == case_folded(text)
            ]
        if len(named) > 1:
            ids = " or ".join(str(self.ids[n]) for n in named)
            raise InputError(f"{option}: several classes are named '{text}'.", fix=f"Pass {ids}.")
        if not named and not numbered:
            raise InputError(
                f"{option}: there is no class '{text}'.", fix=nearest(text, self.names)
            )
        return (named or numbered)[0]

    @classmethod
    def named(
        cls,
        ids: list[int],
        names: dict[int, str],
        *,
        exact: bool,
        ignored: Container[int | None] = (),
        used: Iterable[int] | None = None,
    ) -> "Classes":
        """Classes by index. `exact`: the input fixes their number, so no name may be left over.

        `used` are the indices that occur in the input, if `ids` has more.
        """
        refuse_possible_header(names, used if used is not None else ids)
        unnamed = [i for i in ids if i not in names and i not in ignored]
        if names and (unnamed or (exact and not set(names) <= set(ids))):
            raise InputError(
                f"there are {len(names):,} names (for {short_list(sorted(names), 3)}) and "
                f"{len(ids):,} classes"
                + (f"; none is for {short_list(unnamed)}." if unnamed else "."),
                file="--names",
                fix="Give one name for each class, in the order of the class indices from 0.",
            )
        return cls(list(ids), [names.get(i, str(i)) for i in ids])

    def select(self, positions: list[int]) -> "Classes":
        return Classes([self.ids[n] for n in positions], [self.names[n] for n in positions])
