"""Samples that come twice, as they do when DistributedSampler pads its shards."""

from collections.abc import Callable, Hashable, Sequence

from evalkit.errors import InputError, counted
from evalkit.warning_codes import ReportWarning, make_warning


def first_occurrences(
    ids: Sequence[Hashable],
    noun: str,
    shards: int,
    truth: Sequence[Hashable] | None = None,
    shard: Sequence[int] | None = None,
    source: str = "ids",
    decisions: Callable[[], Sequence[Hashable]] | None = None,
) -> tuple[list[int], list[ReportWarning]]:
    """The rows to keep, and a warning if any is left out.

    One id with two values of `truth` is refused. With `shard`, the shard of each row, an id may
    recur within the first shard that has it. `decisions` gives what the model made of each row.
    """
    first_row: dict[Hashable, int] = {}
    kept = []
    repeats = []
    for row, key in enumerate(ids):
        first = first_row.setdefault(key, row)
        if truth is not None and truth[row] != truth[first]:
            problem = f"the id {key!r} comes twice, with different truth."
            fix = "Ids must be unique in the whole data set, not only within a batch or shard."
            raise InputError(problem, file=source, fix=fix)
        if row == first or (shard is not None and shard[row] == shard[first]):
            kept.append(row)
        else:
            repeats.append((first, row))
    if not repeats:
        return kept, []
    # A sampler pads with fewer repeats than there are shards, or with up to a batch for each.
    if decisions is None:
        are_other_runs = len(repeats) >= max(shards, len(kept))
    else:
        decided = decisions()
        are_other_runs = sum(decided[first] != decided[row] for first, row in repeats) >= shards
    return kept, [repeat_warning(len(repeats), noun, are_other_runs)]


def repeat_warning(count: int, noun: str, are_other_runs: bool = False) -> ReportWarning:
    """It asks if the repeats seem to be another model's, or another epoch's."""
    message = f"{counted(count, noun)} came more than once, and only the first counts."
    if are_other_runs:
        message += (
            " That is not a sampler's padding. For several models or runs, pass --models or "
            "--runs. An accumulator needs reset() between epochs."
        )
    return make_warning("repeated_samples", message, suspect=are_other_runs)
