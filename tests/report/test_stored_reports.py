"""Reports that the first release wrote still open, and still serve as baselines."""

import json

import pytest

from commands import ROOT, refusal, report, restricted, write_json

STORED = ROOT / "tests" / "fixtures" / "release_1"
COMMANDS = json.loads((STORED / "commands.json").read_text())
each_kind = pytest.mark.parametrize("kind", COMMANDS)


@pytest.fixture(autouse=True)
def _beside_the_inputs(monkeypatch):
    monkeypatch.chdir(STORED)


def path_of(kind):
    return STORED / "reports" / f"{kind}.json"


def evaluate(kind, *options):
    return report(*COMMANDS[kind].split(), "--device", "cpu", *options)


def assert_no_change(document, kind):
    comparisons = [document["comparison"], *(part["comparison"] for part in document["slices"])]
    differences = [d for comparison in comparisons for d in comparison["differences"]]
    if kind == "speed":
        differences = [d for d in differences if d["metric"] in ("params", "macs")]
    assert differences
    for entry in differences:
        assert entry["new"] == pytest.approx(entry["baseline"], abs=1e-12), entry


@each_kind
def test_it_opens_whole(kind):
    stored, opened = json.loads(path_of(kind).read_text()), report("report", path_of(kind))
    assert restricted(opened, stored) == stored


@each_kind
def test_it_is_a_baseline_for_a_run(kind, core):
    assert_no_change(evaluate(kind, "--baseline", path_of(kind)), kind)


@each_kind
def test_it_compares_with_a_new_saved_report_both_ways(kind, tmp_path):
    new = write_json(tmp_path / "new.json", evaluate(kind))
    assert_no_change(report("report", new, "--baseline", path_of(kind)), kind)
    assert_no_change(report("report", path_of(kind), "--baseline", new), kind)


def test_it_is_no_baseline_for_other_masks(tmp_path):
    truth = json.loads((STORED / "masks_truth.json").read_text())
    truth["annotations"][0]["segmentation"] = truth["annotations"][2]["segmentation"]
    files = write_json(tmp_path / "truth.json", truth), "masks_results.json"
    assert "truth" in refusal("segment", *files, "--baseline", path_of("masks"))


def test_a_new_fingerprint_hashes_the_pixels_and_not_their_spelling(tmp_path, core):
    truth = json.loads((STORED / "masks_truth.json").read_text())

    def hashed(counts):
        truth["annotations"][0]["segmentation"] = {"size": [20, 30], "counts": counts}
        files = write_json(tmp_path / "truth.json", truth), "masks_results.json"
        return report("segment", *files)["fingerprint"]

    plain, padded = hashed([45, 5, 15, 2, 533]), hashed([45, 2, 0, 3, 15, 2, 533, 0])
    moved = hashed([45, 5, 16, 2, 532])  # within the same bounds, and of the same area
    assert (plain["version"], plain["truth"]) == (2, padded["truth"])
    assert plain["truth"] != moved["truth"]


@each_kind
def test_its_metrics_get_the_roles_that_a_new_report_declares(kind):
    opened = report("report", path_of(kind))
    old = {metric["name"]: metric["role"] for metric in opened["definitions"]}
    new = {metric["name"]: metric["role"] for metric in evaluate(kind)["definitions"]}
    assert any(old.values())
    assert old == {name: new[name] for name in old}
