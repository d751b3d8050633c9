"""The example of docs/architecture.md works, and the package keeps its rules of layout."""

import ast
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from commands import ROOT, report
from evalkit.tasks.detection import catalog
from scenes import one_image, save

pytestmark = pytest.mark.usefixtures("folder")


def test_the_manuals_example_of_a_new_format_works(monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)
    module = type(sys)("example")
    exec(code, vars(module))
    monkeypatch.setitem(sys.modules, "evalkit.tasks.detection.formats.mot", module)
    monkeypatch.setitem(catalog.FORMATS, "mot", "mot:MotFormat")
    truth = save(*one_image([(1, [10, 10, 40, 40]), (1, [60, 60, 20, 20])], []))[0]
    Path("det.txt").write_text("1,-1,10,10,40,40,0.9,-1,-1,-1\n")
    assert report("detect", truth, "det.txt")["metrics"]["recall"] == 0.5


def test_no_two_classes_share_a_name_and_no_folder_is_crowded():
    files = list((ROOT / "evalkit").rglob("*.py"))
    inner = [path for path in files if path.name != "report_parts.py"]  # public views of others
    nodes = (node for path in inner for node in ast.walk(ast.parse(path.read_text())))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
    assert max(Counter(p.parent for p in files if not p.name.startswith("_")).values()) <= 16
