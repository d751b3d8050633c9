"""The steps that --preprocess lists. The integration tests compare them with real processors."""

import numpy as np
import pytest
from PIL import Image

from evalkit.errors import InputError
from evalkit.inference.steps import ListedSteps

PIXELS = np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8)
PICTURE = Image.fromarray(PIXELS)


def test_the_imagenet_preset():
    resized = np.array(PICTURE.resize((426, 256), Image.Resampling.BILINEAR))
    expected = (resized[16:240, 101:325] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    assert np.allclose(ListedSteps("imagenet")(PICTURE), expected.transpose(2, 0, 1), atol=1e-5)


def test_the_steps_of_a_caffe_or_tensorflow_model():
    prepared = ListedSteps("range=255, bgr, mean=104,117,123, hwc")(PICTURE)
    assert np.array_equal(prepared, PIXELS[:, :, ::-1] - np.array([104, 117, 123]))


def test_gray_and_stretched():
    expected = np.array(PICTURE.convert("L").resize((8, 4), Image.Resampling.BICUBIC)) / 255
    prepared = ListedSteps("gray,resize=8x4,interpolation=bicubic,mean=0.5,std=0.5")(PICTURE)
    assert prepared == pytest.approx(2 * expected[None] - 1, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("resise=224", "Did you mean 'resize'"),
        ("resize", "cannot use 'resize'"),
        ("bgr=no", "cannot use 'bgr=no'"),
        ("crop=0", "Give a length"),
        ("mean=1,2", "one for each channel"),
        ("std=0", "positive"),
        ("normalize=imagenet,range=255", "only imagenet"),
        ("resize=8,resize=9", "twice"),
    ],
)
def test_mistyped_steps_are_refused(text, expected):
    with pytest.raises(InputError, match=expected):
        ListedSteps(text)
