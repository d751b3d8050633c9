"""Synthetic COCO scenes that are rich in edge cases, and pycocotools' answers for them."""

import contextlib
import copy
import io

import numpy as np
from pycocotools import mask as codec
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from commands import write_json
from evalkit.analysis.plan import AnalysisPlan
from evalkit.compute.runtime import Runtime
from evalkit.io.arguments import as_source
from evalkit.tasks.base import Inputs
from evalkit.tasks.detection.settings.options import DetectionOptions, MatchingOptions
from evalkit.tasks.detection.task import DETECTION_TASKS

HEIGHT, WIDTH = 150, 170


def compressed(mask):
    return {"size": list(mask["size"]), "counts": mask["counts"].decode()}


def uncompressed(mask):
    pixels = codec.decode(mask).ravel(order="F")
    changes = np.flatnonzero(np.diff(pixels, prepend=0, append=2))
    return {"size": list(mask["size"]), "counts": np.diff(changes, prepend=0).tolist()}


def polygons(rng, box):
    x, y, w, h = box
    shapes = [
        [[x, y, x + w, y, x + w, y + h, x, y + h]],
        [[x, y, x + w, y, x + w, y + h / 2], [x, y + 1, x + w, y + h, x, y + h]],
    ]
    return shapes[rng.integers(2)]


def drawn(parts):
    return codec.merge(codec.frPyObjects(parts, HEIGHT, WIDTH))


def random_scenes(seed, masks=False, images=5, classes=3):
    """Boxes on a coarse grid, so that overlaps and areas fall exactly on boundaries, and tie."""
    rng = np.random.default_rng(seed)
    image_ids = rng.permutation(50)[: rng.integers(1, images + 1)].tolist()
    category_ids = rng.permutation(20)[: rng.integers(1, classes + 1)].tolist()
    unit = rng.choice([8, 8, 16, 3.3])

    def box():
        return [
            *(rng.integers(0, 4, 2) * unit).tolist(),
            *(rng.choice([2, 3, 4, 4, 5, 6, 12], 2) * unit).tolist(),
        ]

    def record(image):
        return {"image_id": image, "category_id": int(rng.choice(category_ids)), "bbox": box()}

    objects = [record(image) for image in image_ids for _ in range(rng.choice([0, 2, 6, 12]))]
    objects = objects or [record(image_ids[0])]
    detections = [record(image) for image in image_ids for _ in range(rng.choice([0, 3, 20]))]
    detections += [copy.deepcopy(o) for o in objects for _ in range(rng.integers(3))]
    detections = detections or [record(image_ids[0])]
    rng.shuffle(objects)
    rng.shuffle(detections)
    for number, annotation in enumerate(objects, 1):
        area = annotation["bbox"][2] * annotation["bbox"][3] * rng.choice([1, 1, 0.5])
        annotation |= {"id": number, "area": float(area), "iscrowd": int(rng.random() < 0.15)}
    for detection in detections:
        detection["score"] = float(rng.choice([0.1, 0.25, 0.5, 0.9, rng.random()]))
    if masks:
        _add_masks(rng, objects, detections)
    truth = {
        "images": [
            {"id": n, "file_name": f"img{n}.jpg", "height": HEIGHT, "width": WIDTH}
            for n in image_ids
        ],
        "categories": [{"id": n, "name": f"class {n}"} for n in category_ids],
        "annotations": objects,
    }
    return truth, detections


def _add_masks(rng, objects, detections):
    for annotation in objects:
        parts = polygons(rng, annotation["bbox"])
        forms = [parts, compressed(drawn(parts)), uncompressed(drawn(parts))]
        annotation["segmentation"] = forms[rng.integers(3)]
    keep_boxes = rng.random() < 0.5
    for detection in detections:
        detection["segmentation"] = compressed(drawn(polygons(rng, detection["bbox"])))
        if not keep_boxes:
            del detection["bbox"]


def save(truth, detections):
    return write_json("truth.json", truth), write_json("results.json", detections)


def oracle(truth, detections, kind="bbox", **params):
    with contextlib.redirect_stdout(io.StringIO()):
        dataset = COCO()
        dataset.dataset = copy.deepcopy(truth)
        dataset.createIndex()
        run = COCOeval(dataset, dataset.loadRes(copy.deepcopy(detections)), kind)
        for name, value in params.items():
            setattr(run.params, name, value)
        run.evaluate()
        run.accumulate()
        if not {"maxDets", "areaRng"} & set(params):
            run.summarize()
    return run


COCO_NAMES = [
    *("map", "map_50", "map_75", "map_small", "map_medium", "map_large"),
    *("mar_1", "mar_10", "mar_100", "mar_small", "mar_medium", "mar_large"),
]


def coco_numbers(run):
    return {
        name: None if value < 0 else value
        for name, value in zip(COCO_NAMES, run.stats, strict=True)
    }


def one_image(objects, detections, names=("cat", "dog")):
    """Objects are (category, box[, crowd]); detections (category, box, score)."""
    truth = {
        "images": [{"id": 1, "file_name": "a.jpg", "height": HEIGHT, "width": WIDTH}],
        "categories": [{"id": n, "name": name} for n, name in enumerate(names, 1)],
        "annotations": [
            {
                "id": n,
                "image_id": 1,
                "category_id": c,
                "bbox": b,
                "area": b[2] * b[3],
                "iscrowd": int(any(crowd)),
            }
            for n, (c, b, *crowd) in enumerate(objects, 1)
        ],
    }
    results = [{"image_id": 1, "category_id": c, "bbox": b, "score": s} for c, b, s in detections]
    return truth, results


def loose_scenes(seed, images=12, classes=4, masks=False):
    """Without ties, crowds or boundary cases, on which evaluators' conventions differ."""
    rng = np.random.default_rng(seed)

    def box():
        return np.append(rng.uniform(0, 90, 2), rng.uniform(10, 55, 2))

    objects, detections = [], []
    for image in range(1, images + 1):
        for number in range(rng.integers(classes, 8)):
            own, label = box(), number % classes + 1
            fields = {"id": len(objects) + 1, "area": own[2] * own[3], "iscrowd": 0}
            objects.append({"image_id": image, "category_id": label, "bbox": own.tolist()} | fields)
            for _ in range(rng.integers(0, 4)):
                near = np.abs(own + rng.normal(0, rng.choice([1, 3, 9]), 4)) + 1
                detections.append(
                    {
                        "image_id": image,
                        "category_id": int(rng.choice([label, label, rng.integers(classes) + 1])),
                        "bbox": (near if rng.random() < 0.8 else box()).tolist(),
                        "score": rng.random(),
                    }
                )
    if masks:
        for record in objects + detections:
            record["segmentation"] = compressed(drawn(polygons(rng, record["bbox"])))
    truth = {
        "images": [
            {"id": n, "file_name": f"img{n}.jpg", "height": HEIGHT, "width": WIDTH}
            for n in range(1, images + 1)
        ],
        "categories": [{"id": n, "name": f"class {n}"} for n in range(1, classes + 1)],
        "annotations": objects,
    }
    return truth, detections


def per_image(truth, detections, masks=False):
    """Predictions and targets as torchvision shapes them, with xywh boxes, in order of image id."""
    import torch

    def entry(records, image, keys):
        own = [record for record in records if record["image_id"] == image]
        columns = {
            name: torch.tensor(
                [r[key] for r in own], dtype=torch.int64 if name == "labels" else torch.float64
            )
            for name, key in keys.items()
        }
        if masks:
            drawings = [codec.decode(record["segmentation"]) for record in own]
            return columns | {
                "masks": torch.tensor(np.reshape(drawings, (-1, 1, HEIGHT, WIDTH))).float()
            }
        return columns | {
            "boxes": torch.tensor([r["bbox"] for r in own], dtype=torch.float64).reshape(-1, 4)
        }

    ids = sorted(image["id"] for image in truth["images"])
    keys = {"labels": "category_id", "area": "area", "iscrowd": "iscrowd"}
    return (
        [entry(detections, n, {"labels": "category_id", "scores": "score"}) for n in ids],
        [entry(truth["annotations"], n, keys) | {"image_id": torch.tensor([n])} for n in ids],
    )


def loaded(truth, detections, geometry="boxes", options=None):
    """As the detection task reads them, for tests of the engine on a chosen backend."""
    task = DETECTION_TASKS[geometry]
    options = task.configure(
        DetectionOptions(matching=options or MatchingOptions()), AnalysisPlan()
    )
    inputs = Inputs(as_source(truth, "truth"), [[as_source(detections, "results")]])
    return next(task.read(inputs, options, Runtime()))
