"""The seams of detection: a new geometry touches no other code, and few modules know of ranks."""

import ast
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from commands import write_json
from evalkit.analysis.plan import AnalysisPlan
from evalkit.compute.runtime import Runtime
from evalkit.io.source import InMemorySource, Source
from evalkit.tasks.base import Inputs
from evalkit.tasks.detection import catalog
from evalkit.tasks.detection.fields.base import NumberListReader
from evalkit.tasks.detection.geometry.boxes import Boxes
from evalkit.tasks.detection.settings.options import DetectionOptions
from evalkit.tasks.detection.task import DetectionTask
from scenes import one_image, oracle

pytestmark = pytest.mark.usefixtures("folder")
PACKAGE = Path(catalog.__file__).parent
OBJECTS = [(1, [10, 10, 40, 40]), (1, [60, 60, 20, 20])]
DETECTIONS = [(1, [12, 12, 40, 40], 0.9), (1, [0, 70, 10, 10], 0.8), (1, [60, 60, 24, 24], 0.7)]


class SquareReader(NumberListReader):
    """A square is its left, its top and its side."""

    def numbers_of_record(self, record):
        return record["square"]

    def numbers_of_entry(self, entry, path):
        return np.asarray(entry["squares"], float).tolist()


class Squares(Boxes):
    def measure(self, rows, *more):
        box = rows.raw.numbers.values.reshape(-1, 3)[:, [0, 1, 2, 2]]
        return replace(rows.instances(box[:, 2] ** 2), box=box), rows.known


def as_squares(records):
    return [
        {key: value for key, value in record.items() if key != "bbox"}
        | {"square": record["bbox"][:3]}
        for record in records
    ]


@pytest.mark.parametrize("form", ["COCO JSON", "shards", "arrays"])
def test_a_new_geometry_is_read_by_formats_that_have_never_heard_of_it(form, monkeypatch):
    field = catalog.ShapeField("squares", "squares", "squares:SquareReader", ("square",), "squares")
    entry = catalog.GeometryEntry("squares", "squares:Squares", "detect", "Squares", field)
    monkeypatch.setitem(catalog.SHAPE_FIELDS, field.name, field)
    for folder in ("fields", "geometry"):
        monkeypatch.setitem(
            sys.modules, f"evalkit.tasks.detection.{folder}.squares", sys.modules[__name__]
        )
    truth, detections = one_image(OBJECTS, DETECTIONS)
    squares = as_squares(detections)
    arrays = {
        "squares": [record["square"] for record in squares],
        "labels": [record["category_id"] for record in squares],
        "scores": [record["score"] for record in squares],
    }
    preds = {
        "COCO JSON": [Source(write_json("preds.json", squares))],
        "shards": [Source(write_json(f"part{n}.json", squares[n::2])) for n in (0, 1)],
        "arrays": [InMemorySource("preds", [arrays])],
    }[form]
    truth_file = write_json("truth.json", truth | {"annotations": as_squares(truth["annotations"])})

    task = DetectionTask(entry)
    runtime = Runtime("cpu")
    options = task.configure(DetectionOptions(), AnalysisPlan())
    model = next(task.read(Inputs(Source(truth_file), [preds]), options, runtime))
    metrics = task.evaluate(model, options, runtime).report.metrics
    assert metrics["map"] == pytest.approx(oracle(truth, detections).stats[0])
    assert 0 < metrics["map"] < 1


def test_nothing_branches_on_the_name_of_a_geometry_or_of_a_field():
    names = {entry.name for entry in catalog.GEOMETRIES} | set(catalog.SHAPE_FIELDS)
    comparisons = []
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Compare) and isinstance(node.left, ast.Name | ast.Attribute):
                texts = {n.value for n in ast.walk(node) if isinstance(n, ast.Constant)}
                is_about_a_key = ast.unparse(node.left) == "key"  # of a dict that the user gave
                if texts & names and not is_about_a_key:
                    comparisons.append(f"{path.name}: {ast.unparse(node)}")
    assert comparisons == []


def test_only_matching_and_the_exchange_of_rows_talk_to_other_ranks():
    collective = re.compile(r"ranks\.(gather|deal|total|count|extent|joined)\(")
    callers = {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*.py")
        if collective.search(path.read_text()) and path.parent.name != "matching"
    }
    assert callers == {"accumulator.py", "data/tallies.py", "load/across_ranks.py"}
