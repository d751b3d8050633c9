"""The error for bad input, and the wording helpers that messages share."""

from collections.abc import Iterable, Sequence
from typing import Any

FILL_IN = "Fill it in. Dropping such rows would flatter the model."
TRUTH_FIRST = "The truth comes first: are the arguments swapped?"
MOST_CHOICES = 12  # that a message lists


class InputError(ValueError):
    """A file or an option that evalkit refuses: where, what was found, and what to do."""

    def __init__(self, problem: str, *, file: str = "", record: str = "", fix: str = "") -> None:
        self.problem = problem
        self.file = file
        self.record = record
        self.fix = fix
        place = ", ".join(part for part in (file, record) if part)
        self.located = f"{place}: {problem}" if place else problem
        super().__init__(f"{self.located}\n{fix}".strip())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self),), vars(self)


class NoExamplesError(InputError):
    """A file holds nothing. Among several shards, that is no error."""

    @classmethod
    def of(cls, file: str) -> "NoExamplesError":
        """Make the error for this file."""
        return cls("it holds no examples.", file=file, fix="Check the step that wrote it.")


def short_repr(value: object, width: int = 60) -> str:
    """Show a value from a user's file, cut short enough for a message."""
    text = repr(value)
    return text if len(text) <= width else text[: width - 3] + "..."


def short_list(values: Sequence[object], most: int = 5) -> str:
    """List the first values and count the rest, as in 'a, b, c and 7 more'."""
    shown = [str(value) for value in values[:most]]
    has_commas = any(", " in value for value in shown)  # as ImageNet's "tench, Tinca tinca" has
    text = ("; " if has_commas else ", ").join(shown)
    if len(values) > most:
        text += f" and {len(values) - most:,} more"
    return text


def counted(count: int, noun: str) -> str:
    """Put a number before its noun, as in '1 box' and '1,200 boxes'."""
    if count == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith(("s", "x")) else "s"
    return f"{count:,} {noun}{ending}"


def class_phrase(name: str) -> str:
    """A class as a sentence names it. A bare number would be taken for a value."""
    return f"class {name}" if name.lstrip("-").isdigit() else name


def nearest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the likeliest known name, or else lists the known names."""
    import difflib

    names = list(known)
    typed = name.casefold()
    by_folded_name = {candidate.casefold(): candidate for candidate in names}
    matches = []
    if len(typed) > 1:
        completions = [folded for folded in by_folded_name if folded.startswith(typed)]
        matches = sorted(completions, key=len)
    if not matches:
        matches = difflib.get_close_matches(typed, by_folded_name, n=1)
    if matches:
        return f"Did you mean '{by_folded_name[matches[0]]}'?"
    return f"Choose from: {short_list(names, MOST_CHOICES)}."


def rounded(fraction: float, places: int = 3) -> str:
    """Round a fraction for a message. One that is below 1 is never shown as 1."""
    is_below_one = fraction < 1 - 1e-12  # by more than a rounding error
    if is_below_one:
        fraction = min(fraction, 1 - 10**-places)
    return f"{fraction:.{places}f}"


def size_error(
    pred_shape: Sequence[int], truth_shape: Sequence[int], truth: str, file: str, record: str = ""
) -> InputError:
    """Make the error for a prediction whose shape differs from that of the file `truth`."""
    problem = f"its size is {_size(pred_shape)}, and that of {truth} is {_size(truth_shape)}."
    fix = "Pass --resize to scale predictions to the truth's size."
    return InputError(problem, file=file, record=record, fix=fix)


def _size(shape: Sequence[int]) -> str:
    """Write an array's shape as the size of an image, with the width first."""
    return " x ".join(map(str, reversed(shape)))


def has_names_error(path: str) -> InputError:
    """Make the error for --pred-names with a file that names its classes itself."""
    problem = "its classes have names already, so --pred-names does not apply."
    return InputError(problem, file=path, fix="Leave it out, or pass --class-map.")
