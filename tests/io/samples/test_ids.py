"""Ids in Arrow, against plain Python."""

import random

from evalkit.io.names import sample_keys
from evalkit.io.samples.ids import SampleIds

FOLDERS = ["", "", "val/", "é x/", "a\\"]
STEMS = ["1", "007", "010", "000", "a", "a-1", "a.b", "B", "é", "x y", ""]
ENDINGS = [".jpg", ".jpg", ".jpg", ".png", "", ".7z"]


def random_ids(rng):
    folders, stems, endings = (
        rng.sample(parts, rng.choice(counts))
        for parts, counts in ((FOLDERS, [1, 1, 2]), (STEMS, [1, 2, 3]), (ENDINGS, [1, 1, 2]))
    )
    count = rng.randint(1, 5)
    return ["".join(map(rng.choice, (folders, stems, endings))) for _ in range(count)]


def test_keys_order_repeats_and_positions():
    rng = random.Random(0)
    for _ in range(1500):
        written = random_ids(rng)
        ids = SampleIds.of(written)
        keys = sample_keys(written)
        assert list(ids.keys()) == keys
        assert ids.keys().order.tolist() == sorted(range(len(keys)), key=keys.__getitem__)
        assert ids.sorted_lines() == "\n".join(sorted(written))
        has_repeats = len(set(written)) < len(written)
        assert ids.has_repeats() == has_repeats
        shuffled = rng.sample(written, len(written))
        positions = ids.positions_in(SampleIds.of(shuffled))
        assert positions is None if has_repeats else [shuffled[n] for n in positions] == written
        assert ids.positions_in(SampleIds.of([*shuffled[1:], "other"])) is None
