import pytest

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
