"""Tables of boxes: CSV, workbooks and Parquet."""

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from bolts import (
    HEADER,
    HEIGHT,
    NAMES,
    OBJECTS,
    TRUTH,
    WIDTH,
    corners,
    csv_table,
    expected_map,
    mean_ap,
    predictions,
    save_images,
    summaries,
    table_rows,
)
from commands import (
    advice,
    as_written,
    refusal,
    warnings,
    write_csv,
    write_json,
    write_text,
)

pytestmark = pytest.mark.usefixtures("folder")


def spreadsheet():
    book, header = openpyxl.Workbook(), ["Image", "Label", "X", "Y", "Width", "Height"]
    for row in [
        ["Boxes of May"],
        [],
        header,
        *([r[0], NAMES[r[1]], *r[2:]] for r in OBJECTS),
        ["d"],
    ]:
        book.active.append(row)
    book.save("truth.xlsx")
    return "truth.xlsx"


def packed_parquet():
    rows = [{"file_name": r[0], "category": NAMES[r[1]], "bbox": r[2:]} for r in OBJECTS]
    parquet.write_table(pa.Table.from_pylist([*rows, {"file_name": "d"}]), "truth.parquet")
    return "truth.parquet"


def fractions():
    rows = [
        [r[0], NAMES[r[1]], WIDTH, HEIGHT, *(np.array(corners(r)) / (2 * [WIDTH, HEIGHT]))]
        for r in OBJECTS
    ]
    header = ["ImageID", "LabelName", "width", "height", "XMin", "YMin", "XMax", "YMax"]
    return write_csv("truth.csv", header, [*rows, ["d", "", WIDTH, HEIGHT, *[""] * 4]])


def summary_table():
    return write_csv("pred.csv", list(summaries()[0]), [row.values() for row in summaries()])


@pytest.mark.parametrize("write", [csv_table, spreadsheet, packed_parquet, fractions])
def test_ground_truth(write):
    assert mean_ap(write(), predictions()) == expected_map()


@pytest.mark.parametrize("write", [predictions, summary_table])
def test_predictions(write, core):
    assert mean_ap(write_json("truth.json", TRUTH), write()) == expected_map()


def test_images_without_objects_come_from_the_folder():
    truth = write_csv("truth.csv", HEADER, table_rows(OBJECTS))
    assert "--images FOLDER" in refusal("detect", truth, predictions())
    assert mean_ap(truth, "pred.csv", "--images", save_images()) == expected_map()


def test_an_empty_shard():
    document = as_written("detect", csv_table(), predictions(), write_text("none.csv", ""))
    assert (document["metrics"]["map"], "empty_shard" in warnings(document)) == (
        expected_map(),
        True,
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image_id,PredictionString\na,0 0.5 1 1 5 5", "PredictionString"),
        ("ImageId,EncodedPixels\na,1 3 10 5", "run lengths"),
        ("a.jpg,1,1,5,5,bolt", "--fields image,x,y,w,h,class"),
        ("id,mask\na,1 3 10 5", "run lengths"),
        ("filename,class,xmin,ymin,xmax,ymax\na,bolt,1,1,5,5", "the scores"),
        (
            "filename,class,xmin,ymin,xmax,ymax,score\n\na,bolt,1,1,5,5,1\nb,bolt,1,,5,5,1",
            "line 4: ymin",
        ),
        (
            "filename,class,xmin,ymin,xmax,ymax,score\na,bolt,,,,,1",
            "line 2: it has a class and no box",
        ),
    ],
)
def test_refusals_name_the_cause(text, cause):
    assert cause in refusal("detect", write_json("truth.json", TRUTH), write_text("pred.csv", text))


def test_corners_in_a_bbox_column():
    rows = [[r[0], NAMES[r[1]], corners(r)] for r in OBJECTS]
    files = (
        write_csv("truth.csv", ["image", "class", "bbox"], [*rows, ["d", "", ""]]),
        predictions(),
    )
    flag = advice(warnings(as_written("detect", *files))["box_convention"], "--truth-box-format")
    assert mean_ap(*files, *flag) == expected_map()


def test_four_corners_are_never_read_as_two():
    header = ["image", "class", *(f"{axis}{n}" for n in "1234" for axis in "xy")]
    row = ["a.jpg", "ship", 33, 31, 73, 61, 67, 69, 27, 39]
    truth = write_csv("truth.csv", header, [row])
    preds = write_csv("pred.csv", [*header, "score"], [[*row, 0.9]])
    assert mean_ap(truth, preds, "--oriented") == pytest.approx(1)
    assert "--oriented" in refusal("detect", truth, preds)
    angled = write_text("angle.csv", "image,class,cx,cy,w,h,angle\na.jpg,ship,50,50,50,10,0.6")
    assert "have an angle" in refusal("detect", angled, preds)
