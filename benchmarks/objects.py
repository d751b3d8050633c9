"""`segment --per-object` beside panoptica, on synthetic volumes with 100 lesions each.

    python -m benchmarks.objects [--panoptica PYTHON] [--volumes N] [--shrink FACTOR]

panoptica needs an older NumPy, so it has its own environment, which `make bench` creates. Both
programs are timed whole, and panoptica's own calls are also timed without importing or reading.
"""

import argparse
import json
import math
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.timing import evalkit, run

SHAPE = (512, 512, 200)
LESIONS = 100
FIGURES = ("object_tp", "object_fp", "object_fn", "pq")
PANOPTICA = """
import json, pathlib, sys, time
import nibabel, numpy as np, panoptica as p
p.disable_citation_reminder()
evaluator = p.Panoptica_Evaluator(
    p.InputType.SEMANTIC,
    p.ConnectedComponentsInstanceApproximator(p.CCABackend.cc3d),
    p.NaiveThresholdMatching(matching_metric=p.Metric.IOU, matching_threshold=0.5),
    instance_metrics=[p.Metric.IOU],
    global_metrics=[],
)
tp = fp = fn = iou = seconds = 0
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    files = pathlib.Path(sys.argv[2]) / path.name, path
    sides = [np.asarray(nibabel.load(file).dataobj).T for file in files]
    start = time.perf_counter()
    result = evaluator.evaluate(*sides, result_all=False, verbose=False)["ungrouped"]
    tp, fp, fn = tp + result.tp, fp + result.fp, fn + result.fn
    iou += result.tp and result.tp * result.sq
    seconds += time.perf_counter() - start
print(json.dumps([int(tp), int(fp), int(fn), float(iou / (tp + (fp + fn) / 2)), seconds]))
"""
WRITE = "import sys; from benchmarks.objects import write_volumes; write_volumes(*sys.argv[1:])"


def write_volumes(folder: str, volumes: str, shrink: str) -> None:
    """Write balls of many sizes. The prediction moves them, and misses or invents a tenth."""
    import nibabel
    import numpy as np

    rng = np.random.default_rng(0)
    shape = np.array(SHAPE) // int(shrink)
    for number in range(int(volumes)):
        centres = rng.uniform(0, shape, (LESIONS, 3))
        radii = np.exp(rng.uniform(math.log(2), math.log(16), LESIONS)) / math.sqrt(int(shrink))
        moved = centres + rng.normal(0, 0.7, centres.shape)
        moved[: LESIONS // 10] = rng.uniform(0, shape, (LESIONS // 10, 3))
        for side, side_centres in (("truth", centres), ("predicted", moved)):
            labels = np.zeros(shape, np.uint8, order="F")
            for centre, radius in zip(side_centres, radii, strict=True):
                start = np.clip(centre - radius, 0, shape).astype(int)
                stop = np.clip(centre + radius + 1, 0, shape).astype(int)
                box = tuple(map(slice, start, stop))
                squares = sum((at - c) ** 2 for at, c in zip(np.ogrid[box], centre, strict=True))
                labels[box] |= squares < radius**2
            Path(folder, side).mkdir(exist_ok=True)
            image = nibabel.Nifti1Image(labels, np.diag([0.8, 0.8, 1.5, 1]))
            nibabel.save(image, Path(folder, side, f"{number}.nii.gz"))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--panoptica", default="build/panoptica/bin/python")
    parser.add_argument("--volumes", type=int, default=3)
    parser.add_argument("--shrink", type=int, default=1, help="divides the length of each axis")
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # Another process writes them, because a child's peak memory starts from its parent's.
        run([sys.executable, "-c", WRITE, folder, str(args.volumes), str(args.shrink)])
        sides = [f"{folder}/truth", f"{folder}/predicted"]
        command = evalkit("segment", *sides, "--per-object", "--device", "cpu", "--format", "json")
        runs = [run(command) for _ in range(args.rounds)]
        peer_runs = [run([args.panoptica, "-c", PANOPTICA, *sides]) for _ in range(args.rounds)]

    metrics = json.loads(runs[0].output)["metrics"]
    answers = [json.loads(each.output.splitlines()[-1]) for each in peer_runs]
    for name, value in zip(FIGURES, answers[0], strict=False):
        if not math.isclose(metrics[name], value, abs_tol=1e-9):
            sys.exit(f"{name} is {metrics[name]}, and panoptica gives {value}")
    calls = median(answer[-1] for answer in answers)
    size = " x ".join(str(length // args.shrink) for length in SHAPE)
    print(f"\nobjects: {args.volumes} volumes of {size}; both give {answers[0][:-1]}")
    for name, timed in (("evalkit", runs), ("panoptica", peer_runs)):
        seconds = median(each.seconds for each in timed)
        memory = max(each.mebibytes for each in timed)
        print(f"  {name:26} {seconds:6.2f} s {seconds / calls:5.2f}x {memory:6.0f} MiB")
    print(f"  {'panoptica, its calls alone':26} {calls:6.2f} s {1:5.2f}x")


if __name__ == "__main__":
    main()
