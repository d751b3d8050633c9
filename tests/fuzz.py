"""Fuzz the readers and the gate parser, outside CI: `make fuzz`. Only InputError may escape them.

The first byte of an input picks the target, and the rest is the file.
"""

import contextlib
import io
import os
import sys
import tempfile
from pathlib import Path

import atheris
import nibabel
import numpy as np
import openpyxl
import pyarrow.parquet
import tifffile
from PIL import Image

with atheris.instrument_imports(include=["evalkit"]):
    import evalkit.api.accumulators
    from evalkit.analysis.gates.config import read_config
    from evalkit.analysis.gates.grammar import parse
    from evalkit.errors import InputError
    from evalkit.io.classes.names import read_names
    from evalkit.io.source import Source
    from evalkit.maps import tiff  # noqa: F401
    from evalkit.tasks.classification.load import examples  # noqa: F401
    from evalkit.tasks.detection.catalog import FORMATS, load_class
    from evalkit.tasks.detection.formats.declared import records  # noqa: F401
    from evalkit.tasks.detection.formats.table import columns  # noqa: F401
    from evalkit.tasks.semantic.load import volumes  # noqa: F401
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
MINIMAL_STUDIO = (
    '[{"image":["/d/a.jpg"],"annotation_id":1,"label":[{"x":9,"y":9,"width":50,"height":50,'
    '"labels":["cat"],"original_width":8,"original_height":8}]}]'
)
ORIENTED_SUMMARY = (
    '{"a":[{"name":"cat","confidence":1,"box":'
    '{"x1":1,"y1":1,"x2":5,"y2":1,"x3":5,"y3":5,"x4":1,"y4":5}}]}'
)
NESTED = '[{"file":"a.jpg","found":[{"label":"cat","score":0.5,"at":{"x":1,"y":1},"size":[4,4]}]}]'
TRUE_NESTED = NESTED.replace("0.5", "1")
NESTED_FIELDS = "x=at.x,y=at.y,w=size[0],h=size[1]"
ZERO_SHOT = '[{"label":"a","labels":["b","a"],"scores":[0.6,0.4]}]'
LABELS = np.arange(120, dtype=np.uint8).reshape(5, 4, 6) // 40
NIFTI = nibabel.Nifti1Image(LABELS, np.eye(4)).to_bytes()


def written(write, *values, **options):
    """The bytes that a library's function writes to a file."""
    file = io.BytesIO()
    write(file, *values, **options)
    return file.getvalue()


def workbook(file):
    book = openpyxl.Workbook()
    for row in (["label", "prediction"], ["a", "a"], ["b", "a"]):
        book.active.append(row)
    book.save(file)


def parquet(file):
    pyarrow.parquet.write_table(pyarrow.table({"label": [0, 1], "score": [0.2, 0.7]}), file)


def label_maps(truth, preds):
    evalkit.segment(truth, preds, per_case=True, device="cpu")


def anomaly(preds, **options):
    evalkit.anomaly("mask.png", preds, device="cpu", **options)


def oriented(truth, preds):
    evalkit.detect(truth, preds, oriented=True, device="cpu")


def instances(truth, results, shape="boxes"):
    (evalkit.detect if shape == "boxes" else evalkit.segment)(truth, results, device="cpu")


def named(source, fields, is_truth=False):
    if is_truth:
        evalkit.detect(source, "pipeline", truth_fields=fields, device="cpu")
    else:
        evalkit.detect("truth", source, fields=fields, device="cpu")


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
    ("input", lambda: read_color_table(Source("input")), "id,name,r,g,b\n1,road,1,2,3\n"),
    ("input", lambda: read_color_table(Source("input")), "road 1 2 3\nsky #0000ff"),
    ("input", lambda: read_names(Source("input")), '{"0":"a","1":"b"}'),
    ("input", lambda: read_config("input", "detect"), '[detect]\ngates=["map > 0"]'),
    (
        "input",
        lambda: parse(Path("input").read_text(errors="replace")),
        "ap[cat].lower >= baseline - 0.1",
    ),
    ("input", lambda: instances("input", "results"), MINIMAL_STUDIO),
    ("input", lambda: oriented("dota.txt", "input"), ORIENTED_SUMMARY.replace('"a"', '"dota"')),
    ("dota/a.txt", lambda: oriented("dota", "oriented"), "gsd:1\n1 1 5 1 5 5 1 5 cat 0\n"),
    ("input", lambda: table(None), ZERO_SHOT),
    ("input", lambda: table(None), written(workbook)),
    ("input", lambda: table(None), written(parquet)),
    ("input.nii", lambda: label_maps("truth.nii", "input.nii"), NIFTI),
    ("input", lambda: label_maps("input", "input"), written(np.save, LABELS)),
    ("input", lambda: label_maps("input", "input"), written(tifffile.imwrite, LABELS)),
    ("input", lambda: anomaly("input"), written(tifffile.imwrite, np.float16(LABELS[1]))),
    ("input", lambda: anomaly("input"), written(Image.fromarray(LABELS[1]).save, "PNG")),
    ("input", lambda: anomaly("mask.png", image_scores="input"), "score\n0.5\n"),
    ("input", lambda: evalkit.detect("truth", "results", slices="input"), "id,light\n1,day\n"),
    ("input", lambda: read_names(Source("input")), '{"labels":{"background":"0","a":[1]}}'),
    ("text/a.txt", lambda: named("text", "x,y,w,h,score,class,_"), "left,top\n1,1,4,4,0.5,1,-1\n"),
    ("text/a.txt", lambda: named("text", "class,_,x,y,w,h", is_truth=True), "cat 0 1 1 4 4\n"),
    ("input", lambda: named("input", "image,_,x,y,w,h,score"), "a;-1;1;1;4;4;0,5\n"),
    ("input", lambda: named("input", "x,y,w,h,score,class"), '{"a":[[1,1,4,4,0.5,1]],"b":[]}'),
    ("input", lambda: named("input", NESTED_FIELDS), NESTED),
    ("labelme/a.json", lambda: named("labelme", NESTED_FIELDS, is_truth=True), TRUE_NESTED),
    ("input", lambda: instances("truth", "input"), "1,-1,1,1,4,4,0.5\n"),  # it suggests the fields
    ("input", lambda: named("input", "image=p,class=k"), "p,k,score,box\na,cat,1,[1 1 4 4]\n"),
    ("input", lambda: named("nested", Path("input").read_text(errors="replace")), NESTED_FIELDS),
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
    for folder in ("corpus", "text", "voc", "devkit", "labelme", "dota"):
        os.mkdir(folder)
    Path("truth").write_text(TRUTH)
    Path("results").write_text(RESULTS)
    Path("pipeline").write_text(PIPELINE)
    Path("nested").write_text(NESTED)
    Path("oriented").write_text(ORIENTED_SUMMARY)
    Path("dota.txt").write_text("1 1 5 1 5 5 1 5 cat 0\n")
    Path("truth.nii").write_bytes(NIFTI)
    Image.fromarray(LABELS[1]).save("mask.png")
    for number, (_, _, start) in enumerate(TARGETS):
        content = start.encode() if isinstance(start, str) else start
        Path("corpus", str(number)).write_bytes(bytes([number]) + content)
    atheris.Setup([*sys.argv, findings, "-timeout=10", "-rss_limit_mb=2000", "corpus"], run)
    atheris.Fuzz()
