"""Options' values, given as Python objects or as the text of a command line."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from evalkit.errors import InputError, nearest
from evalkit.io.sources import InMemorySource, Source

FILE_ENDING = r"\.(pt|pth|npy|npz|safetensors|csv|tsv|jsonl?|parquet|txt|gz)$"
Options = Mapping[str, Any]  # by keyword; one that is None or absent has its default


def flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def is_given(value: Any) -> bool:
    return not (value is None or value is False or (type(value) in (list, tuple) and not value))


def given(options: Options, *keywords: str) -> dict[str, Any]:
    return {
        keyword: os.fspath(value) if isinstance(value, os.PathLike) else value
        for keyword in keywords
        if is_given(value := options.get(keyword))
    }


def refuse_given(options: Options, keywords: Iterable[str], kind: str) -> None:
    """An option that cannot apply is refused, so that nobody believes that it did."""
    for keyword in given(options, *keywords):
        raise InputError(f"{flag(keyword)} does not apply to {kind}.", fix="Leave it out.")


def check_choice(options: Options, keyword: str, choices: Iterable[object]) -> None:
    if (value := options.get(keyword)) is not None and value not in choices:
        fix = nearest(str(value), map(str, choices))
        raise InputError(f"{flag(keyword)} is '{value}'.", fix=fix)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def source(value: Any, name: str) -> Source:
    if isinstance(value, InMemorySource):
        return value
    return os.fspath(value) if _is_path(value) else InMemorySource(name, value)


def sources(value: Any, name: str, may_be_text: bool = False) -> list[Source]:
    """A list of paths is several inputs. Where it `may_be_text`, class names are none."""
    listed = isinstance(value, list | tuple) and value and all(map(_is_path, value))
    first = value[0] if listed else None
    is_text = isinstance(first, str) and not (
        os.path.exists(first) or re.search(FILE_ENDING, first)
    )
    if not listed or (may_be_text and is_text):
        return [source(value, name)]
    uses = Counter(map(os.path.realpath, value))
    for path in value:
        if uses[os.path.realpath(path)] > 1:
            raise InputError("it is given twice.", file=os.fspath(path), fix="Give each part once.")
    return list(map(os.fspath, value))


def several(value: Any) -> list[Any]:
    """One value or many, as a list."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [] if value is None else [value]
    return list(value)


def parts(value: Any) -> list[Any]:
    """As `several`, with text parted at commas."""
    return [
        part.strip() if isinstance(part, str) else part
        for item in several(value)
        for part in (item.split(",") if isinstance(item, str) else [item])
    ]


def number(value: Any, keyword: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        problem = f"{flag(keyword)}: '{value}' is not a number."
        raise InputError(problem, fix="--help shows its form.") from None


def whole_numbers(value: Any, keyword: str) -> tuple[int, ...]:
    try:
        return tuple(int(str(part)) for part in parts(value))
    except ValueError:
        fix = "Give whole numbers with commas between them, such as 1,10."
        raise InputError(f"{flag(keyword)}: cannot read '{value}'.", fix=fix) from None


def by_class(value: Any, keyword: str) -> tuple[float | None, dict[str, float]]:
    """VALUE, CLASS=VALUE or a mapping, or a list of these: the one for all, and each class's."""
    pairs: list[tuple[str, Any]] = []
    for item in [value] if isinstance(value, Mapping) else several(value):
        if isinstance(item, Mapping):
            pairs += [(str(name), own) for name, own in item.items()]
        elif isinstance(item, str):
            # Commas part values only where each part has its own '=': a name may hold commas.
            many = all("=" in part for part in item.split(","))
            pairs += [part.rpartition("=")[::2] for part in (item.split(",") if many else [item])]
        else:
            pairs.append(("", item))
    numbers: dict[str, float] = {}
    for name, own in pairs:
        # Scripts rely on a later --conf overriding an earlier one.
        if name.strip() in numbers and (name or keyword != "conf"):
            raise InputError(f"{flag(keyword)} is given twice for {name or 'all classes'}.")
        numbers[name.strip()] = number(own, keyword)
    return numbers.pop("", None), numbers


def image_size(value: Any, keyword: str) -> tuple[int, int] | None:
    if value is None:
        return None
    text = "x".join(map(str, several(value)))
    if not (found := re.fullmatch(r"([1-9][0-9]{0,5})(?:[x,]([1-9][0-9]{0,5}))?", text)):
        fix = "Give a width and height, as 640x480."
        raise InputError(f"{flag(keyword)}: cannot read '{text}'.", fix=fix)
    return int(found[1]), int(found[2] or found[1])
