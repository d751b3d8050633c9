"""Synthetic pictures, and small models whose right answers on them are known."""

from pathlib import Path

import numpy as np
from PIL import Image

from commands import invoke, write_json
from model_files import HEADER

COLOURS = ["red", "green", "blue"]  # the models' order, which is not the alphabet's
TO_TENSOR = """
import numpy as np
def to_tensor(image): return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255
"""
CLASSES = f"classes = {COLOURS}\n"
SQUEEZED = "def preprocess(image): return to_tensor(image.resize((32, 32)))\n"
# In training mode its dropout would spoil the answers.
CLASSIFIER = """
class Net(nn.Module):
    def forward(self, x): return F.dropout(9 * x.mean((2, 3)) - 2, 0.9, self.training)
"""
# A box around each colour's pixels, as torchvision's detectors give them, and one weak box.
DETECTOR = """
class Net(nn.Module):
    def forward(self, images): return [self.find(image) for image in images]
    def find(self, image):
        boxes, labels, masks = [[0, 0, 2, 2]], [0], [image[0] < 0]
        for label, channel in enumerate(image):
            mask = channel - image.min(0).values > 0.25
            if mask.any():
                ys, xs = mask.nonzero().T
                boxes.append([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1])
                labels.append(label)
                masks.append(mask)
        scores = torch.tensor([0.002] + [0.9] * (len(boxes) - 1))
        objects = {"boxes": torch.tensor(boxes), "labels": torch.tensor(labels), "scores": scores}
        return objects | ({"masks": torch.stack(masks)[:, None].float()} if MASKS else {})
MASKS = False
"""
# The three colours, and then the background.
SEGMENTER = """
class Net(nn.Module):
    def forward(self, x): return torch.cat([x - x.amin(1, True), x[:, :1] * 0 + 0.25], 1)
"""
# For each picture: its width and height, and the colour and xywh box of its one object.
SCENES = [
    ((128, 64), "red", [16, 8, 64, 32]),
    ((64, 128), "green", [8, 32, 32, 64]),
    ((128, 128), "blue", [64, 16, 48, 96]),
    ((128, 64), "green", [64, 16, 48, 40]),
]


def write_model(*parts, name="model.py"):
    Path(name).write_text("".join([HEADER, TO_TENSOR, *parts]))
    return name


def write_class_folders(count=9):
    """val/, in which every picture has its folder's colour but the first, and its own size."""
    for n in range(count):
        colour = COLOURS[n % 3]
        Path("val", colour).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20 + n, 30), colour if n else "blue").save(f"val/{colour}/{n // 3}.png")
    return "val"


def write_scenes():
    """The scenes in images/, with their truth as gt.json, data.yaml and the label maps truth/."""
    true_names = sorted(COLOURS)
    coco = {"images": [], "annotations": []}
    coco["categories"] = [{"id": 10 + n, "name": name} for n, name in enumerate(true_names)]
    for folder in ("images", "labels", "truth"):
        Path(folder).mkdir()
    for n, ((width, height), colour, (x, y, w, h)) in enumerate(SCENES):
        label = true_names.index(colour)
        pixels = np.zeros((height, width, 3), np.uint8)
        pixels[y : y + h, x : x + w, COLOURS.index(colour)] = 128
        Image.fromarray(pixels).save(f"images/{n}.png")
        labels = np.where(pixels.any(axis=2), label + 1, 0).astype(np.uint8)
        Image.fromarray(labels).save(f"truth/{n}.png")
        line = f"{label} {(x + w / 2) / width} {(y + h / 2) / height} {w / width} {h / height}"
        Path(f"labels/{n}.txt").write_text(line)
        image = {"id": 7 - n, "file_name": f"{n}.png", "width": width, "height": height}
        coco["images"].append(image)
        outline = [x, y, x + w, y, x + w, y + h, x, y + h]
        record = {"image_id": 7 - n, "category_id": 10 + label, "bbox": [x, y, w, h]}
        coco["annotations"].append(record | {"id": n + 1, "segmentation": [outline]})
    write_json("gt.json", coco)
    Path("data.yaml").write_text(f"val: images\nnames: {true_names}\n")


def predict(*args):
    """Run the command, and return the words of the one that it says to run next."""
    result = invoke("predict", *args)
    assert result.exit_code == 0, result.stderr
    return result.stdout.splitlines()[-1].split()[1:]


def saved_scores(path):
    """The pictures' names, the columns' names and the scores in a classifier's file."""
    from pyarrow import parquet

    columns = parquet.read_table(path).to_pydict()
    pictures = columns.pop("image")
    return pictures, list(columns), np.array(list(columns.values())).T
