"""One rule for when two names are the same, for classes, slices and samples alike."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from evalkit.errors import short_list
from evalkit.warning_codes import ReportWarning, make_warning

FILE_ENDING = re.compile(r"\.[A-Za-z]\w{1,4}$")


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
    uses = Counter(map(case_folded, names))
    seen = Counter[str]()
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
    declared_names = list(declared)
    names = sorted(uses, key=lambda name: (-uses[name], name))
    positions = positions_by_name(declared_names, names, CLASS_SPELLINGS)
    spellings = defaultdict(list)  # by the position of a declared name, or else by a folded one
    usual = {}
    for name, position in zip(names, positions, strict=True):
        if position >= 0:
            spellings[str(position), True].append(name)
            usual[name] = declared_names[position]
        else:
            alike = spellings[case_folded(_compatible(name)), False]
            alike.append(name)
            usual[name] = alike[0]
    merged = [alike for alike in spellings.values() if len(alike) > 1]
    if not merged:
        return usual, []
    examples = short_list([" and ".join(map(repr, alike)) for alike in merged], 3)
    message = f"In {where}, these names were treated as the same: {examples}."
    return usual, [make_warning("names_merged", message)]


def sample_keys(ids: Sequence[str]) -> list[str]:
    """Ids without what varies between runs: the folder that they lie in, and a file's ending."""
    if not re.search(r"[^\w\n-]|[^\x00-\x7f]|^0\d", "\n".join(ids), re.MULTILINE):
        return list(ids)
    paths = [normalized(key).replace("\\", "/") for key in ids]
    stems = [_unpadded(FILE_ENDING.sub("", path.rpartition("/")[2])) for path in paths]
    if len(set(stems)) == len(set(paths)):
        return stems
    return within_common_folder(paths)


def within_common_folder(paths: Sequence[str]) -> list[str]:
    """Each path from the deepest folder that holds them all. Folders are separated by "/"."""
    first = min(paths, default="")
    last = max(paths, default="")  # what these two share, all that sort between them share
    start = first.rfind("/") + 1
    while not last.startswith(first[:start]):
        start = first.rfind("/", 0, start - 1) + 1
    return [path[start:] for path in paths]


UNKNOWN = -1  # in place of a position: nothing has that name
AMBIGUOUS = -2  # several have it


def base_name(name: str) -> str:
    """The last part of a path, whichever system wrote it."""
    return _composed(name).replace("\\", "/").rpartition("/")[2]


def bare_name(path: str) -> str:
    """The path without its extension."""
    name, dot, extension = path.rpartition(".")
    if not dot or "/" in extension:
        return path
    if extension.lower() == "gz" and name.lower().endswith(".nii"):
        return name[: -len(".nii")]
    return name


def stem(name: str) -> str:
    """A file's name without its folders and its extension."""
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
    positions = [UNKNOWN] * len(wanted)
    for spell_declared, spell_wanted in spellings:
        if UNKNOWN not in positions:
            break
        position_of: dict[str, int] = {}
        for n, name in enumerate(declared):
            if name is not None:
                key = spell_declared(name)
                position_of[key] = AMBIGUOUS if key in position_of else n
        for n, name in enumerate(wanted):
            if positions[n] == UNKNOWN and name is not None:
                positions[n] = position_of.get(spell_wanted(name), UNKNOWN)
    return positions


def are_generic(names: Iterable[str | None]) -> bool:
    """Whether the names only number things, as LABEL_0 and class 3 do."""
    pattern = re.compile(r"((label|class|category|cat|cls|col|c|y)[\W_]?)?\d+", re.IGNORECASE)
    return all(pattern.fullmatch(name) for name in names if name)
