"""One rule for when two names are the same, for classes, slices and samples alike."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence


def normalized(name: str) -> str:
    """Unicode form and spacing never matter."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def case_folded(name: str) -> str:
    """Nor does letter case, except in a single letter: 'a' and 'A' may be two classes."""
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


def sample_keys(ids: Sequence[str]) -> list[str]:
    """Ids without what varies between runs: the folder that they lie in, and a file's ending."""
    if not re.search(r"[^\w\n-]|[^\x00-\x7f]|^0\d", "\n".join(ids), re.MULTILINE):
        return list(ids)
    paths = [normalized(key).replace("\\", "/") for key in ids]
    stems = [re.sub(r"^.*/|\.[A-Za-z]\w{1,4}$", "", path) for path in paths]
    stems = [stem.lstrip("0") or "0" if stem.isdecimal() else stem for stem in stems]
    if len(set(stems)) == len(set(paths)):
        return stems
    folder = os.path.commonprefix(paths).rfind("/") + 1  # noqa: RUF071
    return [path[folder:] for path in paths]
