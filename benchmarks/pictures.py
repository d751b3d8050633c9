"""python -m benchmarks.pictures [--pictures N] [--side PIXELS] [--fixed-camera] [--rounds N]

Times `evalkit data` on synthetic JPEG pictures, beside only decoding them at a reduced size.
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageOps

from benchmarks.timing import evalkit, python, race, run
from evalkit.compute.threads import thread_count

DATA = Path(__file__).parent / "data"
CLASSES = 10
VAL_EVERY = 5
LEAK_EVERY = 100  # so 5% of the validation pictures are copies
CHANGES = (
    lambda picture: picture,
    lambda picture: picture.resize((picture.width * 3 // 4, picture.height * 3 // 4)),
    ImageOps.mirror,
    lambda picture: ImageEnhance.Brightness(picture).enhance(1.15),
)
DECODE = """
import glob, sys
from concurrent.futures import ThreadPoolExecutor
from PIL import Image
def decode(paths):
    for path in paths:
        with Image.open(path) as picture:
            picture.draft("L", (32, 32))
            picture.convert("L").resize((32, 32), Image.Resampling.BILINEAR)
paths = glob.glob(sys.argv[1] + "/*/*/*.jpg")
with ThreadPoolExecutor(int(sys.argv[2])) as pool:
    list(pool.map(decode, [paths[n : n + 32] for n in range(0, len(paths), 32)]))
"""


class Painter:
    """Paints a picture from its number. Enlarged noise is cheap, and a shared grain adds detail."""

    def __init__(self, side: int, fixed_camera: bool) -> None:
        self.size = side, side * 3 // 4
        self.fixed_camera = fixed_camera
        grain = np.random.default_rng(0).integers(0, 16, (self.size[1], side, 3), np.uint8)
        self.backdrop = Image.fromarray(grain)
        if fixed_camera:
            part = [side // 5, side // 12, side * 4 // 5, side * 2 // 3]
            ImageDraw.Draw(self.backdrop).ellipse(part, (130, 130, 130))

    def paint(self, number: int) -> Image.Image:
        """With a fixed camera, all show one part, and differ only in a faint mottling."""
        rng = np.random.default_rng([1, number])
        if self.fixed_camera:
            blots = rng.integers(40, 64, (18, 24, 1), np.uint8).repeat(3, axis=2)
        else:
            blots = rng.integers(0, 200, (9, 12, 3), np.uint8)
        enlarged = Image.fromarray(blots).resize(self.size, Image.Resampling.BILINEAR)
        return ImageChops.add(enlarged, self.backdrop)


def write_dataset(pictures: int, side: int, fixed_camera: bool) -> Path:
    """A folder for each split and class. It is kept for later runs."""
    root = DATA / f"pictures-{pictures}-{side}{'-fixed-camera' if fixed_camera else ''}"
    finished = root / ".finished"
    if finished.exists():
        return root
    painter = Painter(side, fixed_camera)

    def write(number: int) -> None:
        split = "train" if number % VAL_EVERY else "val"
        if number % LEAK_EVERY:
            picture = painter.paint(number)
        else:
            change = CHANGES[number // LEAK_EVERY % len(CHANGES)]
            picture = change(painter.paint(number + 1))
        folder = root / split / f"class_{(number - 1) // VAL_EVERY % CLASSES}"
        folder.mkdir(parents=True, exist_ok=True)
        picture.save(folder / f"{number}.jpg", quality=85 if split == "train" else 75)

    with ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(write, range(pictures)))
    finished.touch()
    return root


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--pictures", type=int, default=5000)
    parser.add_argument("--side", type=int, default=480, help="the width of each picture")
    parser.add_argument("--fixed-camera", action="store_true", help="all pictures look alike")
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    root = write_dataset(args.pictures, args.side, args.fixed_camera)

    command = evalkit("data", root, "--format", "json")
    report = json.loads(run(command).output)  # this also brings the files into the cache
    leaks = [row for table in report["tables"] if table["name"] == "leaks" for row in table["rows"]]
    planted = sum(int(Path(row["image"]).stem) % LEAK_EVERY == 0 for row in leaks)
    false = len(leaks) - planted + report["metrics"]["duplicate_images"]

    commands = {"evalkit data": command, "decoding alone": python(DECODE, root, thread_count())}
    race(f"{args.pictures:,} pictures, {args.side} wide", commands, args.rounds, ["decoding alone"])
    print(f"  {planted:,} of {len(range(0, args.pictures, LEAK_EVERY)):,} leaks, {false:,} false")


if __name__ == "__main__":
    main()
