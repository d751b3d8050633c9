"""A model's file inside a package."""

import sys

import pytest

from commands import report, write_text

QUICK = "--input-shape", "1,3", "--iterations", 2, "--warmup", 0
LINEAR = "from torch import nn\nmodel = nn.Linear(3, WIDTH)\n"


@pytest.fixture(autouse=True)
def _own_modules(folder):
    yield
    for name, module in list(sys.modules.items()):
        if str(folder) in repr(vars(module).get("__spec__")):
            del sys.modules[name]


def params(*files):
    return report("speed", *files, *QUICK)["metrics"]["params"]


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
    assert params("reexporting/whole.py") == params("reexporting/__init__.py:Tiny") == 16


def test_the_file_runs_once_as_registries_need():
    write_text("registering/__init__.py", "NAMES = []\nfrom . import net")
    check = "from . import NAMES\nassert not NAMES\nNAMES.append(__name__)\nWIDTH = 2\n"
    write_text("registering/net.py", check + LINEAR)
    assert params("registering/net.py") == 8
    assert sys.modules["registering"].NAMES == ["registering.net"]


def test_relative_imports_without_init_files():
    write_text("project/settings.py", "WIDTH = 5")
    write_text("project/nets/small.py", "from ..settings import WIDTH\n" + LINEAR)
    assert params("project/nets/small.py") == 20


def test_a_file_with_the_name_of_its_package_or_of_a_library():
    write_text("seg/__init__.py", "WIDTH = 2")
    write_text("seg/colorsys.py", "raise SystemExit")
    write_text("seg/seg.py", "from colorsys import rgb_to_hsv\nfrom seg import WIDTH\n" + LINEAR)
    assert params("seg/seg.py") == 8


@pytest.mark.parametrize("in_package", [False, True])
def test_each_model_gets_its_own_siblings(in_package):
    for place, width in (("a/nets", 1), ("b/nets", 2)):
        write_text(f"{place}/widths.py", f"WIDTH = {width}")
        write_text(f"{place}/net.py", f"from {'.' * in_package}widths import WIDTH\n" + LINEAR)
    path = sys.path.copy()
    document = report("speed", "a/nets/net.py", "b/nets/net.py", "--models", *QUICK)
    assert sorted(model["metrics"]["params"] for model in document["models"]) == [4, 8]
    assert sys.path == path
