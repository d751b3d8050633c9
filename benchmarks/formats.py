"""The synthetic `boxes` workload in the files that most users have, and tables for `classify`.

python -m benchmarks.formats FOLDER SCALE
"""

import io
import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet
from PIL import Image

from benchmarks import workloads
from benchmarks.workloads import HEIGHT, WIDTH

CORNERS = ("xmin", "ymin", "xmax", "ymax")
TABLE_CLASSES = 100


def save(path: Path, rows: list[list], separator: str = " ") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))


def name(record: dict) -> str:
    return f"kind{record['category_id']:02}"


def score(record: dict) -> list[float]:
    return [record["score"]] if "score" in record else []


def corners(record: dict) -> list[float]:
    x, y, width, height = record["bbox"]
    return [x, y, round(x + width, 3), round(y + height, 3)]


def outline(record: dict) -> list[float]:
    left, top, right, bottom = corners(record)
    return [left, top, right, top, right, bottom, left, bottom]


def fractions(pixels: list[float]) -> list[str]:
    return [f"{value / (WIDTH, HEIGHT)[n % 2]:g}" for n, value in enumerate(pixels)]


def centred(record: dict) -> list[float]:
    x, y, width, height = record["bbox"]
    return [x + width / 2, y + height / 2, width, height]


def grouped(records: list[dict], key) -> dict[str, list[dict]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return groups


def stem(record: dict) -> str:
    return f"{record['image_id']:012}"


def write_yolo(out: Path, truth: dict, detections: list[dict]) -> None:
    index = {category["id"]: n for n, category in enumerate(truth["categories"])}
    save(out / "data.yaml", [["val: images/val"], ["nc:", len(index)]])
    picture = io.BytesIO()
    Image.new("RGB", (WIDTH, HEIGHT)).save(picture, "JPEG")
    (out / "images/val").mkdir(parents=True, exist_ok=True)
    for image in truth["images"]:
        (out / "images/val" / image["file_name"]).write_bytes(picture.getvalue())
    for folder, records, shape in (
        ("labels/val", truth["annotations"], centred),
        ("predicted", detections, centred),
        ("polygons", detections, outline),
    ):
        for image, group in grouped(records, stem).items():
            rows = [[index[r["category_id"]], *fractions(shape(r)), *score(r)] for r in group]
            save(out / folder / f"{image}.txt", rows)


def write_voc(out: Path, truth: dict, detections: list[dict]) -> None:
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    for image, group in grouped(truth["annotations"], stem).items():
        lines = [["<annotation>"], [size]]
        for record in group:
            sides = zip(CORNERS, corners(record), strict=True)
            box = "".join(f"<{tag}>{value}</{tag}>" for tag, value in sides)
            lines.append([f"<object><name>{name(record)}</name><bndbox>{box}</bndbox></object>"])
        save(out / "truth" / f"{image}.xml", [*lines, ["</annotation>"]])
    for image, group in grouped(detections, stem).items():
        save(out / "predicted" / f"{image}.txt", [[name(r), *score(r), *corners(r)] for r in group])


def write_dota(out: Path, truth: dict, detections: list[dict]) -> None:
    for image, group in grouped(truth["annotations"], stem).items():
        save(out / "truth" / f"{image}.txt", [[*outline(r), name(r), 0] for r in group])
    for label, group in grouped(detections, name).items():
        rows = [[stem(r), *score(r), *outline(r)] for r in group]
        save(out / "predicted" / f"Task1_{label}.txt", rows)


def write_boxes(out: Path, scale: float) -> None:
    workloads.write("boxes", out, scale)
    truth = json.loads((out / "gt.json").read_text())
    detections = json.loads((out / "dets.json").read_text())
    for record in truth["annotations"]:  # the other formats have no crowds, and no masks' areas
        record |= {"iscrowd": 0, "area": record["bbox"][2] * record["bbox"][3]}
    (out / "gt.json").write_text(json.dumps(truth))
    save(out / "dets.jsonl", [[json.dumps(record)] for record in detections])
    write_yolo(out / "yolo", truth, detections)
    write_voc(out / "voc", truth, detections)
    write_dota(out / "dota", truth, detections)
    for side, records in (("truth", truth["annotations"]), ("predicted", detections)):
        header = ["filename", "class", *CORNERS, *["score"] * (side == "predicted")]
        rows = [[f"{stem(r)}.jpg", name(r), *corners(r), *score(r)] for r in records]
        save(out / f"{side}.csv", [header, *rows], ",")
        table = pyarrow.csv.read_csv(out / f"{side}.csv")
        pyarrow.parquet.write_table(table, out / f"{side}.parquet")


def write_tables(out: Path, scale: float) -> None:
    """A million named decisions, and 100,000 rows of scores. The truth is in another order."""
    rng = np.random.default_rng(0)
    names = np.array([f"kind{n:02}" for n in range(TABLE_CLASSES)])
    for kind, rows in (("labels", int(1e6 * scale)), ("scores", int(1e5 * scale))):
        (out / kind).mkdir(exist_ok=True)
        files = np.array([f"img_{n:07}.jpg" for n in range(rows)])
        labels = rng.integers(TABLE_CLASSES, size=rows)
        if kind == "labels":
            guesses = rng.integers(TABLE_CLASSES, size=rows)
            preds = {"prediction": names[np.where(rng.random(rows) < 0.8, labels, guesses)]}
        else:
            odds = np.exp(rng.normal(size=(rows, TABLE_CLASSES)))
            odds[np.arange(rows), labels] *= 20
            probabilities = (odds / odds.sum(axis=1, keepdims=True)).round(6)
            preds = {f"prob_{label}": probabilities[:, n] for n, label in enumerate(names)}
        truth = pyarrow.table({"filename": files, "label": names[labels]})
        sides = {
            "truth": truth.take(rng.permutation(rows)),
            "predicted": pyarrow.table({"filename": files} | preds),
        }
        for side, table in sides.items():
            plain = pyarrow.csv.WriteOptions(quoting_style="none")
            pyarrow.csv.write_csv(table, out / kind / f"{side}.csv", plain)


if __name__ == "__main__":
    write_boxes(Path(sys.argv[1]), float(sys.argv[2]))
    write_tables(Path(sys.argv[1]), float(sys.argv[2]))
