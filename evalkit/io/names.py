"""One rule for when two names are the same, for classes, slices and samples alike."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from evalkit.errors import short_list
from evalkit.warning_codes import ReportWarning, make_warning


def normalized(name: str) -> str:
    """The name in one Unicode form, with uniform spacing."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def case_folded(name: str) -> str:
    """The normalized name in one letter case.

    A single letter keeps its case, since 'a' and 'A' may be two classes.
    """
    name = normalized(name)
    return name if len(name) == 1 else name.casefold()


def class_keys(names: Sequence[str]) -> list[str]:
    """A distinct key for each declared class, which does not depend on the order of the others.

    Names that are declared apart stay apart. Only those that are spelled alike are numbered.
    """
    uses, seen = Counter(map(case_folded, names)), Counter[str]()
    keys = []
    for name in names:
        key = case_folded(name) if uses[case_folded(name)] == 1 else normalized(name)
        seen[key] += 1
        keys.append(key if seen[key] == 1 else f"{key}\n{seen[key]}")
    return keys


def usual_spellings(
    uses: Mapping[str, int], where: str, declared: Iterable[str] = ()
) -> tuple[dict[str, str], list[ReportWarning]]:
    """One spelling for each name: the declared one, or else the one with most `uses`.

    Names that are declared apart stay apart. The warning says what was merged.
    """
    table, spellings = list(declared), defaultdict(list)
    names = sorted(uses, key=lambda name: (-uses[name], name))
    for name, position in zip(names, positions_by_name(table, names, CLASS_SPELLINGS), strict=True):
        spellings[position if position >= 0 else case_folded(_compatible(name))].append(name)
    usual = {
        name: table[key] if isinstance(key, int) else own[0]
        for key, own in spellings.items()
        for name in own
    }
    if not (merged := [own for own in spellings.values() if len(own) > 1]):
        return usual, []
    examples = short_list([" and ".join(map(repr, own)) for own in merged], 3)
    return usual, [
        make_warning(
            "names_merged", f"In {where}, these names were treated as the same: {examples}."
        )
    ]


def sample_keys(ids: Sequence[str]) -> list[str]:
    """Ids without what varies between runs: the folder that they lie in, and a file's ending."""
    if not re.search(r"[^\w\n-]|[^\x00-\x7f]|^0\d", "\n".join(ids), re.MULTILINE):
        return list(ids)
    paths = [normalized(key).replace("\\", "/") for key in ids]
    stems = [_unpadded(re.sub(r"^.*/|\.[A-Za-z]\w{1,4}$", "", path)) for path in paths]
    if len(set(stems)) == len(set(paths)):
        return stems
    folder = os.path.commonprefix(paths).rfind("/") + 1  # noqa: RUF071
    return [path[folder:] for path in paths]


AMBIGUOUS = -2
UNKNOWN = -1


def base_name(name: str) -> str:
    return _composed(name).replace("\\", "/").rpartition("/")[2]


def bare_name(path: str) -> str:
    """The path without its extension."""
    return re.sub(r"\.(nii\.gz|[^./]*)$", "", path, flags=re.IGNORECASE)


def stem(name: str) -> str:
    base = base_name(name)
    return bare_name(base) or base


def _unpadded(name: str) -> str:
    """Ultralytics writes a stem such as 000139 as the number 139."""
    return name.lstrip("0") or "0" if name.isdecimal() else name


def _folded(name: str) -> str:
    return _compatible(normalized(name)).casefold()


def _compatible(name: str) -> str:
    """With full-width letters and ligatures as plain ones."""
    return unicodedata.normalize("NFKC", name)


def _with_folder(name: str) -> str:
    return "/".join(_composed(name).replace("\\", "/").split("/")[-2:])


def _flattened(name: str) -> str:
    """Ultralytics saves the labels of day/1.jpg as day_1.txt."""
    return "_".join([*_composed(name).split("/")[:-1], stem(name)])


def _composed(name: str) -> str:
    """macOS spells accents in file names as two characters."""
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def _same(name: str) -> str:
    return name


# Ways to spell (a declared name, a wanted name), the strictest first.
Spelling = tuple[Callable[[str], str], Callable[[str], str]]
FILE_SPELLINGS: list[Spelling] = [
    (_same, _same),
    (_with_folder, _with_folder),
    (base_name, base_name),
    (stem, _same),
    (lambda name: _composed(name).rpartition(".")[0], _composed),
    (_flattened, _composed),
    (stem, stem),
    (lambda name: _unpadded(stem(name)), _unpadded),
    (lambda name: _unpadded(stem(name)), lambda name: _unpadded(stem(name))),
]
ID_SPELLINGS: list[Spelling] = [*FILE_SPELLINGS[:4], (_same, stem), *FILE_SPELLINGS[4:]]
CLASS_SPELLINGS: list[Spelling] = [
    (_same, _same),
    (normalized, normalized),
    (_folded, _folded),
]


def positions_by_name(
    declared: Sequence[str | None], wanted: Sequence[str | None], spellings: list[Spelling]
) -> list[int]:
    """Where each wanted name is declared, by the strictest spelling that finds it."""
    found = [UNKNOWN] * len(wanted)
    for spell_declared, spell_wanted in spellings:
        if UNKNOWN not in found:
            break
        position: dict[str, int] = {}
        for n, name in enumerate(declared):
            if name is not None:
                key = spell_declared(name)
                position[key] = AMBIGUOUS if key in position else n
        for n, name in enumerate(wanted):
            if found[n] == UNKNOWN and name is not None:
                found[n] = position.get(spell_wanted(name), UNKNOWN)
    return found


def are_generic(names: Iterable[str | None]) -> bool:
    """Whether the names only number things, as LABEL_0 and class 3 do."""
    pattern = re.compile(r"((label|class|category|cat|cls|col|c|y)[\W_]?)?\d+", re.IGNORECASE)
    return all(pattern.fullmatch(name) for name in names if name)
