"""The error for bad input, and the wording helpers that messages share."""

from collections.abc import Iterable, Sequence
from typing import Any

FILL_IN = "Fill it in. Dropping such rows would flatter the model."
TRUTH_FIRST = "The truth comes first: are the arguments swapped?"


class InputError(ValueError):
    """A file or an option that evalkit refuses: where, what was found, and what to do."""

    def __init__(self, problem: str, *, file: str = "", record: str = "", fix: str = "") -> None:
        self.problem, self.file, self.record, self.fix = problem, file, record, fix
        place = ", ".join(part for part in (file, record) if part)
        self.located = f"{place}: {problem}" if place else problem
        super().__init__(f"{self.located}\n{fix}".strip())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self),), vars(self)


class NoExamplesError(InputError):
    """A file holds nothing. Among several shards, that is no error."""

    @classmethod
    def of(cls, file: str) -> "NoExamplesError":
        return cls("it holds no examples.", file=file, fix="Check the step that wrote it.")


def short_repr(value: object, width: int = 60) -> str:
    """A value from a user's file, short enough for a message."""
    text = repr(value)
    return text if len(text) <= width else text[: width - 3] + "..."


def short_list(values: Sequence[object], most: int = 5) -> str:
    """'a, b, c and 7 more'."""
    text = ", ".join(str(value) for value in values[:most])
    return f"{text} and {len(values) - most:,} more" if len(values) > most else text


def counted(count: int, noun: str) -> str:
    """'1 box', '1,200 boxes'."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}{'es' if noun.endswith(('s', 'x')) else 's'}"


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from an unknown name to the likeliest known one."""
    import difflib

    names, typed = list(known), name.casefold()
    by_case = {candidate.casefold(): candidate for candidate in names}
    completions = sorted(
        (key for key in by_case if len(typed) > 1 and key.startswith(typed)), key=len
    )
    if close := completions or difflib.get_close_matches(typed, by_case, n=1):
        return f"Did you mean '{by_case[close[0]]}'?"
    return f"Choose from: {short_list(names, 12)}."


def rounded(fraction: float, places: int = 3) -> str:
    """A rounded value. One that is below 1 is never shown as 1."""
    step = 10**-places
    return f"{min(fraction, 1 - step) if fraction < 1 - 1e-12 else fraction:.{places}f}"


def size_error(
    found: Sequence[int], due: Sequence[int], truth: str, file: str, record: str = ""
) -> InputError:
    """For a prediction and its ground truth, by the shapes of their arrays."""
    ours, theirs = (" x ".join(map(str, reversed(shape))) for shape in (found, due))
    fix = "Pass --resize to scale predictions to the truth's size."
    problem = f"its size is {ours}, and that of {truth} is {theirs}."
    return InputError(problem, file=file, record=record, fix=fix)


def has_names_error(path: str) -> InputError:
    problem = "its classes have names already, so --pred-names does not apply."
    return InputError(problem, file=path, fix="Leave it out, or pass --class-map.")
