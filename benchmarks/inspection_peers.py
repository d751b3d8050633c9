"""The peers of `anomaly` and of `segment --per-case`.

    python -m benchmarks.inspection_peers PEER FOLDER

Each prints its answer, and the seconds of its own calls alone, without importing or reading.
"""

import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image


def _masks_and_maps(folder: Path) -> list[np.ndarray]:
    sides = (sorted((folder / side).glob("*/*")) for side in ("truth", "maps"))
    masks, maps = (np.stack([np.asarray(Image.open(path)) for path in paths]) for paths in sides)
    return [masks > 0, maps]


def scikit_learn(folder: Path) -> tuple[float, float]:
    from sklearn.metrics import roc_auc_score

    masks, maps = _masks_and_maps(folder)
    start = time.perf_counter()
    return roc_auc_score(masks.ravel(), maps.ravel()), time.perf_counter() - start


def pyaupro(folder: Path) -> tuple[float, float]:
    import torch
    from pyaupro import PerRegionOverlap, auc_compute

    masks, maps = map(torch.from_numpy, _masks_and_maps(folder))
    start, metric = time.perf_counter(), PerRegionOverlap()
    metric.update(maps, masks.to(torch.uint8))
    return float(auc_compute(*metric.compute(), limit=0.3)), time.perf_counter() - start


def monai(folder: Path) -> tuple[float, float]:
    """Only HD95, one class at a time. Each further distance would take as long again."""
    import nibabel
    import torch
    from monai.metrics import compute_hausdorff_distance

    distances, seconds = [], 0.0
    for path in sorted((folder / "truth").iterdir()):
        images = nibabel.load(folder / "predicted" / path.name), nibabel.load(path)
        sides = [np.ascontiguousarray(image.dataobj) for image in images]
        spacing = list(map(float, images[1].header.get_zooms()))
        for label in range(1, sides[1].max() + 1):
            masks = [torch.from_numpy(side == label)[None, None] for side in sides]
            start = time.perf_counter()
            distances.append(
                float(compute_hausdorff_distance(*masks, True, percentile=95, spacing=spacing))
            )
            seconds += time.perf_counter() - start
    return float(np.mean(distances)), seconds


if __name__ == "__main__":
    peers = {"scikit-learn": scikit_learn, "pyaupro": pyaupro, "monai": monai}
    print(*peers[sys.argv[1]](Path(sys.argv[2])))
