"""Saved reports: as baselines, gated again, and checked when they are opened."""

import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from commands import (
    ROOT,
    SAMPLES,
    as_written,
    invoke,
    refusal,
    report,
    restricted,
    warnings,
    write_json,
)
from evalkit.render.json import schema

pytestmark = pytest.mark.usefixtures("folder")
TRUTH, RESULTS = (json.loads((SAMPLES / name).read_text()) for name in ("coco.json", "dets.json"))
DETECT = "detect", SAMPLES / "coco.json", SAMPLES / "dets.json"
FIXTURE = ROOT / "tests" / "fixtures" / "report_v1.json"
QUICK = "--resamples", "100"


def models(supports, old_misses, new_misses):
    """Each model misses the given examples of class 0, and is otherwise right."""
    labels = np.repeat(np.arange(len(supports)), supports)
    np.save("l.npy", labels)
    for name, misses in (("old.npy", old_misses), ("new.npy", new_misses)):
        np.save(name, np.where(np.isin(np.arange(len(labels)), misses), 1, labels))
    return "classify", "new.npy", "l.npy", "--baseline", "old.npy", *QUICK


def test_a_saved_baseline_gives_differences_in_exact_decimals():
    command = models([50, 50], range(7), range(9))[:3]
    invoke("classify", "old.npy", "l.npy", "-o", "old.json")
    command += ("--baseline", "old.json")
    assert (
        report(*command, "--gate", "accuracy >= baseline - 0.02")["comparison"]["paired"] is False
    )
    assert invoke(*command, "--gate", "recall[*] >= baseline * 0.99").exit_code == 1
    assert "needs the earlier model's predictions" in refusal(
        *command, "--gate", "accuracy not worse"
    )
    assert "beta 1.0 there and 2.0 here" in refusal(*command, "--beta", "2")
    assert "report of classify" in refusal(*DETECT, "--baseline", "old.json")
    np.save("l.npy", np.load("l.npy")[::-1])
    assert "different ground truth" in refusal(*command)


def test_the_fingerprint_is_of_the_content():
    invoke(*DETECT, "-o", "old.json")
    shuffled = TRUTH | {"annotations": TRUTH["annotations"][::-1], "info": "new"}
    assert report("detect", write_json("t.json", shuffled), DETECT[2], "--baseline", "old.json")[
        "comparison"
    ]
    moved = [TRUTH["annotations"][0] | {"bbox": [1, 1, 50, 50]}, *TRUTH["annotations"][1:]]
    assert "different ground truth" in refusal(
        "detect",
        write_json("t.json", TRUTH | {"annotations": moved}),
        DETECT[2],
        "--baseline",
        "old.json",
    )
    assert "different settings" in refusal(
        "segment",
        *DETECT[1:],
        "--baseline",
        write_json("m.json", report("segment", *DETECT[1:], "--conf", "0.5")),
    )
    maps = SAMPLES / "maps" / "truth", SAMPLES / "maps" / "predicted"
    assert "different ground truth" in refusal(
        "segment", *maps, "--baseline", write_json("m.json", as_written("segment", *maps[::-1]))
    )


def test_a_speed_baseline_from_other_hardware_serves_only_for_size():
    command = "speed", SAMPLES / "model.py", "--warmup", "0", "--iterations", "2"
    old = report(*command)
    old["settings"]["device_name"] = "abacus"
    command += ("--baseline", write_json("old.json", old))
    assert "abacus" in warnings(report(*command, "--gate", "macs <= baseline"))["other_hardware"]
    assert "abacus" in refusal(*command, "--gate", "latency_p95_ms <= baseline * 1000")
    assert "different settings" in refusal(*command, "--batch-size", "2")


def test_a_saved_report_is_shown_and_gated_again():
    command = *models([60, 40], [], range(20)), "--intervals", "--gate", "recall[*] not worse"
    first = invoke(*command, "-o", "r.json")
    again = invoke("report", "r.json")
    assert (again.exit_code, again.stdout) == (1, first.stdout)
    assert (
        invoke(
            "report", "r.json", "--gate", "accuracy.lower >= 0.7", "--gate", "recall[1] not worse"
        ).exit_code
        == 0
    )
    assert "--intervals" in refusal("report", "r.json", "--gate", "cohen_kappa.lower > 0")
    assert (
        invoke("report", "r.json", "--baseline", "r.json", "--gate", "mcc >= baseline").exit_code
        == 0
    )


def test_a_version_1_report_opens_whole():
    """The fixture is what users have stored. Never write it again."""
    stored = json.loads(FIXTURE.read_text())
    reopened = report("report", FIXTURE, status=1)
    assert restricted(reopened, stored) == stored
    assert report(*DETECT, "--baseline", FIXTURE, "--gate", "map >= baseline")["gates"][0]["passed"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda r: r.update(schema_version=2), "Upgrade"),
        (lambda r: r.pop("schema_version"), "not an evalkit report"),
        (lambda r: r["metrics"].pop("map"), "damaged"),
        (lambda r: r["metrics"].update(map=float("nan")), "damaged"),
        (lambda r: r["classes"][1].update(ap="high"), "damaged"),
        (lambda r: r["confusion"]["cells"].append([99, 0, 1]), "damaged"),
    ],
)
def test_damaged_reports(change, said):
    document = json.loads(FIXTURE.read_text())
    change(document)
    assert said in refusal("report", write_json("r.json", document))


def in_any_order(schema):
    """msgspec's releases list alternatives in different orders."""
    if isinstance(schema, list):
        return sorted(map(in_any_order, schema), key=repr)
    return (
        {k: in_any_order(v) for k, v in sorted(schema.items())}
        if isinstance(schema, dict)
        else schema
    )


def test_the_published_schema_is_current_and_reports_meet_it():
    published = json.loads(Path(ROOT, "docs", "report.schema.json").read_text())
    assert in_any_order(published) == in_any_order(json.loads(schema()))
    jsonschema.validate(
        report(*models([9, 9], [], [1]), "--intervals", "--gate", "mcc > 0"), published
    )
    jsonschema.validate(json.loads(FIXTURE.read_text()), published)
