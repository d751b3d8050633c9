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
        """Whether any class has a name other than its id."""
        return any(name != str(i) for i, name in zip(self.ids, self.names, strict=True))

    @property
    def by_id(self) -> dict[Id, str]:
        """The name of each class."""
        return dict(zip(self.ids, self.names, strict=True))

    @classmethod
    def of(cls, names: Mapping[int, str]) -> "Classes":
        """Make the table from the name of each id, in the mapping's order."""
        return cls(list(names), list(names.values()))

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
        """Make the table of these indices, and refuse `names` that do not fit them.

        `exact` says that the input fixes the number of classes, so no name may be left over. The
        `ignored` indices need no name. `used` are those that occur in the input, if `ids` has more.
        """
        refuse_possible_header(names, used if used is not None else ids)
        unnamed = [i for i in ids if i not in names and i not in ignored]
        has_spare_names = exact and not set(names) <= set(ids)
        if names and (unnamed or has_spare_names):
            problem = (
                f"there are {len(names):,} names (for {short_list(sorted(names), 3)}) and "
                f"{len(ids):,} classes"
            )
            if unnamed:
                problem += f"; none is for {short_list(unnamed)}"
            fix = "Give one name for each class, in the order of the class indices from 0."
            raise InputError(f"{problem}.", file="--names", fix=fix)
        return cls(list(ids), [names.get(i, str(i)) for i in ids])

    def has(self, name: str) -> bool:
        """Whether a class has this name, in any letter case."""
        return case_folded(name) in map(case_folded, self.names)

    def find(self, wanted: Id, option: str) -> int:
        """Return the position of the class with this name or id. Errors name the `option`.

        The exact name is tried first, then the id, and then the name in any letter case.
        """
        text = str(wanted)
        matches = [n for n, name in enumerate(self.names) if name == text]
        if not matches:
            for position, class_id in enumerate(self.ids):
                if str(class_id) == text:
                    return position
            folded = case_folded(text)
            matches = [n for n, name in enumerate(self.names) if case_folded(name) == folded]
        if not matches:
            problem = f"{option}: there is no class '{text}'."
            raise InputError(problem, fix=nearest(text, self.names))
        if len(matches) > 1:
            ids = " or ".join(str(self.ids[n]) for n in matches)
            raise InputError(f"{option}: several classes are named '{text}'.", fix=f"Pass {ids}.")
        return matches[0]

    def select(self, positions: list[int]) -> "Classes":
        """Return the table of the classes at these positions."""
        return Classes([self.ids[n] for n in positions], [self.names[n] for n in positions])
