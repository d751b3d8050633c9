import pytest

from evalkit.errors import short_list
from evalkit.io.names import bare_name, stem


@pytest.mark.parametrize(
    ("path", "without_extension", "without_folder"),
    [
        ("day/1.jpg", "day/1", "1"),
        ("day/1.rf.abc.jpg", "day/1.rf.abc", "1.rf.abc"),
        ("scans/liver.nii.gz", "scans/liver", "liver"),
        ("scans/A.NII.GZ", "scans/A", "A"),
        ("v1.2/liver", "v1.2/liver", "liver"),
        ("day/.jpg", "day/", ".jpg"),
    ],
)
def test_a_name_loses_only_its_extension(path, without_extension, without_folder):
    assert bare_name(path) == without_extension
    assert stem(path) == without_folder


def test_names_with_commas_stay_apart_in_a_message():
    assert short_list(["cat", "dog", "fox"], 2) == "cat, dog and 1 more"
    assert short_list(["tench, Tinca tinca", "cock"]) == "tench, Tinca tinca; cock"
