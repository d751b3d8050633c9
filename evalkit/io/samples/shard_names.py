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
        paths = [NUMBER.split(os.path.normpath(file)) for file in files]
        if len({len(path) for path in paths}) != 1:
            return None
        varying = [n for n, parts in enumerate(zip(*paths, strict=True)) if len(set(parts)) > 1]
        if len(paths) == 1:  # only a word in its own name can show it to be one of several
            numbers = range(1, len(paths[0]), 2)
            own = [n for n in numbers if os.sep not in "".join(paths[0][n:])]
            varying = [n for n in own if SHARD_WORD.search(paths[0][n - 1])]
        if len(varying) != 1 or varying[0] % 2 == 0:
            return None
        place, first = varying[0], paths[0]
        numbers_used = sorted({int(path[place]) for path in paths})
        return cls("".join(first[:place]), numbers_used, "".join(first[place + 1 :]))

    @property
    def names_models(self) -> bool:
        return bool(MODEL_WORD.search(self.before))

    def missing(self) -> list[int]:
        first, last = self.numbers[0], self.numbers[-1]
        word, total = SHARD_WORD.search(self.before), TOTAL.match(self.after)
        if self.names_models or not (word or total or first <= 1):
            return []
        step = math.gcd(*(number - first for number in self.numbers)) or 1
        step = 1 if step < 10 else step  # a larger one is the offset of each shard's first row
        if word and word[1].lower() == "rank" and len(self.numbers) > 1:
            first = 0
        elif len(self.numbers) > 1 and step == 1:
            first = min(first, 1)
        if total:
            first = min(first, 1)
            last = max(last, first + int(total[1]) - 1)
        due = range(first, last + 1, step)
        if not total and len(due) > 4 * len(self.numbers):  # the numbers do not count shards
            due = range(0)
        return sorted({*due, *(self._on_disk() if word else ())} - set(self.numbers))

    def _on_disk(self) -> list[int]:
        folder, start = os.path.split(self.before)
        pattern = re.compile(re.escape(start) + NUMBER.pattern + re.escape(self.after))
        with suppress(OSError):
            found = map(pattern.fullmatch, os.listdir(folder or os.curdir))
            return [int(match[1]) for match in found if match]
        return []


def missing_shard_warnings(sources: Sequence[Source]) -> list[ReportWarning]:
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
