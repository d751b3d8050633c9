"""What the names of several files say: that one is missing, or that they are not shards at all."""

import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from evalkit.errors import short_list
from evalkit.io.arguments import paths_of
from evalkit.io.source import Source
from evalkit.warning_codes import ReportWarning, make_warning

NUMBER = re.compile(r"([0-9]{1,9})")
SHARD_WORD = re.compile(r"(?<![a-z])(rank|shard|part|chunk|worker|gpu)[\W_]?$", re.IGNORECASE)
MODEL_WORD = re.compile(r"(?<![a-z])(seed|epoch|ckpt|checkpoint|model|run|step)[\W_]?$", re.I)
TOTAL = re.compile(r"[\W_]?of[\W_]?([0-9]{1,6})", re.IGNORECASE)  # as in part-00003-of-00008


class NumberedFiles(NamedTuple):
    """Paths that differ only in one number."""

    before: str
    numbers: list[int]
    after: str

    @classmethod
    def of(cls, files: Sequence[str]) -> "NumberedFiles | None":
        """The series that these paths form, if they form one."""
        paths = [NUMBER.split(os.path.normpath(file)) for file in files]
        if len({len(path) for path in paths}) != 1:
            return None
        varying = [n for n, parts in enumerate(zip(*paths, strict=True)) if len(set(parts)) > 1]
        if len(paths) == 1:  # only a word in its own name can show it to be one of several
            numbers = range(1, len(paths[0]), 2)
            in_name = [n for n in numbers if os.sep not in "".join(paths[0][n:])]
            varying = [n for n in in_name if SHARD_WORD.search(paths[0][n - 1])]
        if len(varying) != 1 or varying[0] % 2 == 0:
            return None
        place = varying[0]
        first = paths[0]
        numbers_used = sorted({int(path[place]) for path in paths})
        return cls("".join(first[:place]), numbers_used, "".join(first[place + 1 :]))

    @property
    def names_models(self) -> bool:
        """Whether the word before the number is one such as seed or epoch."""
        return bool(MODEL_WORD.search(self.before))

    def missing(self) -> list[int]:
        """The numbers that a whole series of shards would also have."""
        first = self.numbers[0]
        last = self.numbers[-1]
        word = SHARD_WORD.search(self.before)
        total = TOTAL.match(self.after)
        if self.names_models or not (word or total or first <= 1):
            return []
        step = math.gcd(*(number - first for number in self.numbers)) or 1
        if step < 10:  # a larger one is the offset of each shard's first row
            step = 1
        if word and word[1].lower() == "rank" and len(self.numbers) > 1:
            first = 0
        elif len(self.numbers) > 1 and step == 1:
            first = min(first, 1)
        if total:
            first = min(first, 1)
            last = max(last, first + int(total[1]) - 1)
        expected: set[int] = set()
        numbering = range(first, last + 1, step)
        if total or len(numbering) <= 4 * len(self.numbers):  # or the numbers do not count shards
            expected.update(numbering)
        if word:
            expected.update(self._on_disk())
        return sorted(expected - set(self.numbers))

    def _on_disk(self) -> list[int]:
        folder, start = os.path.split(self.before)
        pattern = re.compile(re.escape(start) + NUMBER.pattern + re.escape(self.after))
        with suppress(OSError):
            matches = map(pattern.fullmatch, os.listdir(folder or os.curdir))
            return [int(match[1]) for match in matches if match]
        return []


def missing_shard_warnings(sources: Sequence[Source]) -> list[ReportWarning]:
    """A warning if the files' names show a gap."""
    series = NumberedFiles.of(paths_of(sources))
    if series is None or not (missing := series.missing()):
        return []
    message = (
        f"The predictions are numbered shards, {series.before}N{series.after}, and these numbers "
        f"are missing: {short_list(missing)}. Give all of them."
    )
    return [make_warning("missing_shard", message)]


def empty_shard_warnings(source: Source) -> list[ReportWarning]:
    """A file without bytes is left by a crash. Only JSON Lines has no other way to be empty."""
    if source.kind != "text" or source.head:
        return []
    if re.search(r"\.(jsonl|ndjson)(\.gz)?$", source.path):
        return [make_warning("empty_shard", f"{source} is an empty shard.", suspect=False)]
    message = (
        f"{source} is empty, as if its writer had crashed. Write it again. A shard without "
        "predictions holds [], or a header."
    )
    return [make_warning("empty_shard", message)]
