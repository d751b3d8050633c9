"""Each oddity of a COCO file gives the clean result, a warning, or a refusal that explains."""

import copy
import json
from pathlib import Path

import pytest

from commands import SAMPLES, as_written, refusal, report, spawn, warnings
from evalkit.tasks.detection.formats import coco
from scenes import coco_numbers, oracle, save

pytestmark = pytest.mark.usefixtures("folder", "core")
FILES = SAMPLES / "coco.json", SAMPLES / "dets.json"


@pytest.fixture
def sample():
    return [json.loads(path.read_text()) for path in FILES]


@pytest.fixture(scope="module")
def clean():
    return report("detect", *FILES)["metrics"]


def each(records, change):
    for record in records:
        change(record)


def edit(records, key, change):
    each(records, lambda record: record.update({key: change(record.get(key))}))


def renumber_images(truth, results, change):
    edit(truth["images"], "id", change)
    edit(truth["annotations"] + results, "image_id", change)


HARMLESS = {
    "no info": lambda t, r: t.pop("info"),
    "no annotation ids": lambda t, r: each(t["annotations"], lambda a: a.pop("id")),
    "no area, so the mask's": lambda t, r: each(t["annotations"], lambda a: a.pop("area")),
    "null area": lambda t, r: edit(t["annotations"], "area", lambda _: None),
    "iscrowd only on crowds": lambda t, r: each(
        t["annotations"], lambda a: a["iscrowd"] or a.pop("iscrowd")
    ),
    "boolean iscrowd": lambda t, r: edit(t["annotations"], "iscrowd", bool),
    "junk segmentation": lambda t, r: edit(t["annotations"] + r, "segmentation", lambda _: "x"),
    "NaN in an unused field": lambda t, r: edit(
        t["annotations"] + r, "extra", lambda _: float("nan")
    ),
    "junk image size": lambda t, r: edit(t["images"], "width", lambda _: ""),
    "ids as text": lambda t, r: edit(t["images"] + t["categories"], "id", str),
    "ids as floats": lambda t, r: edit(r, "category_id", float),
    "numbers as text": lambda t, r: edit(r, "bbox", lambda box: list(map(str, box))),
    "huge ids": lambda t, r: renumber_images(t, r, lambda n: n * 10**15),
    "ids beyond 64 bits": lambda t, r: renumber_images(t, r, lambda n: n + 10**30),
    "tables out of order": lambda t, r: (t["images"].reverse(), t["categories"].reverse()),
    "an image listed twice": lambda t, r: t["images"].append(t["images"][0]),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_harmless_oddities_give_the_clean_result(name, sample, clean):
    HARMLESS[name](*sample)
    document = report("detect", *save(*sample))
    assert (document["metrics"], document["warnings"]) == (clean, [])


NOTED = {
    "annotation_id_zero": lambda t, r: edit(t["annotations"], "id", lambda n: n - 1),
    "repeated_annotation_ids": lambda t, r: edit(t["annotations"], "id", lambda n: 1),
    "joined_by_name": lambda t, r: edit(r, "image_id", lambda n: f"street_{n:02d}"),
    "unlisted_images": lambda t, r: t["annotations"].append(
        t["annotations"][0] | {"image_id": 99, "id": 999}
    ),
}


@pytest.mark.parametrize("code", NOTED)
def test_noted_oddities_give_the_clean_result_and_a_warning(code, sample, clean):
    NOTED[code](*sample)
    document = as_written("detect", *save(*sample))
    assert (document["metrics"], list(warnings(document))) == (clean, [code])


def test_results_with_their_own_tables_are_joined_by_name(sample, clean):
    truth, results = sample
    own = copy.deepcopy(truth) | {"annotations": results}
    renumber_images(own, [], lambda n: 41 - n)
    edit(own["images"], "file_name", lambda name: f"C:\\val\\{name}")
    edit(own["categories"], "id", lambda n: 6 - n)
    edit(results, "category_id", lambda n: 6 - n)
    truth["categories"].append({"id": 0, "name": "car"})  # Roboflow's unannotated parent
    assert report("detect", *save(truth, own))["metrics"] == pytest.approx(clean)


def test_masks_alone_are_scored_by_their_boxes(sample):
    each(sample[1], lambda detection: detection.pop("bbox"))
    due, metrics = coco_numbers(oracle(*sample)), report("detect", *save(*sample))["metrics"]
    assert {name: metrics[name] for name in due} == pytest.approx(due, abs=1e-12)


def test_one_detection_without_a_box_does_not_resize_the_others(sample, clean):
    sample[1].append({key: v for key, v in sample[1][0].items() if key != "bbox"} | {"score": 0})
    assert report("detect", *save(*sample))["metrics"] == clean


def test_ids_that_are_also_stems_are_doubted_only_if_nothing_matches(sample):
    truth, results = sample
    edit(truth["images"], "file_name", lambda name: f"{41 - int(name[7:9])}.jpg")
    assert not report("detect", *save(truth, results))["warnings"]
    edit(results, "image_id", lambda n: 41 - n)
    assert "ambiguous_image_ids" in warnings(as_written("detect", *save(truth, results)))


def test_an_inflated_area_is_scored_as_written(sample):
    edit(sample[0]["annotations"], "area", lambda _: 320 * 240)
    document = report("detect", *save(*sample))
    assert document["metrics"]["map_small"] is None
    assert "area_exceeds_box" in warnings(document)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encodings(encoding, sample, clean):
    for name, document in zip("ab", sample, strict=True):
        Path(name).write_text(json.dumps(document, indent=1), encoding, newline="\r\n")
    assert report("detect", "a", "b")["metrics"] == clean


@pytest.mark.parametrize("decoy", ["", '}, {"image_id": 1', [{"image_id": 1}, {"image_id": 2}]])
def test_small_pieces_and_false_boundaries(decoy, sample, clean, monkeypatch):
    monkeypatch.setattr(coco, "PIECE_BYTES", 200)
    edit(sample[0]["annotations"] + sample[1], "note", lambda _: decoy)
    assert report("detect", *save(*sample))["metrics"] == clean


def test_results_from_a_pipe(clean):
    result = spawn("detect", FILES[0], "/dev/stdin", "--format", "json", input=FILES[1].read_text())
    assert json.loads(result.stdout)["metrics"] == clean


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"score": float("nan")}, "score holds nan"),
        ({"score": None}, "score holds None"),
        ({"bbox": [1, 2, float("inf"), 4]}, "bbox holds inf"),
        ({"bbox": [1, 2, 3, 4, 5]}, "bbox is [1, 2, 3, 4, 5]"),
        ({"bbox": [1, 2, 1e200, 1e200]}, "too large for any image"),
        ({"bbox": None, "segmentation": None}, "neither a bbox nor a segmentation"),
        ({"category_id": 1.5}, "category_id is 1.5"),
        ({"image_id": 90417}, "--skip-unknown-images"),
    ],
)
def test_a_bad_detection_is_refused_by_file_and_record(change, said, sample):
    sample[1][17] |= change
    message = refusal("detect", *save(*sample))
    assert "results.json, detection [17]" in message
    assert said in message
    assert "fix:" in message


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda t: t["annotations"][3].update(bbox=[5, 5, 9, -9]), "annotation [3]"),
        (lambda t: t["annotations"][3].update(area=-1), "negative"),
        (lambda t: t.pop("images"), "'images' is missing"),
        (lambda t: t.pop("annotations"), "no list of annotations"),
        (lambda t: t["categories"][1].update(id=1), "declared twice"),
        (lambda t: t["images"][2].pop("id"), "images [2]"),
    ],
)
def test_bad_truth_is_refused(change, said, sample):
    change(sample[0])
    assert said in refusal("detect", *save(*sample))


def test_unknown_images_can_be_skipped(sample, clean):
    sample[1].append(sample[1][0] | {"image_id": 99})
    assert report("detect", *save(*sample), "--skip-unknown-images", "--strict")["metrics"] == clean


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "empty"),
        (b'[{"image_id": 1, "sco', "line 1"),
        (b"\x89PNG\xff", "an image"),
        (b"[" * 10**5, "too deeply"),
        (b"7", "begins '7'"),
    ],
    ids=["empty", "cut short", "binary", "deep", "number"],
)
def test_files_that_are_not_results(content, said):
    Path("bad.json").write_bytes(content)
    assert said in refusal("detect", FILES[0], "bad.json")


def test_swapped_and_missing_files():
    assert "swapped" in refusal("detect", *reversed(FILES))
    assert "Did you mean 'dets.json'" in refusal("detect", FILES[0], SAMPLES / "det.json")
    assert "cannot be read" in refusal("detect", FILES[0], "/dev/null/x")


def with_file_names(truth, results):
    """As Ultralytics writes them: ids that mean nothing to the truth, and a name beside each."""
    edit(truth["images"], "file_name", lambda name: f'caf\u00e9 "{name}')
    name_of = {image["id"]: image["file_name"] for image in truth["images"]}
    return [{"file_name": name_of[r["image_id"]]} | r | {"image_id": 7} for r in results]


def test_file_names_do_not_cost_a_scanned_file_a_parse(core, sample, clean, monkeypatch):
    truth, results = sample
    files = save(truth, with_file_names(truth, results))
    if core == "native":
        monkeypatch.delattr(coco.CocoFormat, "_dataset")
    assert report("detect", *files)["metrics"] == clean


def test_file_names_in_nested_objects_are_not_those_of_the_images(sample, clean):
    truth, results = sample
    source = {"source": {"file_name": truth["images"][0]["file_name"]}}
    assert report("detect", *save(truth, [source | r for r in results]))["metrics"] == clean
    named = [r | source for r in with_file_names(truth, results)]
    assert report("detect", *save(truth, named))["metrics"] == clean
