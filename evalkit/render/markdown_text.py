"""Text in a form that Markdown shows as it is, and that a person can also read unrendered.

It must not become markup, maths, an emoji, a link, a mention or a reference to an issue.
"""

import re

from evalkit.render.tables.metrics import printable

# A word with any of these could mean something to GitHub or GitLab. An underscore within a word,
# as in map_50, means nothing, and neither do the brackets of recall[cat] or the signs of <= and >=.
ACTIVE = re.compile(
    r"""[*~$#!^%]\S | \S[*~$] | ^[*~$#]$
    | (?<![^\W_])_ | _(?![^\W_])
    | (?<!\w)\[ | \]:
    | (?<!\w)@ | @[^\d.] | @.*\.[^\W\d] | &\S | :\S | www\.
    """,
    re.VERBOSE | re.IGNORECASE,
)
# These are not safe even in a code span: they end it or a table's cell, start a tag or a link if
# the span is not understood, or give a command to the CI system whose log shows the document.
UNSAFE = re.compile(r"[`\\|]|<[^=]|\][(\[]|##|::")
SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#!@:]")
# At the start of a line, this would begin a list, a quotation or a rule.
BLOCK_START = re.compile(r"^(\d*)([-+=>.)])(?= |$|[-=]|(?<=>))")
FOOTNOTE_STAR = re.compile(r"[\w.,]*\*")
SENTENCE_PUNCTUATION = re.compile(r"(\(?)(.*?)([.,;:)]*)", re.DOTALL)


def inline(text: str) -> str:
    """Text for use within a line. A word that could mean something is set as code."""
    return " ".join(_word(word) for word in printable(text).split(" "))


def paragraph(text: str) -> str:
    """Text for the start of a line or of a list's item."""
    return BLOCK_START.sub(r"\1\\\2", inline(text.strip()))


def code(text: str) -> str:
    """Text that the user typed, such as a gate, as one code span."""
    text = printable(text)
    return inline(text) if UNSAFE.search(text) else f"`{text}`"


def _word(word: str) -> str:
    if UNSAFE.search(word):
        return SPECIAL.sub(lambda match: f"&#{ord(match[0])};", word)
    if not ACTIVE.search(word):
        return word
    if FOOTNOTE_STAR.fullmatch(word) and not ACTIVE.search(word[:-1]):
        return f"{word[:-1]}\\*"
    parts = SENTENCE_PUNCTUATION.fullmatch(word)
    assert parts
    opening, core, closing = parts.groups()
    if not core or ACTIVE.search(closing):
        return f"`{word}`"
    return f"{opening}`{core}`{closing}"
