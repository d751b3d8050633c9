"""Write the synthetic sample data. Run `make sample-data`; everything follows from SEED."""

import json
from pathlib import Path

import nibabel
import numpy as np
import torch
from PIL import Image, ImageDraw, ImageEnhance, ImageOps
from pycocotools import mask as codec
from scipy.ndimage import gaussian_filter
from torch import nn

SEED = 7
HERE = Path(__file__).parent
DEFECTS = {"ok": 0.72, "scratch": 0.13, "stain": 0.12, "crack": 0.03}
PATCH = 16
HEIGHT, WIDTH = 240, 320
# name: (typical side in pixels, height over width, share of objects, chance of being found)
STREET = {
    "person": (45, 2.2, 0.35, 0.9),
    "car": (70, 0.6, 0.3, 0.95),
    "truck": (110, 0.7, 0.1, 0.85),
    "bicycle": (40, 0.9, 0.1, 0.7),
    "sign": (18, 1.0, 0.15, 0.6),
}


def surface_patches(rng: np.random.Generator, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Noisy metal: a scratch is a bright line, a stain a dark blot, a crack a faint dark thread."""
    labels = rng.choice(len(DEFECTS), count, p=list(DEFECTS.values()))
    patches = rng.normal(0, 0.3, (count, PATCH, PATCH))
    y, x = np.mgrid[:PATCH, :PATCH]
    for patch, label in zip(patches, labels, strict=True):
        row, column = rng.integers(4, PATCH - 4, 2)
        if label == 1:
            patch[row, column - 4 : column + 4] += rng.uniform(0.6, 1.4)
        elif label == 2:
            patch -= rng.uniform(0.6, 1.4) * np.exp(-((y - row) ** 2 + (x - column) ** 2) / 8)
        elif label == 3:
            thread = np.clip(column + rng.integers(-1, 2, 10).cumsum(), 0, PATCH - 1)
            patch[np.arange(3, 13), thread] -= rng.uniform(0.3, 0.7)
    return torch.tensor(patches, dtype=torch.float32)[:, None], torch.tensor(labels)


def trained(
    patches: torch.Tensor, labels: torch.Tensor, epochs: int, weights: torch.Tensor | None = None
) -> nn.Module:
    torch.manual_seed(SEED)
    model = nn.Sequential(
        *(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.AdaptiveMaxPool2d(1)),
        *(nn.Flatten(), nn.Linear(16, len(DEFECTS))),
    )
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(epochs):
        for batch in torch.randperm(len(labels)).split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(patches[batch]), labels[batch], weights).backward()
            optimiser.step()
    return model.eval().requires_grad_(False)


def write_classifiers(rng: np.random.Generator) -> None:
    """The second is trained on more data, in which a crack counts eight times."""
    torch.set_num_threads(1)
    first = trained(*surface_patches(rng, 6000), epochs=8)
    patches, labels = surface_patches(rng, 2000)
    second = trained(*surface_patches(rng, 40_000), epochs=8, weights=torch.tensor([1.0, 1, 1, 8]))
    torch.save(first(patches), HERE / "preds.pt")
    torch.save(second(patches), HERE / "retrained.pt")
    torch.save(labels, HERE / "labels.pt")
    (HERE / "classes.txt").write_text("\n".join(DEFECTS) + "\n")


def random_box(rng: np.random.Generator, name: str) -> np.ndarray:
    side, aspect, _, _ = STREET[name]
    size = side * rng.lognormal(0, 0.5) * np.array([aspect**-0.5, aspect**0.5])
    size = np.clip(size, 5, (WIDTH - 10, HEIGHT - 10))
    return np.concatenate([rng.random(2) * ((WIDTH, HEIGHT) - size), size]).round(1)


def outline(box: np.ndarray) -> list[float]:
    """An octagon that fills the box."""
    corners = np.array([0.3, 0, 0.7, 0, 1, 0.3, 1, 0.7, 0.7, 1, 0.3, 1, 0, 0.7, 0, 0.3])
    return (box[:2] + corners.reshape(8, 2) * box[2:]).round(1).ravel().tolist()


def run_lengths(box: np.ndarray) -> dict:
    encoded = codec.frPyObjects([outline(box)], HEIGHT, WIDTH)[0]
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def write_scenes(rng: np.random.Generator) -> None:
    names = list(STREET)
    annotations, detections = [], []

    def record(image: int, name: str, box: np.ndarray) -> dict:
        return {"image_id": image, "category_id": names.index(name) + 1, "bbox": box.tolist()}

    def annotate(image: int, name: str, box: np.ndarray, crowd: bool = False) -> None:
        mask = run_lengths(box)
        fields = {"id": len(annotations) + 1, "area": int(codec.area(mask)), "iscrowd": int(crowd)}
        fields["segmentation"] = mask if crowd else [outline(box)]
        annotations.append(record(image, name, box) | fields)

    def detect(image: int, name: str, box: np.ndarray, score: float) -> None:
        box = np.maximum(box, (0, 0, 2, 2)).round(1)
        fields = {"score": round(score, 3), "segmentation": run_lengths(box)}
        detections.append(record(image, name, box) | fields)

    for image in range(1, 41):
        for name in rng.choice(names, rng.integers(2, 9), p=[kind[2] for kind in STREET.values()]):
            box = random_box(rng, name)
            annotate(image, name, box)
            if rng.random() < STREET[name][3]:
                guess = "car" if name == "truck" and rng.random() < 0.3 else name
                error = rng.normal(size=4) * (0.7 + 0.035 * box[[2, 3, 2, 3]])
                detect(image, guess, box + error, rng.beta(5, 2))
        for name in rng.choice(names, rng.integers(0, 4)):
            detect(image, name, random_box(rng, name), rng.beta(1.2, 5))
        if image % 10 == 0:
            annotate(image, "person", np.array([20.0, 120, 200, 100]), crowd=True)
            detect(image, "person", np.array([90.0, 140, 25, 60]), 0.8)

    truth = {
        "info": {"description": "Synthetic street scenes, from sample_data/generate.py"},
        "images": [
            {"id": n, "file_name": f"street_{n:02d}.jpg", "height": HEIGHT, "width": WIDTH}
            for n in range(1, 41)
        ],
        "categories": [{"id": n, "name": name} for n, name in enumerate(names, 1)],
        "annotations": annotations,
    }
    (HERE / "coco.json").write_text(json.dumps(truth) + "\n")
    (HERE / "dets.json").write_text(json.dumps(detections) + "\n")


def write_pictures() -> None:
    """The scenes as flat drawings, and a table of where and when each was taken."""
    truth = json.loads((HERE / "coco.json").read_text())
    paints = ["#c9a27c", "#6f8fb5", "#8b8f7a", "#a3739a", "#d8c45a"]
    rows = ["file_name,camera,light"]
    (HERE / "street").mkdir(exist_ok=True)
    for entry in truth["images"]:
        night = entry["id"] % 4 == 0
        picture = Image.new("RGB", (WIDTH, HEIGHT), "#1d2638" if night else "#c4d6e6")
        canvas = ImageDraw.Draw(picture)
        canvas.rectangle([0, HEIGHT // 3, WIDTH, HEIGHT], "#23252b" if night else "#5b5e66")
        objects = [o for o in truth["annotations"] if o["image_id"] == entry["id"]]
        for shown in sorted(objects, key=lambda o: -o["area"]):
            canvas.polygon(
                outline(np.array(shown["bbox"])), paints[shown["category_id"] - 1], "#333"
            )
        picture.save(HERE / "street" / entry["file_name"], quality=50, optimize=True)
        camera = ("front", "side", "rear")[entry["id"] % 3]
        rows.append(f"{entry['file_name']},{camera},{'night' if night else 'day'}")
    (HERE / "slices.csv").write_text("\n".join(rows) + "\n")


def write_leaky_split() -> None:
    """Some of the scenes as a YOLO data set, with three leaks, a duplicate and two bad boxes."""
    truth = json.loads((HERE / "coco.json").read_text())
    root = HERE / "leaky"

    def scene(number: int) -> tuple[Image.Image, np.ndarray]:
        """The picture, and a row of class, cx, cy, w and h for each object."""
        objects = [o for o in truth["annotations"] if o["image_id"] == number]
        boxes = np.array([o["bbox"] for o in objects]) / (WIDTH, HEIGHT, WIDTH, HEIGHT)
        boxes[:, :2] += boxes[:, 2:] / 2
        rows = np.column_stack([[o["category_id"] - 1 for o in objects], boxes])
        return Image.open(HERE / "street" / f"street_{number:02d}.jpg"), rows

    def save(split: str, number: int, picture: Image.Image, rows: np.ndarray) -> None:
        for folder in ("images", "labels"):
            (root / folder / split).mkdir(parents=True, exist_ok=True)
        picture.save(root / "images" / split / f"{number:04d}.jpg", quality=70, optimize=True)
        np.savetxt(root / "labels" / split / f"{number:04d}.txt", rows, "%d" + " %.4f" * 4)

    for number in (*range(1, 10), *range(11, 20)):
        save("train" if number < 14 else "val", number, *scene(number))

    picture, rows = scene(1)
    save("val", 101, picture.resize((WIDTH * 3 // 4, HEIGHT * 3 // 4)), rows)
    picture, rows = scene(2)
    rows[:, 1] = 1 - rows[:, 1]
    save("val", 102, ImageOps.mirror(picture), rows)
    picture, rows = scene(4)
    save("val", 103, ImageEnhance.Brightness(picture).enhance(1.2), rows)
    picture, rows = scene(5)
    save("train", 104, picture, rows[:-1])
    picture, rows = scene(21)
    save("train", 105, picture, np.vstack([rows, rows[0], [1, 0.95, 0.8, 0.3, 0.2]]))
    lines = ["train: images/train", "val: images/val", f"names: [{', '.join(STREET)}]"]
    (root / "data.yaml").write_text("\n".join(lines) + "\n")


def write_label_maps(rng: np.random.Generator) -> None:
    """Palette PNGs of a road under a sky. The predictions are a little off, and miss most poles."""
    names = ["sky", "road", "building", "car", "pole"]
    palette = [70, 130, 180, 128, 64, 128, 70, 70, 70, 0, 0, 142, 220, 220, 0] + [0] * 753
    for number in range(8):
        horizon = int(rng.integers(100, 140))
        shapes = [(1, [0, horizon, WIDTH, HEIGHT])]
        for label, width, height, drop, count in (
            (2, 60, 80, 0, 3),
            (3, 50, 25, 50, 2),
            (4, 3, 70, 20, 3),
        ):
            for x in rng.integers(0, WIDTH - width, count):
                shapes.append((label, [x, horizon + drop - height, x + width, horizon + drop]))
        for side in ("truth", "predicted"):
            image = Image.new("P", (WIDTH, HEIGHT))
            image.putpalette(palette)
            canvas = ImageDraw.Draw(image)
            for label, corners in shapes:
                if side == "truth":
                    canvas.rectangle(corners, label)
                elif label != 4 or rng.random() < 0.25:
                    canvas.rectangle((corners + np.tile(rng.integers(-2, 3, 2), 2)).tolist(), label)
            if side == "truth":
                canvas.rectangle([0, HEIGHT - 12, WIDTH, HEIGHT], 255)  # the camera's own bonnet
            (HERE / "maps" / side).mkdir(parents=True, exist_ok=True)
            image.save(HERE / "maps" / side / f"road_{number}.png")
    (HERE / "maps" / "classes.txt").write_text("\n".join(names) + "\n")


def write_anomalies(rng: np.random.Generator) -> None:
    """Plates in MVTec AD's layout, with simulated maps at half size. Most cracks barely show."""
    side, root = 96, HERE / "plates"
    for kind, count, strength in (
        ("good", 14, 0),
        ("dent", 8, 9),
        ("stain", 8, 7),
        ("crack", 4, 2.2),
    ):
        for number in range(count):
            mask = Image.new("L", (side, side))
            x, y, size = *rng.integers(10, 60, 2).tolist(), int(rng.integers(10, 26))
            if kind == "crack":
                ImageDraw.Draw(mask).line(
                    [x, y, x + size // 2, y + size, x + size, y + size], 255, 2
                )
            elif kind != "good":
                ImageDraw.Draw(mask).ellipse(
                    [x, y, x + size, y + size // (1 + (kind == "stain"))], 255
                )
            defect = np.asarray(mask) / 255
            plate = 170 + 60 * gaussian_filter(rng.normal(size=defect.shape), 4) - 70 * defect
            noise = gaussian_filter(rng.normal(size=defect.shape), 4)
            scores = 10 + 11 * noise + strength * gaussian_filter(defect, 2.5)
            files = {
                f"test/{kind}/{number:03}.png": Image.fromarray(plate.astype(np.uint8) // 4 * 4),
                f"maps/{kind}/{number:03}.tiff": Image.fromarray(
                    scores.reshape(48, 2, 48, 2).mean(axis=(1, 3)).astype(np.float32)
                ),
                **({} if kind == "good" else {f"ground_truth/{kind}/{number:03}_mask.png": mask}),
            }
            for name, image in files.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                image.save(root / name)


def write_volumes(rng: np.random.Generator) -> None:
    """An organ with a lesion, laid out as nnU-Net does. One lesion is missed."""
    spacing, root = np.array([0.8, 0.8, 2.5]), HERE / "scans"
    places = np.moveaxis(np.indices((64, 64, 20)), 0, -1) * spacing
    for number in range(6):
        centre, radius = rng.uniform(22, 28, 3), rng.uniform(13, 18)
        spot = centre + rng.uniform(-5, 5, 3)
        for side, error in (("truth", 0), ("predicted", 0.9)):
            organ, lesion = (
                np.linalg.norm(places - own - rng.normal(0, error, 3), axis=-1)
                for own in (centre, spot)
            )
            labels = np.where((lesion < 5) & (not error or number != 3), 2, organ < radius)
            (root / side).mkdir(parents=True, exist_ok=True)
            volume = nibabel.Nifti1Image(labels.astype(np.uint8), np.diag([*spacing, 1]))
            nibabel.save(volume, root / side / f"scan_{number}.nii.gz")
    names = {"labels": {"background": 0, "organ": 1, "lesion": 2}}
    (root / "dataset.json").write_text(json.dumps(names) + "\n")


if __name__ == "__main__":
    write_classifiers(np.random.default_rng(SEED))
    write_scenes(np.random.default_rng(SEED))
    write_pictures()
    write_leaky_split()
    write_label_maps(np.random.default_rng(SEED))
    write_anomalies(np.random.default_rng(SEED))
    write_volumes(np.random.default_rng(SEED))
