"""Layouts that only --fields describes. Each must give pycocotools' result for the scene."""

import json
import math
import shlex

import pytest

import evalkit
from bolts import (
    DETECTIONS,
    HEIGHT,
    IMAGES,
    NAMES,
    OBJECTS,
    TRUTH,
    WIDTH,
    corners,
    expected_map,
    mean_ap,
    on,
    voc,
)
from commands import refusal, report, write_csv, write_json, write_text

pytestmark = pytest.mark.usefixtures("folder")


def coco():
    return write_json("truth.json", TRUTH)


def line_files(folder, rows, words, separator=",", head=""):
    for image in IMAGES:
        lines = [separator.join(map(str, words(row))) + "\r\n" for row in on(image, rows)]
        write_text(f"{folder}/{image}.txt", head + "".join(lines))
    return folder


def json_files(record, wrap=lambda records, image: records):
    for image in IMAGES:
        records = list(map(record, on(image, DETECTIONS)))
        write_text(f"out/{image}.json", json.dumps(wrap(records, image)))
    return "out"


def darkflow(row):
    left, top, right, bottom = corners(row)
    box = {"topleft": {"x": left, "y": top}, "bottomright": {"x": right, "y": bottom}}
    return {"label": NAMES[row[1]], "confidence": row[6]} | box


DARKFLOW = "xmin=topleft.x,ymin=topleft.y,xmax=bottomright.x,ymax=bottomright.y"


def advised(*args):
    """The option that the refusal ends in."""
    return shlex.split(refusal(*args).rpartition("correct it: ")[2])


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t", " ", "|"])
@pytest.mark.parametrize("head", ["", "\ufeff\n", "Run 3\nleft top width height\n"])
def test_lines_with_any_separator(separator, head, core):
    truth = line_files("gt", OBJECTS, lambda r: [*r[2:6], 1, r[1], 0, 0], separator, head)
    preds = line_files("out", DETECTIONS, lambda r: [*r[2:7], r[1], -1, -1], separator, head)
    fields = "--truth-fields", "x,y,w,h,_,class,_,_", "--fields", "x,y,w,h,score,class,_,_"
    assert mean_ap(truth, preds, *fields) == expected_map()


def test_decimal_commas_quotes_and_empty_cells():
    def words(row):
        return [f'"{NAMES[row[1]]}"', str(row[6]).replace(".", ","), *corners(row), ""]

    preds = line_files("out", DETECTIONS, words, ";")
    fields = "Class, Score, xmin, ymin, xmax, ymax, _"
    assert mean_ap(coco(), preds, "--fields", fields) == expected_map()


def test_any_order_in_fractions_with_a_name_of_two_words():
    def words(row):
        left, top, right, bottom = corners(row)
        return [top / HEIGHT, left / WIDTH, NAMES[row[1]], bottom / HEIGHT, right / WIDTH, row[6]]

    preds = line_files("out", DETECTIONS, words, " ")
    fields = ["ymin", "xmin", "class", "ymax", "xmax", "score"]
    result = evalkit.detect(coco(), preds, fields=fields, normalized=True)
    assert result.metrics["map"] == expected_map()


def test_sequences_that_each_count_their_frames():
    """The first two images are one sequence, and the others a second."""
    for folder, rows in (("gt", [*OBJECTS, ("d", 0, 150, 60, 9, 9)]), ("runs", DETECTIONS)):
        for number, sequence in enumerate(["day", "night"]):
            lines = [
                ",".join(map(str, [IMAGES.index(r[0]) % 2 + 1, -1, *r[1:]]))
                for r in rows
                if IMAGES.index(r[0]) // 2 == number
            ]
            write_text(f"{folder}/{sequence}.txt", "\n".join(lines))
    line = "image,_,class,x,y,w,h"
    result = report("detect", "gt", "runs", "--truth-fields", line, "--fields", f"{line},score")
    extra = {"id": 99, "image_id": 4, "category_id": 1, "bbox": [150, 60, 9, 9]}
    truth = write_json("truth.json", TRUTH | {"annotations": [*TRUTH["annotations"], extra]})
    preds = json_files(darkflow)
    assert result["metrics"]["map"] == pytest.approx(mean_ap(truth, preds, "--fields", DARKFLOW))
    assert "one sequence at a time" in refusal(
        "detect", truth, "gt", "--fields", "image,score,class,x,y,w,h"
    )


def test_lines_without_a_class():
    lines = [",".join(map(str, [f"{r[0]}.jpg", *r[2:]])) for r in DETECTIONS]
    preds = write_text("det.txt", "\n".join(lines)), "--fields", "image,x,y,w,h,score"
    assert "--class-agnostic" in refusal("detect", coco(), *preds)
    with_classes = json_files(darkflow), "--fields", DARKFLOW
    assert mean_ap(coco(), *preds, "--class-agnostic") == mean_ap(
        coco(), *with_classes, "--class-agnostic"
    )


@pytest.mark.parametrize(
    "wrap",
    [
        lambda records, image: records,
        lambda records, image: {"took": 3, "size": [200, 100], "result": {"objects": records}},
    ],
)
def test_a_json_file_for_each_image(wrap):
    preds = json_files(darkflow, wrap)
    assert mean_ap(voc(), preds, "--fields", DARKFLOW) == expected_map()
    assert mean_ap(voc(), preds, *advised("detect", "voc", preds)) == expected_map()


@pytest.mark.parametrize(
    "document",
    [
        lambda by_image: {f"{name}.jpg": records for name, records in by_image.items()},
        lambda by_image: [{"file": name, "found": rows} for name, rows in by_image.items()],
    ],
)
def test_rows_of_numbers_in_one_json_file(document):
    by_image = {
        name: [[*corners(r), r[6], r[1] + 1] for r in on(name, DETECTIONS)] for name in IMAGES
    }
    preds = write_json("out.json", document(by_image))
    assert mean_ap(coco(), preds, "--fields", "xmin,ymin,xmax,ymax,score,class") == expected_map()


def test_a_table_with_other_headings_and_lists():
    rows = [[r[0], [r[3], r[2], r[4], r[5]], NAMES[r[1]], r[6]] for r in DETECTIONS]
    preds = write_csv("out.csv", ["Bild", "Ort", "label", "Güte"], rows)
    fields = {"image": "bild", "score": "Güte", "y": "Ort[0]", "x": "Ort[1]"}
    fields |= {"w": "Ort[2]", "h": "Ort[3]"}
    assert evalkit.detect(coco(), preds, fields=fields).metrics["map"] == expected_map()


def test_the_advice_for_lines_reads_them():
    preds = line_files("out", DETECTIONS, lambda r: [*r[2:7], r[1] + 1, -1, -1])
    assert mean_ap(coco(), preds, *advised("detect", coco(), preds)) == expected_map()


def test_an_angle():
    """A box turned by 90 degrees, with its sides swapped, is the same box."""
    truth = write_text("gt/a.txt", "ship 50 40 60 10 0")[:2]
    preds = write_text("out/a.txt", f"ship 50 40 10 60 {math.pi / 2} 0.9")[:3]
    line = "class,cx,cy,w,h,angle"
    args = truth, preds, "--truth-fields", line, "--fields", f"{line},score"
    assert mean_ap(*args, "--oriented", "--angle-unit", "radians") == pytest.approx(1)
    assert "--oriented" in refusal("detect", *args)
    assert "--angle-unit" in refusal("detect", *args, "--oriented")


@pytest.mark.parametrize(
    ("file", "text", "fields", "cause"),
    [
        ("a.txt", "1,1,5,5,0.5,1\n\n1,1,5,5,0.5,1,7", "x,y,w,h,score,class", "a.txt, line 3"),
        ("a.txt", "1 1 5 5 0.5 1 0 0", "x,y,w,h,score,class", "does not fit the 6 fields"),
        ("a.txt", "1,1,5,inf,0.5,1", "x,y,w,h,score,class", "not finite"),
        ("a.txt", "1,1,5,5,1", "x,y,w,h,class", "has no score"),
        ("a.txt", "", "x,y,w,score", "one whole box"),
        ("a.txt", "", "x,y,w,h,conf", "no field 'conf'"),
        ("a.txt", "", "x,y,w,h,score,score", "twice"),
        ("a.txt", "", "x=a,y,w,h", "only some"),
        ("a.json", '[{"b": [1, 1, 5, 5]}]', "x=c[0],y=c[1],w=c[2],h=c[3]", "no record has 'c[0]'"),
        ("a.json", "[[1,1,5,5,0.5,1],[1,1,5,5]]", "x,y,w,h,score,class", "a.json, record [1]"),
        ("a.json", '{"gt":[[1,1,5,5,1,1]],"out":[[1,1,5,5,1,1]]}', "x,y,w,h,score,class", "keys"),
    ],
)
def test_refusals_name_the_cause(file, text, fields, cause):
    write_text(f"out/{file}", text)
    assert cause in refusal("detect", coco(), "out", "--fields", fields)


@pytest.mark.parametrize(
    "line", ["a;cat;1.030;5;20,5;20;0,9", '"a","cat","1030","5","20.5","20","0.9"']
)
def test_lines_as_a_spreadsheet_saves_them(line):
    truth = write_text("truth.csv", "image,class,x,y,w,h\na,cat,1030,5,20.5,20")
    fields = "--fields", "image,class,x,y,w,h,score"
    assert mean_ap(truth, write_text("out.csv", line), *fields) == pytest.approx(1)
    assert "empty" in refusal("detect", truth, write_text("out.csv", ""), *fields)


@pytest.mark.parametrize("separator", [";", " "])
def test_a_file_with_another_separator_is_not_taken_for_headings(separator, core):
    preds = line_files("out", DETECTIONS, lambda r: [*r[2:7], r[1] + 1])
    write_text("out/b.txt", "1 1 5 5 0.5 1".replace(" ", separator))
    assert "b.txt, line 1" in refusal("detect", coco(), preds, "--fields", "x,y,w,h,score,class")


def test_a_lone_record_in_place_of_a_list():
    def wrap(records, image):
        if len(records) == 1:
            return {"annotation": {"object": records[0]}}
        return {"annotation": {"object": records}}

    assert 1 in [len(on(image, DETECTIONS)) for image in IMAGES]
    assert mean_ap(coco(), json_files(darkflow, wrap), "--fields", DARKFLOW) == expected_map()


def frames(file, rows, image_key):
    """As BDD100K has them."""
    with_scores = [[*row, 1] for row in rows]
    lists = [{image_key: n, "labels": list(map(darkflow, on(n, with_scores)))} for n in IMAGES]
    for record in (record for frame in lists for record in frame["labels"]):
        if rows is OBJECTS:
            del record["confidence"]
    return write_text(file, json.dumps(lists))


def test_lists_of_several_images_are_not_pooled():
    files = frames("gt/det.json", OBJECTS, "name"), frames("out/det.json", DETECTIONS, "name")
    message = refusal("detect", *files, "--truth-fields", DARKFLOW, "--fields", DARKFLOW)
    assert "image=PATH" in message
    fields = f"{DARKFLOW},image=name"
    assert mean_ap(*files, "--truth-fields", fields, "--fields", fields) == expected_map()


def test_an_image_with_an_empty_list_is_in_the_truth():
    files = frames("gt.json", OBJECTS, "file"), frames("out.json", DETECTIONS, "file")
    assert mean_ap(*files, "--truth-fields", DARKFLOW, "--fields", DARKFLOW) == expected_map()


def test_a_list_for_each_class_with_the_size_first():
    """As AWS Rekognition writes them."""

    def record(row):
        box = {"Width": row[4], "Height": row[5], "Left": row[2], "Top": row[3]}
        return {"Box": box, "Confidence": row[6], "kind": row[1]}

    def wrap(records, image):
        lists = [[r for r in records if r["kind"] == kind] for kind in range(len(NAMES))]
        return {"Labels": [{"Name": n, "Instances": r} for n, r in zip(NAMES, lists, strict=True)]}

    preds = json_files(record, wrap)
    flag, fields = advised("detect", coco(), preds)
    assert mean_ap(coco(), preds, flag, f"{fields},class=Name") == expected_map()


def test_the_advice_for_kitti_reads_it():
    def words(row):
        return [NAMES[row[1]], -1, -1, -10, *corners(row), 1.6, 1.7, 2, 0, 1.7, 46.7, -1.5, row[6]]

    preds = line_files("out", DETECTIONS, words, " ")
    assert mean_ap(coco(), preds, *advised("detect", coco(), preds)) == expected_map()


def test_the_advice_skips_flags_and_tracks():
    visdrone = line_files("gt", OBJECTS, lambda r: [*r[2:6], 1, r[1], 0, 0])
    assert advised("detect", visdrone, coco()) == ["--truth-fields", "x,y,w,h,_,class,_,_"]
    mot = write_text("gt.txt", "1,1,90,20,30,25,1,1,0.8\n1,2,50,60,30,25,1,1,1\n")
    assert advised("detect", mot, coco()) == ["--truth-fields", "image,_,x,y,w,h,_,_,_"]


@pytest.mark.parametrize("index", [[], [7]])
def test_the_column_numbers_of_pandas_are_no_object(index, core):
    head = "," * len(index) + "0,1,2,3,4\n"
    truth = line_files("gt", OBJECTS, lambda r: [*index, *r[1:6]], head=head)
    preds = line_files("out", DETECTIONS, lambda r: r[1:7], head="0,1,2,3,4,5\n")
    line = "class,x,y,w,h"
    fields = "--truth-fields", "_," * len(index) + line, "--fields", f"{line},score"
    assert mean_ap(truth, preds, *fields) == expected_map()


def test_an_empty_list_may_be_left_out():
    def wrap(records, image):
        return {"model": "v2", "objects": records} if records else {"model": "v2"}

    kept = [row for row in DETECTIONS if row not in on(IMAGES[0], DETECTIONS)]
    preds = json_files(darkflow, wrap)
    write_json(f"out/{IMAGES[0]}.json", wrap([], IMAGES[0]))
    counts = report("detect", coco(), preds, "--fields", DARKFLOW)["counts"]
    assert counts["detections"] == len(kept)


@pytest.mark.parametrize(
    "answer", [{"error": {"code": 429}}, {"model": "v2", "detail": "Gateway timeout"}]
)
def test_a_failed_request_is_not_an_empty_image(answer):
    preds = json_files(darkflow, lambda records, image: {"model": "v2", "objects": records})
    write_json(f"out/{IMAGES[0]}.json", answer)
    message = refusal("detect", coco(), preds, "--fields", DARKFLOW)
    assert f"{IMAGES[0]}.json: it has no list of records" in message
