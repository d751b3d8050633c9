"""Where a data.yaml finds its split."""

import shutil

import pytest
from PIL import Image

from commands import report, write_json, write_text


@pytest.mark.usefixtures("folder")
def test_a_parent_folder_is_tried_as_written_before_roboflows_reading():
    for folder, objects in (("valid", 2), ("project/valid", 1)):
        lines = [f"0 0.{n + 3} 0.5 0.2 0.2" for n in range(objects)]
        write_text(f"{folder}/labels/a.txt", "\n".join(lines))
        Image.new("L", (10, 10)).save(write_text(f"{folder}/images/a.png", ""))
    truth = write_text("project/data.yaml", "val: ../valid/images\nnames: [bolt]")
    preds = write_json("preds.json", [])
    assert report("detect", truth, preds)["metrics"]["fn"] == 2
    shutil.rmtree("valid")
    assert report("detect", truth, preds)["metrics"]["fn"] == 1
