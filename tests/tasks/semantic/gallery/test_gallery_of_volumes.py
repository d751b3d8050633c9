"""Which cases and slices the gallery shows, and what lies under them."""

import os

import nibabel
import numpy as np
import pytest

import evalkit
from commands import invoke

pytestmark = pytest.mark.usefixtures("folder")
SHAPE = (20, 16, 8)


def save(path, values):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), path)


@pytest.fixture(autouse=True)
def _cases(folder):
    """Case 0 has many wrong voxels on slice 2. Case 1 has a few there, and a miss on slice 6."""
    true = np.zeros(SHAPE, np.uint8)
    true[:10, :10, :5] = 1
    predicted = true.copy()
    predicted[:8, :8, 2] = 0
    save("truth/case_0.nii", true)
    save("preds/case_0.nii", predicted)
    predicted[:8, 1:8, 2] = 1
    true[15:17, 13, 6] = 1
    save("truth/case_1.nii", true)
    save("preds/case_1.nii", predicted)
    scan = np.zeros(SHAPE, np.int16)
    scan[10:, :, 6] = 900
    mirrored = nibabel.Nifti1Image(scan, np.eye(4)).as_reoriented([[0, -1], [1, 1], [2, 1]])
    save("scans/case_0_0000.nii", scan[:5])
    save("scans/case_1_0001.nii", scan * 0)
    nibabel.save(mirrored, "scans/case_1_0000.nii")


def test_the_slice_that_differs_most_is_shown_without_scans():
    assert invoke("segment", "truth", "preds", "-o", "page.html").exit_code == 0
    with open("page.html") as file:
        page = file.read()
    first = page.index("case_0.nii: 64 wrong voxels; slice 2")
    assert first < page.index("case_1.nii: 8 wrong voxels; slice 2")


def test_a_missed_object_leads_over_its_scan():
    result = evalkit.segment("truth", "preds", per_object=True, images="scans")
    first, second = result._style.pictures
    assert first.caption == "case_1.nii: 1 missed, 0 false; slice 6"
    boxes = [(shape.status, shape.box) for shape in first.overlay.panels[0].shapes if shape.box]
    assert boxes == [("missed", [14, 12, 4, 3])]
    assert first.pixels[0, [0, -1], 0].tolist() == [0, 255]
    assert not second.pixels.any()  # its scan is of another size
    assert "missing_pictures" in [warning["code"] for warning in result.to_dict()["warnings"]]
