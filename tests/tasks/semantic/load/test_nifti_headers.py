"""NIfTI headers as nibabel, ITK and nnU-Net write them, and damaged ones."""

import gzip
from pathlib import Path

import nibabel
import numpy as np
import pytest

from commands import refusal, report

pytestmark = pytest.mark.usefixtures("folder")
LABELS = np.zeros((8, 6, 5), np.uint8)
LABELS[:3, 1:4, 1:3] = 1
GRID = np.diag([2.0, 2, 4, 1])
MIRRORED = GRID @ [[-1, 0, 0, 7], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
RUN = "segment", "truth.nii", "preds.nii", "--per-case"


def save(name, values=LABELS, sform=GRID, qform=None, unit="unknown"):
    image = nibabel.Nifti1Image(values, sform)
    if qform is not None:
        image.set_qform(qform, 1, update_affine=False)
    image.header.set_xyzt_units(unit)
    nibabel.save(image, name)


@pytest.mark.parametrize("true_sform", [MIRRORED, GRID + np.eye(4, k=3) * 50])
@pytest.mark.parametrize("writer", ["itk", "nibabel", "same header"])
def test_a_prediction_may_have_either_of_the_truths_forms(writer, true_sform):
    save("truth.nii", sform=true_sform, qform=GRID)
    sform = GRID if writer == "itk" else true_sform
    save("preds.nii", sform=sform, qform=None if writer == "nibabel" else GRID)
    assert report(*RUN)["metrics"]["case_dice"] == 1


def test_forms_that_allow_two_orientations_are_refused():
    save("truth.nii", sform=MIRRORED, qform=GRID)
    nibabel.save(nibabel.Nifti1Image(LABELS[::-1], GRID), "preds.nii")
    assert "qform and the sform disagree" in refusal(*RUN)


@pytest.mark.parametrize(
    ("true_unit", "unit", "scale"),
    [("micron", "unknown", 1), ("unknown", "micron", 1), ("micron", "unknown", 1e-3)],
)
def test_an_unknown_unit_is_the_partners(true_unit, unit, scale):
    save("truth.nii", unit=true_unit)
    save("preds.nii", LABELS | np.roll(LABELS, 1, 2), np.diag([scale] * 3 + [1]) @ GRID, unit=unit)
    assert report(*RUN)["metrics"]["hd"] == pytest.approx(0.004)


@pytest.mark.parametrize("affine", [GRID, np.eye(4)])
def test_axes_in_another_order_are_named_as_that(affine):
    save("truth.nii")
    save("preds.nii", LABELS.T, affine)
    assert "axes seem to be in another order" in refusal(*RUN)


@pytest.mark.parametrize(("name", "pack"), [("huge.nii", bytes), ("huge.nii.gz", gzip.compress)])
def test_a_header_is_checked_against_the_size_of_its_file(name, pack):
    save("truth.nii")
    content = bytearray(Path("truth.nii").read_bytes())
    content[42:48] = np.array([2000] * 3, "<i2").tobytes()
    Path(name).write_bytes(pack(content))
    assert "declares 8,000,000,352 bytes" in refusal("segment", "truth.nii", name)
