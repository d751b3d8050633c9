"""Fuzz the readers and the gate parser, outside CI: `make fuzz`. Only InputError may escape them.

The first byte of an input picks the target, and the rest is the file.
"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["evalkit"]):
    import evalkit.api.accumulators
    from evalkit.analysis.gates.config import read_config
    from evalkit.analysis.gates.grammar import parse
    from evalkit.errors import InputError
    from evalkit.io.classes.names import read_names
    from evalkit.tasks.classification.load import examples  # noqa: F401
    from evalkit.tasks.detection.catalog import FORMATS, load_class
    from evalkit.tasks.semantic.load.color_table import read_color_table

    for location in FORMATS.values():
        load_class("formats", location)

RECORD = '"image_id":1,"category_id":1,"bbox":[1,1,4,4],"segmentation":'
TRUTH = (
    '{"images":[{"id":1,"file_name":"a.jpg","width":8,"height":8}],'
    '"categories":[{"id":1,"name":"cat"}],'
    f'"annotations":[{{{RECORD}[[1,1,5,1,5,5]],"area":8}}]}}'
)
RESULTS = f'[{{{RECORD}{{"size":[8,8],"counts":"944000k0"}},"score":0.5}}]'
VOC = (
    "<annotation><object><name>cat</name><bndbox><xmin>1</xmin><ymin>1</ymin>"
    "<xmax>5</xmax><ymax>5</ymax></bndbox></object></annotation>"
)
TABLE = "filename,class,xmin,ymin,xmax,ymax,score\na.jpg,cat,1,1,5,5,1\nb.jpg,,,,,,\n"
PIPELINE = '{"a":[{"score":1,"label":"cat","box":{"xmin":1,"ymin":1,"xmax":5,"ymax":5}}]}'
LABELME = (
    '{"shapes":[{"label":"cat","points":[[1,1],[5,5]],"shape_type":"circle","group_id":1}],'
    '"imagePath":"a.jpg","imageHeight":8,"imageWidth":8}'
)
LABEL_STUDIO = (
    '[{"data":{"image":"a.jpg"},"annotations":[{"result":[{"original_width":8,"original_height":8,'
    '"value":{"x":9,"y":9,"width":50,"height":50,"rotation":3,"rectanglelabels":["cat"]}}]}]}]'
)
CVAT = (
    '<annotations><image name="a.jpg" width="8" height="8"><polygon label="cat" '
    'points="1,1;5,1;5,5"/><mask label="cat" rle="1, 3" left="1" top="1" width="2" height="2"/>'
    "</image></annotations>"
)


def instances(truth, results, shape="boxes"):
    (evalkit.detect if shape == "boxes" else evalkit.segment)(truth, results, device="cpu")


def table(labels):
    evalkit.classify("input", labels, device="cpu")


TARGETS = [  # the file to write, what to run, and a valid input to start from
    ("input", lambda: table(None), "id,label,prob_a,prob_b\nx,a,0.9,0.1\ny,b,0.2,0.8\n"),
    (
        "input",
        lambda: table(None),
        '{"id":1,"label":0,"scores":[1,0.5]}\n{"id":2,"label":1,"scores":[0,2]}',
    ),
    ("input", lambda: table("input"), "a;b\n1;0\n1;1\n"),
    ("input", lambda: instances("input", "results", "masks"), TRUTH),
    ("input", lambda: instances("truth", "input", "masks"), RESULTS),
    (
        "input",
        lambda: instances("truth", "input"),
        '[{"boxes":[[1,1,5,5]],"labels":[1],"scores":[0.5]}]',
    ),
    ("text/a.txt", lambda: instances("truth", "text"), "0 0.4 0.4 0.5 0.5 0.9\n"),
    ("text/a.txt", lambda: instances("text", "results"), "cat 1 1 5 5\n"),
    ("voc/a.xml", lambda: instances("voc", "results"), VOC),
    ("input", lambda: instances("input", "results"), "val: text\nnames: {0: cat}\n"),
    ("input", lambda: instances("input", "results"), TABLE),
    ("input", lambda: instances("truth", "input"), TABLE),
    ("input", lambda: instances("truth", "input"), PIPELINE),
    ("devkit/comp4_det_val_cat.txt", lambda: instances("truth", "devkit"), "a 0.9 1 1 5 5\n"),
    ("labelme/a.json", lambda: instances("labelme", "results", "masks"), LABELME),
    ("input", lambda: instances("input", "results", "masks"), LABEL_STUDIO),
    ("input", lambda: instances("input", "results", "masks"), CVAT),
    ("input", lambda: evalkit.detect("truth", "results", only_images="input"), "id,x\n1,a\n"),
    ("input", lambda: evalkit.detect("truth", "results", class_map="input"), "1,cat\n2,3"),
    ("input", lambda: evalkit.classify("input", multilabel=True), "label,pred\na|b,a\n,b\n"),
    ("input", lambda: read_color_table("input"), "id,name,r,g,b\n1,road,1,2,3\n"),
    ("input", lambda: read_color_table("input"), "road 1 2 3\nsky #0000ff"),
    ("input", lambda: read_names("input"), '{"0":"a","1":"b"}'),
    ("input", lambda: read_config("input", "detect"), '[detect]\ngates=["map > 0"]'),
    (
        "input",
        lambda: parse(Path("input").read_text(errors="replace")),
        "ap[cat].lower >= baseline - 0.1",
    ),
]


def run(data):
    if data:
        file, target, _ = TARGETS[data[0] % len(TARGETS)]
        Path(file).write_bytes(data[1:])
        with contextlib.suppress(InputError):
            target()


if __name__ == "__main__":
    findings = f"-artifact_prefix={tempfile.gettempdir()}/evalkit-"
    os.chdir(tempfile.mkdtemp())
    for folder in ("corpus", "text", "voc", "devkit", "labelme"):
        os.mkdir(folder)
    Path("truth").write_text(TRUTH)
    Path("results").write_text(RESULTS)
    for number, (_, _, start) in enumerate(TARGETS):
        Path("corpus", str(number)).write_bytes(bytes([number]) + start.encode())
    atheris.Setup([*sys.argv, findings, "-timeout=10", "-rss_limit_mb=2000", "corpus"], run)
    atheris.Fuzz()
