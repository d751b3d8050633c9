"""Finding the files that belong to one image, though their names begin or end differently."""

import re

from evalkit.io.names import FILE_SPELLINGS, bare_name, positions_by_name

NUMBERED_WORD = re.compile(r"\D*\d+")  # such as 0012 or case12


def without_affixes(paths: list[str]) -> list[str]:
    """The files' names, without folders, extensions and the words that all begin or end with.

    A word that ends in a number is always kept, because it may be what identifies the image.
    """
    names = [re.split(r"[_\-.]", bare_name(path).rpartition("/")[2]) for path in paths]
    for end in (-1, 0):
        while _share_a_word(names, end):
            for words in names:
                del words[end]
    return ["_".join(words) for words in names]


def _share_a_word(names: list[list[str]], end: int) -> bool:
    """Whether all names have the same word at this end, and can do without it."""
    if not names or NUMBERED_WORD.fullmatch(names[0][end]):
        return False
    return all(len(words) > 1 and words[end] == names[0][end] for words in names)


def partners(paths: list[str], others: list[str]) -> list[int]:
    """The position of each name among `others`, ignoring common affixes.

    It is negative unless there is exactly one match.
    """
    return positions_by_name(without_affixes(others), without_affixes(paths), FILE_SPELLINGS[:1])
