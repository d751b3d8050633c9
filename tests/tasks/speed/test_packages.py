"""A model's file inside a package."""

from commands import report, write_text


def test_a_package_that_imports_from_the_models_file(folder):
    write_text("reexporting/__init__.py", "from .whole import Tiny")
    write_text("reexporting/parts.py", "WIDTH = 4")
    write_text(
        "reexporting/whole.py",
        "from torch import nn\nfrom .parts import WIDTH\n"
        "class Tiny(nn.Sequential):\n"
        "    def __init__(self):\n"
        "        super().__init__(nn.Linear(3, WIDTH))\n",
    )
    options = "--input-shape", "1,3", "--iterations", 2, "--warmup", 0
    assert report("speed", "reexporting/whole.py", *options)["metrics"]["params"] == 16
