"""Seeded synthetic workloads, shaped like the field's standard validation sets.

python -m benchmarks.workloads KIND FOLDER SCALE
"""

import json
import sys
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as rle

WIDTH, HEIGHT = 640, 480
CORNERS = 20
DISTINCT_MAPS = 100
SLICES = 200
SHARDS = 4
SIZES = {  # images, classes, the typical side of an object, detections an image
    "boxes": (5000, 80, 55, 100),
    "crowd": (1500, 1, 30, 300),
    "lvis": (20_000, 1203, 55, 300),
}


def random_boxes(rng: np.random.Generator, count: int, typical_side: float) -> np.ndarray:
    side = rng.lognormal(np.log(typical_side), 1.0 if typical_side > 40 else 0.3, (count, 1))
    size = np.clip(side * rng.lognormal(0, 0.35, (count, 2)), 3, (WIDTH - 1, HEIGHT - 1))
    return np.hstack([rng.random((count, 2)) * ((WIDTH, HEIGHT) - size), size])


def outlines(boxes: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """One star-shaped polygon inside each box, as rows of x, y, x, y..."""
    angle = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
    unit = np.stack([np.cos(angle), np.sin(angle)], axis=1) * radii[:, :, None]
    points = boxes[:, None, :2] + (unit + 1) / 2 * boxes[:, None, 2:]
    return points.reshape(len(boxes), -1).round(2)


def encode(polygon: list[float]) -> dict:
    mask = rle.frPyObjects([polygon], HEIGHT, WIDTH)[0]
    return {"size": mask["size"], "counts": mask["counts"].decode()}


def write_coco(out: Path, rng: np.random.Generator, kind: str, scale: float) -> None:
    crowded, federated = kind == "crowd", kind == "lvis"
    images, classes, side, per_image = SIZES.get(kind, SIZES["boxes"])
    images = int(images * scale)
    frequency = 1 / np.arange(1, classes + 1)
    frequency /= frequency.sum()
    image_ids = np.sort(rng.choice(images * 100, images, replace=False)) + 1
    category_ids = np.arange(classes) * 9 // 8 + 1

    objects = (
        rng.poisson(150, images)
        if crowded
        else rng.geometric(1 / (12.3 if federated else 7.4), images)
    )
    first = np.cumsum(objects) - objects
    gt_image = np.repeat(np.arange(images), objects)
    scene = rng.choice(classes, (images, 4), p=frequency)
    gt_class = scene[gt_image, rng.integers(0, 4, len(gt_image))]
    gt_box = random_boxes(rng, len(gt_image), side).round(2)
    radii = rng.uniform(0.7, 1, (len(gt_image), CORNERS))

    # Each detection is a well-placed copy of an object, a loose copy, or clutter.
    image = np.repeat(np.arange(images), per_image)
    slot = np.tile(np.arange(per_image), images)
    source = first[image] + slot % objects[image]
    good = (slot < objects[image]) & (rng.random(len(image)) < 0.8)
    clutter = ~good & (rng.random(len(image)) < 0.5)
    noise = np.where(good, rng.uniform(0.01, 0.12, len(image)), 0.3)[:, None]
    box = (
        gt_box[source] + rng.normal(size=(len(image), 4)) * noise * gt_box[source][:, [2, 3, 2, 3]]
    )
    box[clutter] = random_boxes(rng, clutter.sum(), side)
    box = np.clip(box, (0, 0, 1, 1), (WIDTH - 2, HEIGHT - 2, WIDTH, HEIGHT)).round(3)
    wrong = rng.random(len(image)) < np.where(good, 0.08, 0.4)
    label = np.where(wrong, rng.choice(classes, len(image), p=frequency), gt_class[source])
    score = np.where(good, rng.beta(2, 2, len(image)), rng.beta(0.5, 9, len(image))).round(5)

    annotations = []
    for n, polygon in enumerate(outlines(gt_box, radii).tolist()):
        mask, crowd = encode(polygon), int(rng.random() < 0.012 and not federated)
        annotations.append(
            {
                "segmentation": mask if crowd else [polygon],
                "area": float(rle.area(mask)),
                "iscrowd": crowd,
                "image_id": int(image_ids[gt_image[n]]),
                "bbox": gt_box[n].tolist(),
                "category_id": int(category_ids[gt_class[n]]),
                "id": n + 1,
            }
        )
    truth = {
        "info": {"description": f"synthetic {kind} workload"},
        "images": [
            {"id": i, "file_name": f"{i:012d}.jpg", "width": WIDTH, "height": HEIGHT}
            for i in image_ids.tolist()
        ],
        "annotations": annotations,
        "categories": [{"id": c, "name": f"class {c}"} for c in category_ids.tolist()],
    }
    if federated:
        for entry, present in zip(truth["images"], scene, strict=True):
            absent = np.setdiff1d(rng.choice(classes, 12, p=frequency), present)
            entry["neg_category_ids"] = category_ids[absent].tolist()
            entry["not_exhaustive_category_ids"] = category_ids[
                present[rng.random(4) < 0.08]
            ].tolist()
        for rank, category in enumerate(truth["categories"]):
            category["frequency"] = "fcr"[rank * 3 // classes]
    if kind == "floats":  # with the 17 digits that tensor.tolist() writes
        box, score = box.astype(np.float32), score.astype(np.float32)
    columns = (image_ids[image], category_ids[label], box, score)
    detections = [
        {"image_id": i, "category_id": c, "bbox": b, "score": s}
        for i, c, b, s in zip(*(column.tolist() for column in columns), strict=True)
    ]
    if kind == "masks":
        for detection, polygon in zip(detections, outlines(box, radii[source]), strict=True):
            detection["segmentation"] = encode(polygon.tolist())
    if kind == "oriented":
        angles = rng.uniform(-1.5, 1.5, len(gt_box))
        guessed = angles[source] + rng.normal(size=len(image)) * noise[:, 0]
        for records, boxes, own in ((annotations, gt_box, angles), (detections, box, guessed)):
            shapes = np.column_stack([boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:], own]).round(3)
            for record, shape in zip(records, shapes.tolist(), strict=True):
                record.pop("segmentation", None)
                record |= {"obb": shape} | ({"iscrowd": 0} if "iscrowd" in record else {})
    (out / "gt.json").write_text(json.dumps(truth))
    (out / "dets.json").write_text(json.dumps(detections))
    sites = (f"{image_id},site {n % SLICES}\n" for n, image_id in enumerate(image_ids.tolist()))
    (out / "slices.csv").write_text("image_id,site\n" + "".join(sites))


def write_logits(out: Path, rng: np.random.Generator, scale: float) -> None:
    samples, classes = int(50_000 * scale), 1000
    labels = rng.integers(0, classes, samples)
    logits = rng.standard_normal((samples, classes), dtype=np.float32)
    logits[np.arange(samples), labels] += rng.normal(4.5, 1.5, samples).astype(np.float32)
    np.save(out / "preds.npy", logits)
    np.save(out / "labels.npy", labels)


def write_label_maps(out: Path, rng: np.random.Generator, kind: str, scale: float) -> None:
    """2048 x 1024, 19 classes and void: blobs over bands, and the same a little off."""
    for side in ("truth", "predicted"):
        (out / side).mkdir(exist_ok=True)
    for n in range(int(500 * scale)):
        if n >= DISTINCT_MAPS:  # decoding costs the same, and the disk stays small
            for side in ("truth", "predicted"):
                (out / side / f"{n}.png").unlink(missing_ok=True)
                (out / side / f"{n}.png").hardlink_to(out / side / f"{n % DISTINCT_MAPS}.png")
            continue
        boxes = random_boxes(rng, 120, 55) * (3.2, 2.1, 3.2, 2.1)
        boxes = boxes[np.argsort(-boxes[:, 2] * boxes[:, 3])]
        radii, labels = rng.uniform(0.7, 1, (len(boxes), CORNERS)), rng.integers(0, 19, len(boxes))
        for side, noise in (("truth", 0), ("predicted", 4)):
            image = Image.new("L", (2048, 1024))
            canvas = ImageDraw.Draw(image)
            canvas.rectangle((0, 0, 2048, 400), 10)
            shapes = outlines(boxes, radii) + rng.normal(0, noise, (len(boxes), 2 * CORNERS))
            for polygon, label in zip(shapes.tolist(), labels.tolist(), strict=True):
                canvas.polygon(polygon, label)
            if side == "truth":
                canvas.rectangle((0, 960, 2048, 1024), 255)
            elif kind == "speckled":  # 1% of the predicted pixels are of any class
                values, stray = np.array(image), rng.random((1024, 2048)) < 0.01
                values[stray] = rng.integers(0, 19, stray.sum())
                image = Image.fromarray(values)
            image.save(out / side / f"{n}.png")


def write_anomalies(out: Path, rng: np.random.Generator, scale: float) -> None:
    """As MVTec AD: a quarter of the images are good, and about 3% of all pixels are defective."""
    kinds = ["good", "crack", "dent", "good", "hole", "stain", "cut", "glue"]
    for n in range(round(150 * scale)):
        kind, mask = kinds[n % len(kinds)], Image.new("L", (1024, 1024))
        for x, y, width, height in rng.integers(
            (0, 0, 30, 30), (720, 720, 300, 300), (2 * (kind != "good"), 4)
        ):
            ImageDraw.Draw(mask).ellipse((x, y, x + width, y + height), 255)
        coarse = rng.normal(10, 1, (32, 32)) + np.asarray(
            mask.resize((32, 32))
        ) / 255 * rng.uniform(1, 4)
        scores = Image.fromarray(coarse.astype(np.float32)).resize((1024, 1024))
        for side in ("maps", "truth"):
            (out / side / kind).mkdir(parents=True, exist_ok=True)
        scores.save(out / "maps" / kind / f"{n:04}.tiff")
        mask.save(out / "truth" / kind / f"{n:04}.png")


def write_volumes(out: Path, rng: np.random.Generator, scale: float) -> None:
    """Abdominal scans of 512 x 512 x 200, with a liver, two kidneys and a lesion, all lumpy."""
    spacing = (0.8, 0.8, 1.5)
    axes = [
        (np.arange(n) * step).astype(np.float32)
        for n, step in zip((512, 512, 200), spacing, strict=True)
    ]
    organs = [
        ((130, 180, 180), 75),
        ((290, 250, 110), 35),
        ((130, 290, 70), 35),
        ((150, 170, 190), 12),
    ]
    for n in range(round(2 * scale)):
        for side, error in (("truth", 0), ("predicted", 1.5)):
            labels = np.zeros((512, 512, 200), np.uint8)
            for label, (centre, radius) in enumerate(organs, 1):
                x, y, z = np.ix_(
                    *(
                        axis - np.float32(at + rng.normal(0, error))
                        for axis, at in zip(axes, centre, strict=True)
                    )
                )
                lumps = np.sin(x / 9 + n) * np.cos(y / 7 + error) * np.sin(z / 11)
                labels[np.sqrt(x**2 + y**2 + z**2) < radius * (1 + 0.08 * lumps)] = label
            (out / side).mkdir(exist_ok=True)
            nibabel.save(
                nibabel.Nifti1Image(labels, np.diag([*spacing, 1])), out / side / f"{n}.nii.gz"
            )


def write_blobs(out: Path, rng: np.random.Generator, kind: str, scale: float) -> None:
    """512 x 512, with many small blobs: as one mask, or as four overlapping channels of scores."""
    channels = 4 if kind == "channels" else 1
    for side in ("truth", "predicted"):
        (out / side).mkdir(exist_ok=True)
    for n in range(round(100 * scale)):
        field = rng.normal(size=(channels, 32, 32))
        for side, noise in (("truth", 0), ("predicted", 0.3)):
            coarse = (field + rng.normal(0, noise, field.shape) - 1.2).astype(np.float32)
            logits = np.stack([Image.fromarray(plane).resize((512, 512)) for plane in coarse])
            if kind == "lesions":
                Image.fromarray((logits[0] > 0).astype(np.uint8)).save(out / side / f"{n}.png")
            else:
                np.save(out / side / f"{n}.npy", logits > 0 if side == "truth" else logits)


def write_shards(out: Path, rng: np.random.Generator, kind: str, scale: float) -> None:
    """As four ranks would save them: detections by image in turn, and scores with their labels."""
    if kind == "logit-shards":
        write_logits(out, rng, scale)
        logits, labels = (np.load(out / name) for name in ("preds.npy", "labels.npy"))
        for n in range(SHARDS):
            np.savez(out / f"rank{n}.npz", logits=logits[n::SHARDS], labels=labels[n::SHARDS])
        return
    write_coco(out, rng, "boxes", scale)
    detections, per_image = json.loads((out / "dets.json").read_text()), SIZES["boxes"][3]
    for n in range(SHARDS):
        own = [row for at, row in enumerate(detections) if at // per_image % SHARDS == n]
        (out / f"rank{n}.json").write_text(json.dumps(own))


def write(kind: str, out: Path, scale: float) -> None:
    out.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    if kind == "logits":
        write_logits(out, rng, scale)
    elif kind.endswith("-shards"):
        write_shards(out, rng, kind, scale)
    elif kind in ("anomalies", "volumes"):
        (write_anomalies if kind == "anomalies" else write_volumes)(out, rng, scale)
    elif kind in ("lesions", "channels"):
        write_blobs(out, rng, kind, scale)
    elif kind in ("maps", "speckled"):
        write_label_maps(out, rng, kind, scale)
    else:
        write_coco(out, rng, kind, scale)


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))
