"""python -m benchmarks.predict_loop [--network small] [--pictures N] [--rounds N] [--device cuda]

Times `evalkit predict` against a plain DataLoader loop, as whole processes on synthetic JPEGs.
With ResNet-18 the network takes most of the time, and with the small one the decoding does.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from pyarrow import parquet

from benchmarks.timing import evalkit, python, race
from evalkit.compute.threads import thread_count

PICTURES = {"resnet18": 224, "small": 1024}
PICTURE_SIZE = 500, 375  # usual in ImageNet
MOST_WORKERS = 8  # as in `predict`
MODEL_FILE = """
import numpy as np, torch
from PIL import Image
from torch import nn

def conv(inputs, outputs, size, stride):
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))

class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        first, second = conv(inputs, outputs, 3, stride), conv(outputs, outputs, 3, 1)
        self.path = nn.Sequential(first, nn.ReLU(), second)
        self.skip = conv(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()
    def forward(self, x):
        return (self.path(x) + self.skip(x)).relu()

def head(width):
    return nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 1000)

def resnet18():
    torch.manual_seed(0)
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = conv(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    return nn.Sequential(*stem, *map(Block, widths, widths[1:]), *head(512))

def small():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 16, 8, 8), nn.ReLU(), *head(16))

def preprocess(image):
    image = image.resize((341, 256), Image.Resampling.BILINEAR).crop((58, 16, 282, 240))
    return (torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255 - 0.45) / 0.225
"""
PLAIN_LOOP = """
import pathlib, sys
import numpy as np, torch
from PIL import Image
folder, network, device, workers = sys.argv[1:]
sys.path.insert(0, folder)
import model

class Pictures(torch.utils.data.Dataset):
    paths = sorted(pathlib.Path(folder, "val").iterdir())
    def __len__(self):
        return len(self.paths)
    def __getitem__(self, n):
        return model.preprocess(Image.open(self.paths[n]).convert("RGB"))

net = getattr(model, network)().eval().to(device)
loader = torch.utils.data.DataLoader(Pictures(), 32, num_workers=int(workers))
with torch.inference_mode():
    scores = torch.cat([net(batch.to(device)).cpu() for batch in loader])
np.save(f"{folder}/plain.npy", scores.numpy())
"""


def write_pictures(folder: Path, count: int) -> None:
    """Smooth noise, which compresses about as a photograph does."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for n in range(count):
        coarse = Image.fromarray(random.integers(0, 256, (60, 80, 3), np.uint8))
        coarse.resize(PICTURE_SIZE).save(folder / f"{n:06}.jpg", quality=90)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--network", choices=list(PICTURES), default="resnet18")
    parser.add_argument("--pictures", type=int)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    count = args.pictures or PICTURES[args.network]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_pictures(folder / "val", count)
        (folder / "model.py").write_text(MODEL_FILE)
        model = f"{folder}/model.py:{args.network}"
        output = folder / "preds.parquet"
        workers = min(thread_count(), MOST_WORKERS)
        commands = {
            "evalkit predict": evalkit(
                "predict", model, folder / "val", "-o", output, "--device", args.device
            ),
            "plain DataLoader loop": python(PLAIN_LOOP, folder, args.network, args.device, workers),
        }
        title = f"{args.network} on {count:,} pictures, on {args.device}"
        race(title, commands, args.rounds, ["plain DataLoader loop"])
        scores = np.column_stack(parquet.read_table(output).columns[1:])
        difference = np.abs(scores - np.load(folder / "plain.npy")).max()
        print(f"  the scores differ by at most {difference:.1e}")


if __name__ == "__main__":
    main()
