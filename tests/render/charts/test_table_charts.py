"""A table is shown as it declares, whatever its name, and older reports get the declarations."""

import json
import re
from pathlib import Path

import pytest

from commands import SAMPLES, refusal, report, table, write_json

pytestmark = pytest.mark.usefixtures("folder")
DECLARATIONS = ("chart", "chart_only", "per_case", "class_columns")
DETECT = "detect coco.json dets.json"
RUNS = [
    f"{DETECT} --errors",
    "segment scans/truth scans/predicted --per-case",
    "anomaly plates plates/maps --resize --errors",
    "speed model.py --iterations 2 --warmup 0 --layers",
]


def evaluated(line):
    words = [SAMPLES / word if (SAMPLES / word).exists() else word for word in line.split()]
    return report(*words)


def page_of(document):
    report("report", write_json("saved.json", document), "-o", "page.html")
    return Path("page.html").read_text()


def chart_names(page):
    return set(json.loads(re.search(r'id="data">(.*?)</script>', page)[1])["charts"])


@pytest.mark.parametrize("line", RUNS)
def test_a_report_without_declarations_gets_those_of_a_new_run(line):
    new = evaluated(line)
    assert any(entry[key] for entry in new["tables"] for key in DECLARATIONS)
    old_tables = [
        {key: value for key, value in entry.items() if key not in DECLARATIONS}
        for entry in new["tables"]
    ]
    old = write_json("old.json", new | {"tables": old_tables})
    assert report("report", old)["tables"] == new["tables"]


def test_the_declaration_and_not_the_name_decides_the_chart():
    document = evaluated(DETECT)
    table(document, "by_size")["name"] = "precision_by_size"
    table(document, "by_iou")["name"] = "by_size"
    page = page_of(document)
    assert "by_size" not in chart_names(page)
    assert page.index('data-chart="precision_by_size"') > page.index('<section id="details"')


def test_a_chart_of_a_missing_column_is_refused():
    document = evaluated(DETECT)
    table(document, "by_size")["chart"]["value"] = "height"
    assert "lacks the column 'height'" in refusal("report", write_json("saved.json", document))
