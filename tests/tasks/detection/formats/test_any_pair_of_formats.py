"""The same scenes in every format give the same metrics, and a wrong convention is explained."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as codec

from commands import SAMPLES, as_written, refusal, report, warnings, write_json
from scenes import one_image, per_image, random_scenes

pytestmark = pytest.mark.usefixtures("folder")
TRUTH, RESULTS = (json.loads((SAMPLES / name).read_text()) for name in ("coco.json", "dets.json"))
NAMES = [category["name"] for category in TRUTH["categories"]]
SIZE = np.array([320, 240, 320, 240])
# Most formats have no crowds, and no area but the box's.
OBJECTS = [
    a | {"area": a["bbox"][2] * a["bbox"][3]} for a in TRUTH["annotations"] if not a["iscrowd"]
]


def by_image(records):
    return {f"street_{n:02d}": [r for r in records if r["image_id"] == n] for n in range(1, 41)}


def corners(record):
    x, y, w, h = record["bbox"]
    return [x, y, x + w, y + h]


def centred(record):
    x, y, w, h = record["bbox"]
    return [x + w / 2, y + h / 2, w, h]


def name(record):
    return NAMES[record["category_id"] - 1]


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def text_folder(folder, records, words):
    for stem, rows in by_image(records).items():
        write(f"{folder}/{stem}.txt", "".join(" ".join(map(str, words(r))) + "\r\n" for r in rows))
    return folder


def yolo_words(record):
    return [
        record["category_id"] - 1,
        *(centred(record) / SIZE),
        *([record["score"]] if "score" in record else []),
    ]


def yolo_truth(words=yolo_words):
    text_folder("set/valid/labels", OBJECTS, words)
    Path("set/valid/images").mkdir()
    for stem in by_image([]):
        Image.new("1", (320, 240)).save(f"set/valid/images/{stem}.png")
    return write("set/data.yaml", f"val: ../valid/images\nnames: {NAMES}\n")


def voc_truth():
    def element(r):
        box = "".join(
            f"<{t}>{v}</{t}>"
            for t, v in zip(("xmin", "ymin", "xmax", "ymax"), corners(r), strict=True)
        )
        return f"<object><name>{name(r)}</name><bndbox>{box}</bndbox></object>"

    for stem, rows in by_image(OBJECTS).items():
        size = "<size><width>320</width><height>240</height></size>"
        write(f"voc/{stem}.xml", f"<annotation>{size}{''.join(map(element, rows))}</annotation>")
    return "voc"


def saved(held):
    torch.save(held, path := f"{len(list(Path().glob('*.pt')))}.pt")
    return path


def torchvision(records, ids=True):
    def entry(stem, rows):
        fields = {
            "boxes": torch.tensor([corners(r) for r in rows], dtype=torch.float64).reshape(-1, 4),
            "labels": torch.tensor([r["category_id"] for r in rows]),
        }
        scores = (
            {"scores": torch.tensor([r["score"] for r in rows], dtype=torch.float64)}
            if records is RESULTS
            else {}
        )
        return fields | scores | ({"image_id": stem} if ids else {})

    return [entry(*item) for item in by_image(records).items()]


def by_stem(first):
    return [
        r | {"image_id": f"street_{r['image_id']:02d}", "category_id": r["category_id"] - 1 + first}
        for r in RESULTS
    ]


def json_lines_gzip():
    Path("r.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, by_stem(1))).encode()))
    return "r.gz"


TRUTHS = {
    "coco": lambda: [write_json("t.json", TRUTH | {"annotations": OBJECTS})],
    "yolo": lambda: [yolo_truth()],
    "yolo folder": lambda: [yolo_truth().replace("data.yaml", "valid/labels")],
    "voc": lambda: [voc_truth(), "--names", ",".join(NAMES)],
    "text": lambda: [
        text_folder("t", OBJECTS, lambda r: [name(r), *corners(r)]),
        "--names",
        ",".join(NAMES),
    ],
    "torchvision": lambda: [
        saved(torchvision(OBJECTS)),
        "--names",
        write_json("n.json", dict(enumerate(NAMES, 1))),
    ],
}
PREDICTIONS = {
    "ultralytics": lambda: write_json("r.json", by_stem(1)),
    "json lines, gzip": json_lines_gzip,
    "yolo": lambda: text_folder("p", RESULTS, yolo_words),
    "text": lambda: text_folder("p", RESULTS, lambda r: [name(r), r["score"], *corners(r)]),
    "torchvision": lambda: saved(torchvision(RESULTS, ids=False)),
    "detectron2": lambda: saved(
        [
            {"image_id": s, "instances": [r | {"category_id": r["category_id"] - 1} for r in rows]}
            for s, rows in by_image(RESULTS).items()
        ]
    ),
}


@pytest.fixture
def clean():
    return pytest.approx(
        report("detect", *TRUTHS["coco"](), SAMPLES / "dets.json")["metrics"], abs=1e-9
    )


@pytest.mark.parametrize("predictions", PREDICTIONS)
@pytest.mark.parametrize("truth", TRUTHS)
def test_any_truth_with_any_predictions(truth, predictions, clean):
    path, *flags = TRUTHS[truth]()
    if truth in ("torchvision", "text") and predictions == "yolo":  # fractions need image sizes
        assert "image's size" in refusal("detect", path, PREDICTIONS[predictions](), *flags)
        return
    document = report("detect", path, PREDICTIONS[predictions](), *flags, "--strict")
    assert document["metrics"] == clean
    assert [row["name"] for row in document["classes"]] == NAMES


def test_older_ultralytics_counts_from_zero(clean):
    document = report("detect", yolo_truth(), write_json("r.json", by_stem(0)))
    assert document["metrics"] == clean
    assert "starting at 0" in warnings(document)["classes_counted_from"]
    without_first = write_json("r.json", [r for r in by_stem(0) if r["category_id"]])
    assert (
        "--classes-from 0"
        in warnings(as_written("detect", "set/data.yaml", without_first))["class_numbering"]
    )


def test_yolo_classes_pass_over_roboflows_parent_category(clean):
    categories = [
        {"id": 0, "name": "street"},
        *(c | {"supercategory": "street"} for c in TRUTH["categories"]),
    ]
    truth = write_json("t.json", TRUTH | {"annotations": OBJECTS, "categories": categories})
    assert report("detect", truth, PREDICTIONS["yolo"]())["metrics"] == clean


def test_pose_labels_are_scored_by_their_boxes(clean):
    truth = yolo_truth(lambda r: [*yolo_words(r), 0.1, 0.1, 0.2, 0.2])
    write(truth, Path(truth).read_text() + "kpt_shape: [2, 2]")
    assert report("detect", truth, PREDICTIONS["yolo"]())["metrics"] == clean


def test_two_lists_keep_their_common_order(clean):
    lists = saved(torchvision(OBJECTS)[::-1]), saved(torchvision(RESULTS, ids=False)[::-1])
    assert report("detect", *lists)["metrics"] == clean


def test_yolo_without_images_has_no_figures_by_size(clean):
    metrics = report("detect", text_folder("t", OBJECTS, yolo_words), PREDICTIONS["yolo"]())[
        "metrics"
    ]
    assert (metrics["map"], metrics["map_large"]) == (pytest.approx(clean.expected["map"]), None)


def test_masks_from_yolo_polygons_and_soft_tensors():
    due = report("segment", *TRUTHS["coco"](), SAMPLES / "dets.json")["metrics"]["map_50"]
    entries = torchvision(RESULTS)
    for entry, rows in zip(entries, by_image(RESULTS).values(), strict=True):
        pixels = np.array([codec.decode(r["segmentation"]) for r in rows]).reshape(-1, 240, 320)
        entry["masks"] = torch.tensor(pixels * 0.6 + 0.2, dtype=torch.float16)[:, None]
    truth = yolo_truth(lambda r: [r["category_id"] - 1, *(r["segmentation"][0] / np.tile(SIZE, 4))])
    assert report("segment", truth, saved(entries))["metrics"]["map_50"] == pytest.approx(due)


def letterboxed(record):
    return np.add(np.multiply(record["bbox"], 2), [0, 80, 0, 0])


MISTAKES = {
    "--box-format xyxy": lambda r: {"bbox": corners(r)},
    "--box-format cxcywh": lambda r: {"bbox": centred(r)},
    "--normalized": lambda r: {"bbox": r["bbox"] / SIZE},
    "--box-format cxcywh --normalized": lambda r: {"bbox": centred(r) / SIZE},
    "--resized 640x640": lambda r: {"bbox": r["bbox"] / SIZE * 640},
    "--letterbox 640x640": lambda r: {"bbox": letterboxed(r)},
    "--classes-from 0": lambda r: {"category_id": r["category_id"] - 1},
    "--box-format xyxy --classes-from 0": lambda r: {
        "bbox": corners(r),
        "category_id": r["category_id"] - 1,
    },
}


@pytest.mark.parametrize("flags", MISTAKES)
def test_a_wrong_convention_is_scored_as_written_and_its_flag_is_named(flags, clean):
    results = [r | MISTAKES[flags](r) for r in RESULTS]
    command = (
        "detect",
        "t.json",
        write_json("r.json", [r | {"bbox": list(r["bbox"])} for r in results]),
    )
    document = as_written(*command)
    assert document["metrics"]["map"] < 0.1
    assert f"mAP {clean.expected['map']:.3f} rather than {document['metrics']['map']:.3f}" in str(
        document["warnings"]
    )
    assert f"pass {flags}." in refusal(*command, "--strict")
    assert report(*command, *flags.split(), "--strict")["metrics"] == clean


@pytest.mark.parametrize("seed", range(5))
def test_a_merely_bad_model_is_not_blamed_on_its_file(seed):
    rng = np.random.default_rng(seed)
    results = [
        r
        | {
            "bbox": np.abs(r["bbox"] + rng.normal(0, 15, 4)).tolist(),
            "category_id": int(rng.integers(1, 5)),
        }
        for r in RESULTS
    ]
    document = report("detect", SAMPLES / "coco.json", write_json("r.json", results), "--strict")
    assert document["metrics"]["map"] < 0.1


def test_refusals_name_the_file_and_line():
    truth = yolo_truth()
    assert "p/street_01.txt, line 1" in (
        said := refusal("detect", truth, text_folder("p", OBJECTS, yolo_words))
    )
    assert "save_conf=True" in said
    assert "swapped" in refusal("detect", PREDICTIONS["yolo"](), "set/valid/labels")
    assert "--split val" in refusal("detect", truth, "p", "--split", "test")
    assert "Add 'image_id'" in refusal("detect", truth, saved(torchvision(RESULTS, ids=False)[1:]))
    assert "evalkit detect" in refusal("segment", truth, "p")


def test_files_that_expand_are_refused():
    write("voc/a.xml", '<!DOCTYPE a [<!ENTITY x "xx">]><annotation>&x;</annotation>')
    assert "DOCTYPE" in refusal("detect", "voc", SAMPLES / "dets.json")
    Path("r.gz").write_bytes(gzip.compress(b" " * (80 << 20), 6))
    assert "expands to over" in refusal("detect", SAMPLES / "coco.json", "r.gz")
    assert "expanded tensor" in refusal("classify", saved(torch.zeros(1).expand(1 << 40)), "0.pt")
    many = TRUTH | {"categories": [{"id": n} for n in range(50_001)]}
    assert "limit is 50,000" in refusal("detect", write_json("t.json", many), SAMPLES / "dets.json")


def test_yolo_lines_with_the_score_second_are_suspected(folder):
    truth = write_json("truth.json", one_image([(1, [10, 10, 20, 20])], [])[0])
    for name, line in (("last", "0 0.2 0.2 0.3 0.3 0.9"), ("second", "0 0.9 0.2 0.2 0.3 0.3")):
        (folder / name).mkdir()
        (folder / name / "a.txt").write_text(f"{line.replace('0.2 0.2', '0.3 0.4')}\n" * 5)
        assert ("score_position" in warnings(as_written("detect", truth, name))) == (
            name == "second"
        )


@pytest.mark.parametrize("seed", range(6))
def test_tensors_and_plain_lists_of_boxes_are_read_alike(seed, folder):
    for name, entries in zip(("preds", "truth"), per_image(*random_scenes(seed)), strict=True):
        for entry in entries:
            entry["boxes"][:, 2:] += entry["boxes"][:, :2]
        torch.save(entries, f"{name}.pt")
        torch.save(
            [
                {key: value.tolist() if key != "image_id" else value for key, value in e.items()}
                for e in entries
            ],
            f"{name}_lists.pt",
        )
    quick, slow = (
        report("detect", "truth.pt", "preds.pt"),
        report("detect", "truth_lists.pt", "preds_lists.pt"),
    )
    assert all(quick[key] == slow[key] for key in ("metrics", "classes", "fingerprint"))
