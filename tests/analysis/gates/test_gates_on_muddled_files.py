"""However the files are muddled, a gate that should fail never passes without a doubt.

Each model fails on its first class. The edits leave that class's failures in the data, or lose
them in a way that can be seen: from one side only, or with a whole numbered file.
"""

import json
import os
import tempfile
from contextlib import chdir

from hypothesis import given, settings
from hypothesis import strategies as st

from commands import invoke, write_csv, write_json

CLASSES = ["crack", "dent", "ok"]
SAMPLES, SHARDS = 48, 4
EDITS = ["shuffle", "rename", "duplicate", "drop"]
edits = st.lists(
    st.tuples(st.sampled_from(EDITS), st.sampled_from(["rows", "classes", "files"])), max_size=3
)
randoms = st.randoms(use_true_random=True)


def class_of(sample):
    return CLASSES[sample % 3]


def is_missed(sample):
    """All in the second shard, so that losing it would lift the gate."""
    return class_of(sample) == "crack" and sample % SHARDS == 1


def respelled(name, rng):
    return rng.choice([name.upper(), name.title(), f" {name} ", f"{name}s"])


def edit_list(items, edit, rng):
    if edit == "shuffle":
        rng.shuffle(items)
    elif edit == "duplicate" and items:
        items += rng.choices(items, k=rng.randint(1, len(items)))
    elif edit == "drop" and len(items) > 1:
        del items[rng.randrange(len(items))]


def muddled(chosen, rng):
    """Shards of [sample, its id, its predicted class], and the order of the classes."""
    shards = [
        (
            n,
            [
                [s, f"s{s}", "ok" if is_missed(s) else class_of(s)]
                for s in range(n, SAMPLES, SHARDS)
            ],
        )
        for n in range(SHARDS)
    ]
    classes = CLASSES.copy()
    for edit, part in chosen:
        rows = rng.choice(shards)[1]
        if edit != "rename":
            edit_list({"rows": rows, "classes": classes, "files": shards}[part], edit, rng)
        elif part == "rows":
            for row in rows:
                row[1] = rng.choice([f"{row[1]}.jpg", f"val/{row[1]}.jpg", f"x{row[1]}"])
        elif part == "classes":
            classes = [respelled(name, rng) if rng.random() < 0.5 else name for name in classes]
        else:
            shards = [(n + 1, own) for n, own in shards]
    return shards, classes


def is_named(name, spelling):
    return spelling.strip().lower().startswith(name)


def classify_command(shards, classes):
    def write(path, rows, names):
        cells = [[key, *(0.9 if is_named(c, n) else 0.05 for n in names)] for _, key, c in rows]
        return write_csv(path, ["id", *(f"prob_{name}" for name in names)], cells)

    truth = [(f"s{s}", class_of(s)) for s in range(SAMPLES)]
    files = [write(f"part{n}.csv", rows, classes) for n, rows in shards]
    labels = write_csv("labels.csv", ["id", "label"], truth)
    baseline = write("perfect.csv", [(0, *row) for row in truth], CLASSES)
    return ["classify", *files, "--labels", labels], baseline


def detect_command(shards, classes):
    def dataset(rows, names, **score):
        numbers = {c: n for c in CLASSES for n, name in enumerate(names, 1) if is_named(c, name)}
        box = {"bbox": [5, 5, 20, 20], **score}
        return {
            "images": [
                {"id": s + 1, "file_name": key} for s, key in {r[0]: r[1] for r in rows}.items()
            ],
            "categories": [{"id": n, "name": name} for n, name in enumerate(names, 1)],
            "annotations": [
                {"image_id": s + 1, "category_id": numbers.get(c, 9), **box} for s, _, c in rows
            ],
        }

    perfect = [(s, f"s{s}", class_of(s)) for s in range(SAMPLES)]
    files = [write_json(f"part{n}.json", dataset(rows, classes, score=0.9)) for n, rows in shards]
    truth = write_json("truth.json", dataset(perfect, CLASSES))
    return ["detect", truth, *files], write_json("perfect.json", dataset(perfect, CLASSES, score=1))


def outcome(command_of, chosen, rng, gate):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.mkdir(".git")
        command, baseline = command_of(*muddled(chosen, rng))
        compared = ["--baseline", baseline] if "baseline" in gate else []
        result = invoke(*command, *compared, "--gate", gate, "--format", "json")
    if result.exit_code:
        return {1: "failed", 2: "refused"}[result.exit_code]
    return "doubted" if json.loads(result.stdout)["verdict"]["suspected_mistakes"] else "passed"


tasks = st.sampled_from([classify_command, detect_command])
gates = st.sampled_from(["recall[crack] >= 0.9", "recall[*] >= 90%", "recall[*] >= baseline - 0.1"])


@settings(max_examples=120)
@given(tasks, edits, randoms, gates)
def test_a_failing_gate_never_passes_without_a_doubt(command_of, chosen, rng, gate):
    assert outcome(command_of, chosen, rng, gate) != "passed"


@settings(max_examples=20)
@given(tasks, randoms, gates)
def test_order_alone_changes_no_verdict(command_of, rng, gate):
    shuffles = [("shuffle", part) for part in ("rows", "classes", "files")]
    assert outcome(command_of, shuffles, rng, gate) == "failed"
    assert outcome(command_of, shuffles, rng, "recall[*] >= 0.7") == "passed"
