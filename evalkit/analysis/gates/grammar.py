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

EVERY_CLASS = "*"
NOT_WORSE = "not worse"
ENDS, EXTREMES = ("lower", "upper"), ("min", "max")  # of an interval; over several runs
EXAMPLES = "Gates look like 'map >= 0.35', 'f1[*] >= baseline - 0.01' or 'recall[crack] not worse'."
NUMBER = r"[-+]?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?(?![0-9])%?"


class Gate(Struct, frozen=True, kw_only=True):
    """The limit is `factor * baseline + offset`, exactly as written; no factor, no baseline."""

    text: str
    level: Level
    metric: str
    selector: str | None
    bound: str | None
    operator: str
    factor: Fraction | None = None
    offset: Fraction = Fraction(0)
    margin: Fraction | None = None  # the drop that "not worse by" accepts
    slice: tuple[str, str] | None = None  # column and value
    source: str | None = None  # the configuration file that it came from

    @property
    def needs_baseline(self) -> bool:
        return self.factor is not None or self.operator == NOT_WORSE

    @property
    def needs_resampling(self) -> bool:
        return self.bound in ENDS or self.operator == NOT_WORSE

    @property
    def is_on_every_class(self) -> bool:
        return self.selector == EVERY_CLASS

    @property
    def is_on_every_slice(self) -> bool:
        return self.slice is not None and self.slice[1] == EVERY_CLASS

    def error(self, problem: str, fix: str) -> InputError:
        return InputError(problem, file=self.place, fix=fix)

    @property
    def place(self) -> str:
        return f"{'gate' if self.operator else '--rank-by'} {short_repr(self.text, 80)}"


class _Scanner:
    def __init__(self, text: str) -> None:
        self.text, self.rest = text, text

    def take(self, pattern: str) -> str | None:
        found = re.match(pattern, self.rest, re.DOTALL)
        if not found:
            return None
        self.rest = self.rest[found.end() :].lstrip()
        return found[0]

    def expect(self, pattern: str, what: str) -> str:
        if (token := self.take(pattern)) is not None:
            return token
        found = short_repr(self.rest) if self.rest else "the end"
        # Without quotes, a shell takes `>= 0.9` for a redirection and passes only the name.
        fix = EXAMPLES if " " in self.text else f"Put the whole gate in quotes. {EXAMPLES}"
        raise InputError(
            f"expected {what}, and found {found}.",
            file=f"gate {short_repr(self.text, 80)}",
            fix=fix,
        )

    def number(self) -> Fraction:
        token = self.expect(NUMBER, "a number")
        return Fraction(token.rstrip("%")) / (100 if token.endswith("%") else 1)

    def difference(self, hint: str) -> Fraction:
        """A number without a percent sign, which could mean points or a share of the baseline."""
        self.expect(r"(?!\S*\s*%)", f"a plain number ({hint})")
        return self.number()


def _unquoted(name: str) -> str:
    name = name.strip()
    return name[1:-1] if len(name) > 1 and name[0] == name[-1] and name[0] in "'\"" else name


def parse(text: str, level: Level = "fail") -> Gate:
    scanner = _Scanner(text.strip())
    metric = scanner.expect(r"[A-Za-z_]\w*", "a metric's name")
    # Up to the last bracket that a comparison follows: class and slice names may hold some.
    selector = scanner.take(r"\[.+\](?=\s*(\.|[<>]|==|not\s))") or scanner.take(r"\[.+\]")
    selector = selector and _unquoted(selector[1:-1])
    bound = (
        scanner.expect(r"(lower|upper|min|max)\b", "'lower', 'upper', 'min' or 'max'")
        if scanner.take(r"\.")
        else None
    )
    factor = None
    offset = Fraction(0)
    margin = None
    if not bound and scanner.take(r"not\s+worse\b"):
        operator = NOT_WORSE
        if scanner.take(r"by\b"):
            scanner.expect("(?!-)", "the drop to accept, without a minus sign")
            margin = scanner.difference("for two points, write by 0.02")
    else:
        operator = scanner.expect(
            "[<>]=?|==", ">=, <=, >, <, ==" + ("" if bound else " or 'not worse'")
        )
        if scanner.take(r"baseline\b"):
            factor, sign = Fraction(1), scanner.take(r"[-+*]")
            if sign == "*":
                factor = scanner.number()
            elif sign:
                size = scanner.difference("for a share, write baseline * 0.95")
                offset = size if sign == "+" else -size
        else:
            offset = scanner.number()
    part = None
    if scanner.take(r"on\s"):
        column, _, value = scanner.expect(r"[^=]+=.+", "a slice, as camera=night").partition("=")
        part = _unquoted(column), _unquoted(value)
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
        slice=part,
    )


def parse_target(text: str) -> Gate:
    """One number of a report, as --rank-by names it: a gate without an operator."""
    found = re.fullmatch(r"([A-Za-z_]\w*)\s*(?:\[(.+)\])?", text.strip())
    if not found or found[2] == EVERY_CLASS:
        fix = "Give one metric, such as macro_f1 or 'recall[crack]'."
        raise InputError(f"--rank-by is {short_repr(text)}.", fix=fix)
    selector = found[2] and _unquoted(found[2])
    return Gate(
        text=text, level="fail", metric=found[1], selector=selector, bound=None, operator=""
    )
