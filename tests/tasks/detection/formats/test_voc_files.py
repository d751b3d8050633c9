"""Pascal VOC's XML files, and the result files of its devkit."""

import pytest

from bolts import (
    DETECTIONS,
    NAMES,
    TRUTH,
    corners,
    expected_map,
    mean_ap,
    predictions,
    save_images,
    voc,
    yolo_files,
)
from commands import (
    refusal,
    report,
    write_json,
    write_text,
)

pytestmark = pytest.mark.usefixtures("folder")


def devkit(name="comp4_det_test_{}"):
    for label, title in enumerate(NAMES):
        lines = (
            f"{r[0]} {r[6]} {' '.join(map(str, corners(r)))}\n" for r in DETECTIONS if r[1] == label
        )
        write_text(f"results/{name.format(title)}.txt", "".join(lines))
    return "results"


def devkit_by_class_name():
    return devkit("{}")


def test_ground_truth():
    assert mean_ap(voc(), predictions()) == expected_map()


@pytest.mark.parametrize("write", [devkit, devkit_by_class_name])
def test_predictions(write, core):
    assert mean_ap(write_json("truth.json", TRUTH), write()) == expected_map()


def test_sizes_come_from_the_folder():
    files = voc(size=(0, 0)), yolo_files("pred", DETECTIONS)
    assert "--images FOLDER" in refusal("detect", *files)
    assert mean_ap(*files, "--images", save_images()) == expected_map()


def test_xml_in_an_undeclared_encoding():
    files = voc(encoding="utf-8"), predictions()
    assert "--encoding" in refusal("detect", *files)
    assert mean_ap(*files, "--encoding", "gbk") == expected_map()


def test_rolabelimg_turns_its_boxes_clockwise_in_radians():
    """The sides of the first box run along (4, 3) and (-3, 4)."""
    turned = "<cx>50</cx><cy>50</cy><w>50</w><h>10</h><angle>0.6435011087932844</angle>"
    upright = "<xmin>100</xmin><ymin>10</ymin><xmax>140</xmax><ymax>20</ymax>"
    objects = f"<object><name>ship</name><robndbox>{turned}</robndbox></object>"
    objects += f"<object><name>ship</name><bndbox>{upright}</bndbox></object>"
    write_text("xml/a.xml", f"<annotation>{objects}</annotation>")
    lines = "a 0.9 33 31 73 61 67 69 27 39\na 0.8 100 10 140 10 140 20 100 20"
    write_text("out/Task1_ship.txt", lines)
    assert report("detect", "xml", "out", "--oriented")["metrics"]["map"] == pytest.approx(1)
