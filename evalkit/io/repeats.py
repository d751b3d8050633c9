"""Samples that come twice, as they do when DistributedSampler pads its shards."""

from collections.abc import Hashable, Sequence

from evalkit.errors import InputError, counted
from evalkit.warning_codes import ReportWarning, make_warning


def first_occurrences(
    ids: Sequence[Hashable],
    noun: str,
    shards: int,
    truth: Sequence[Hashable] | None = None,
    shard: Sequence[int] | None = None,
    source: str = "ids",
) -> tuple[list[int], list[ReportWarning]]:
    """The rows to keep, and a warning if any is left out.

    One id with two values of `truth` is refused. With `shard`, the shard of each row, an id may
    recur within the first shard that has it.
    """
    first_row: dict[Hashable, int] = {}
    kept = []
    for row, key in enumerate(ids):
        first = first_row.setdefault(key, row)
        if truth is not None and truth[row] != truth[first]:
            problem = f"the id {key!r} comes twice, with different truth."
            fix = "Ids must be unique in the whole data set, not only within a batch or shard."
            raise InputError(problem, file=source, fix=fix)
        if row == first or (shard is not None and shard[row] == shard[first]):
            kept.append(row)
    repeats = len(ids) - len(kept)
    return kept, [repeat_warning(repeats, noun, shards)] if repeats else []


def repeat_warning(count: int, noun: str, shards: int) -> ReportWarning:
    """A sampler pads with fewer repeats than there are shards."""
    message = f"{counted(count, noun)} came more than once, and only the first counts."
    if count >= shards:
        message += (
            " That is more than a sampler's padding. Check that the shards come from one run, "
            "and that none is given twice."
        )
    return make_warning("repeated_samples", message, suspect=count >= shards)
