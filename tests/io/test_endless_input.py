"""Small inputs that would take without end, or all memory, if they were followed blindly."""

import os
import re
import struct
import zipfile
import zlib
from pathlib import Path

import openpyxl
import pytest
from PIL import Image

from commands import refusal, write_text
from evalkit.errors import InputError
from evalkit.io.files import names_under
from evalkit.io.images.sizes import image_size

pytestmark = pytest.mark.usefixtures("folder")


def test_links_are_followed_but_not_back_up():
    write_text("maps/sub/a.png", "")
    write_text("elsewhere/b.png", "")
    os.symlink("..", "maps/sub/up")
    os.symlink("../elsewhere", "maps/linked")
    assert names_under("maps", (".png",)) == ["linked/b.png", "sub/a.png"]


def test_folders_that_all_link_to_each_other_are_refused():
    for first in range(14):
        os.makedirs(f"maps/{first}")
        for second in range(14):
            os.symlink(f"../{second}", f"maps/{first}/to{second}")
    with pytest.raises(InputError, match="links lead to this folder"):
        names_under("maps", (".png",))


def test_nested_yaml_aliases_are_refused():
    lines = ["val: images", "a0: &a0 [x, x, x, x, x, x, x, x, x]"]
    lines += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    truth = write_text("data.yaml", "\n".join([*lines, "names: *a11"]))
    assert "aliases expand" in refusal("detect", truth, write_text("preds.json", "[]"))


def test_a_cell_in_a_far_row_is_refused():
    book = openpyxl.Workbook()
    for row in (["label", "prediction"], ["a", "a"], ["b", "a"]):
        book.active.append(row)
    book.save("near.xlsx")
    with zipfile.ZipFile("near.xlsx") as near, zipfile.ZipFile("far.xlsx", "w") as far:
        for name in near.namelist():
            far.writestr(name, re.sub(rb' r="([AB]?)3"', rb' r="\g<1>2000000000"', near.read(name)))
    assert "Excel's limit" in refusal("classify", "far.xlsx")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(12_000, 9_000), (60_000, 50_000)])
@pytest.mark.parametrize("name", ["large.png", "large.bmp"])
def test_the_size_of_a_very_large_picture_is_read(name, size):
    Image.new("L", (1, 1)).save(name)
    content = bytearray(Path(name).read_bytes())
    if name.endswith(".png"):
        content[16:24] = struct.pack(">II", *size)
        content[29:33] = zlib.crc32(content[12:29]).to_bytes(4)
    else:
        content[18:26] = struct.pack("<II", *size)
    Path(name).write_bytes(content)
    assert image_size(name) == size
