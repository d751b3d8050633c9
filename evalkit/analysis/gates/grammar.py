"""The gate language.

gate   = target ("not worse" ["by" number] | operator limit) ["on" column "=" value]
target = metric ["[" class "]"] [".lower" | ".upper" | ".min" | ".max"]
limit  = number | "baseline" [("+" | "-" | "*") number]
"""

import re
from fractions import Fraction

from msgspec import Struct

from evalkit.errors import InputError, short_repr
from evalkit.report.statistics import Level

EVERY_CLASS = "*"  # it also stands for every slice of a column
NOT_WORSE = "not worse"
ENDS = ("lower", "upper")  # of a confidence interval
EXTREMES = ("min", "max")  # over several runs
EXAMPLES = "Gates look like 'map >= 0.35', 'f1[*] >= baseline - 0.01' or 'recall[crack] not worse'."
METRIC_NAME = r"[A-Za-z_]\w*"
NUMBER = r"[-+]?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?(?![0-9])%?"
LONGEST_QUOTE = 80  # characters of a gate that an error repeats


class Gate(Struct, frozen=True, kw_only=True):
    """One parsed gate.

    Its limit is `factor * baseline + offset`. The numbers are fractions, so they are exactly what
    was written. `factor` is None if the limit does not depend on the baseline.
    """

    text: str
    level: Level
    metric: str
    selector: str | None  # the class in brackets
    bound: str | None  # one of ENDS or EXTREMES
    operator: str  # empty for the target of --rank-by
    factor: Fraction | None = None
    offset: Fraction = Fraction(0)
    margin: Fraction | None = None  # the drop that "not worse by" accepts
    slice: tuple[str, str] | None = None  # column and value
    source: str | None = None  # the configuration file that it came from
    kind: str = "gate"  # or the flag of the option whose target it is

    @property
    def needs_baseline(self) -> bool:
        """Whether the gate compares the model with an earlier one."""
        return self.factor is not None or self.operator == NOT_WORSE

    @property
    def needs_resampling(self) -> bool:
        """Whether the gate needs a confidence interval or a paired test."""
        return self.bound in ENDS or self.operator == NOT_WORSE

    @property
    def is_on_every_class(self) -> bool:
        """Whether the gate has `[*]`."""
        return self.selector == EVERY_CLASS

    @property
    def is_on_every_slice(self) -> bool:
        """Whether the gate ends in `on COLUMN=*`."""
        return self.slice is not None and self.slice[1] == EVERY_CLASS

    @property
    def place(self) -> str:
        """How an error names this gate."""
        return f"{self.kind} {short_repr(self.text, LONGEST_QUOTE)}"

    def error(self, problem: str, fix: str) -> InputError:
        """An error about this gate, for the caller to raise."""
        return InputError(problem, file=self.place, fix=fix)


def parse(text: str, level: Level = "fail") -> Gate:
    """The gate that the text describes. Raises InputError at the first part that does not fit."""
    scanner = _Scanner(text.strip())
    metric = scanner.expect(METRIC_NAME, "a metric's name")
    selector = _read_selector(scanner)
    bound = _read_bound(scanner)
    operator = _read_operator(scanner, can_be_test=bound is None)
    factor = None
    offset = Fraction(0)
    margin = None
    if operator == NOT_WORSE:
        margin = _read_margin(scanner)
    else:
        factor, offset = _read_limit(scanner)
    column_and_value = _read_slice(scanner)
    scanner.expect(r"\Z", "the end")
    return Gate(
        text=scanner.text,
        level=level,
        metric=metric,
        selector=selector,
        bound=bound,
        operator=operator,
        factor=factor,
        offset=offset,
        margin=margin,
        slice=column_and_value,
    )


def parse_target(text: str, flag: str = "--rank-by") -> Gate:
    """The one number of a report that this option names, as a gate without an operator."""
    match = re.fullmatch(rf"({METRIC_NAME})\s*(?:\[(.+)\])?", text.strip())
    if not match or match[2] == EVERY_CLASS:
        fix = "Give one metric, such as macro_f1 or 'recall[crack]'."
        raise InputError(f"{flag} is {short_repr(text)}.", fix=fix)
    metric, selector = match.groups()
    if selector is not None:
        selector = _unquoted(selector)
    return Gate(
        text=text,
        level="fail",
        metric=metric,
        selector=selector,
        bound=None,
        operator="",
        kind=flag,
    )


class _Scanner:
    """Reads a gate from left to right, and skips the spaces after each token."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.rest = text

    def take(self, pattern: str) -> str | None:
        """Consume and return the next token if it matches the pattern."""
        match = re.match(pattern, self.rest, re.DOTALL)
        if not match:
            return None
        self.rest = self.rest[match.end() :].lstrip()
        return match[0]

    def expect(self, pattern: str, what: str) -> str:
        """Consume and return the next token, which must match. `what` names it in the error."""
        token = self.take(pattern)
        if token is not None:
            return token
        actual = short_repr(self.rest) if self.rest else "the end"
        fix = EXAMPLES
        if " " not in self.text:
            # Without quotes, a shell takes `>= 0.9` for a redirection and passes only the name.
            fix = f"Put the whole gate in quotes. {EXAMPLES}"
        raise InputError(
            f"expected {what}, and found {actual}.",
            file=f"gate {short_repr(self.text, LONGEST_QUOTE)}",
            fix=fix,
        )

    def number(self) -> Fraction:
        """Read a number, which may be a percentage."""
        token = self.expect(NUMBER, "a number")
        if token.endswith("%"):
            return Fraction(token.removesuffix("%")) / 100
        return Fraction(token)

    def difference(self, hint: str) -> Fraction:
        """Read a difference. A percent sign is refused, since it could mean points or a share."""
        self.expect(r"(?!\S*\s*%)", f"a plain number ({hint})")
        return self.number()


def _read_selector(scanner: _Scanner) -> str | None:
    # Names of classes and slices may hold brackets, so read up to the last closing bracket that
    # is followed by a bound or an operator.
    bracketed = scanner.take(r"\[.+\](?=\s*(\.|[<>]|==|not\s))") or scanner.take(r"\[.+\]")
    if bracketed is None:
        return None
    return _unquoted(bracketed[1:-1])


def _read_bound(scanner: _Scanner) -> str | None:
    if not scanner.take(r"\."):
        return None
    return scanner.expect(r"(lower|upper|min|max)\b", "'lower', 'upper', 'min' or 'max'")


def _read_operator(scanner: _Scanner, can_be_test: bool) -> str:
    expected = ">=, <=, >, <, =="
    if can_be_test:
        if scanner.take(r"not\s+worse\b"):
            return NOT_WORSE
        expected += " or 'not worse'"
    return scanner.expect("[<>]=?|==", expected)


def _read_margin(scanner: _Scanner) -> Fraction | None:
    if not scanner.take(r"by\b"):
        return None
    scanner.expect("(?!-)", "the drop to accept, without a minus sign")
    return scanner.difference("for two points, write by 0.02")


def _read_limit(scanner: _Scanner) -> tuple[Fraction | None, Fraction]:
    """The limit's factor and offset."""
    if not scanner.take(r"baseline\b"):
        return None, scanner.number()
    sign = scanner.take(r"[-+*]")
    if sign is None:
        return Fraction(1), Fraction(0)
    if sign == "*":
        return scanner.number(), Fraction(0)
    size = scanner.difference("for a share, write baseline * 0.95")
    offset = size if sign == "+" else -size
    return Fraction(1), offset


def _read_slice(scanner: _Scanner) -> tuple[str, str] | None:
    if not scanner.take(r"on\s"):
        return None
    column, _, value = scanner.expect(r"[^=]+=.+", "a slice, as camera=night").partition("=")
    return _unquoted(column), _unquoted(value)


def _unquoted(name: str) -> str:
    name = name.strip()
    is_quoted = len(name) > 1 and name[0] == name[-1] and name[0] in "'\""
    return name[1:-1] if is_quoted else name
