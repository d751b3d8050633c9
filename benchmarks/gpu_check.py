"""python -m benchmarks.gpu_check [FILE] [--rehearse]

The parity tests on CUDA, and CPU against GPU timings. It needs no network.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from statistics import median

import numpy as np
import torch

import evalkit as library
from benchmarks.__main__ import INPUTS, workload
from benchmarks.timing import evalkit, run
from evalkit.compute.devices import processor_name

ROOT = Path(__file__).parent.parent
ROUNDS, TEST_SECONDS, WITHIN = 3, 240, 1e-12
SCALES = {"masks": 0.1, "maps": 0.2}  # writing these in full would take most of the time


def parity_tests(variant: str) -> tuple[bool, str]:
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--ignore=tests/integration"]
    try:
        result = subprocess.run(
            [*command, "-k", variant],
            cwd=ROOT,
            capture_output=True,
            text=True,
            timeout=TEST_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return False, f"They did not finish in {TEST_SECONDS} s."
    lines = result.stdout.splitlines()
    return result.returncode == 0, "\n".join(lines[-60:] if result.returncode else lines[-1:])


def agree(ours: dict, theirs: dict) -> bool:
    values = ([np.nan if v is None else v for v in side.values()] for side in (ours, theirs))
    return np.allclose(*values, rtol=0, atol=WITHIN, equal_nan=True)


def commands(device: str) -> Iterator[tuple[str, float, float, bool]]:
    """Whole processes, from files to answer."""
    for task, kind, names in INPUTS:
        files = [workload(kind, SCALES.get(kind, 1)) / name for name in names]
        seconds, metrics = [], []
        for flags in (("--device", "cpu"), ("--device", device, "--backend", "torch")):
            runs = [run(evalkit(task, *files, *flags, "--format", "json")) for _ in range(ROUNDS)]
            seconds.append(median(r.seconds for r in runs))
            metrics.append(json.loads(runs[0].output)["metrics"])
        yield f"`{task}` on `{kind}` at scale {SCALES.get(kind, 1)}", *seconds, agree(*metrics)


def accumulator(device: str) -> tuple[str, float, float, bool]:
    """`compute()` alone, with the batches on the device already."""
    sides = [torch.from_numpy(np.load(workload("logits") / n)) for n in ("preds.npy", "labels.npy")]
    seconds, metrics = [], []
    for place, backend in (("cpu", "numpy"), (device, "torch")):
        own = library.ClassificationAccumulator(device=place, backend=backend)
        for batch in zip(*(side.to(place).split(256) for side in sides), strict=True):
            own.update(*batch)
        metrics.append(own.compute().metrics)
        start = time.perf_counter()
        own.compute()
        seconds.append(time.perf_counter() - start)
    return "`ClassificationAccumulator.compute` on `logits`", *seconds, agree(*metrics)


def model_speed(device: str) -> tuple[str, float, float, bool]:
    command = evalkit("speed", ROOT / "sample_data/model.py", "--batch-size", 32, "--seconds", 1)
    metrics = [
        json.loads(run([*command, "--device", place, "--format", "json"]).output)["metrics"]
        for place in ("cpu", device)
    ]
    seconds = (own["latency_p50_ms"] / 1000 for own in metrics)
    return "`speed`: one call at batch size 32", *seconds, metrics[0]["macs"] == metrics[1]["macs"]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=Path("build/gpu-check.md"))
    parser.add_argument("--rehearse", action="store_true", help="with torch on the CPU as the GPU")
    args = parser.parse_args()
    if not (args.rehearse or torch.cuda.is_available()):
        sys.exit(
            f"torch {torch.__version__} finds no GPU. Install a build for CUDA, or --rehearse."
        )
    device, start = "cpu" if args.rehearse else "cuda", time.perf_counter()
    card = "a rehearsal without a GPU" if args.rehearse else torch.cuda.get_device_name()
    args.file.parent.mkdir(parents=True, exist_ok=True)
    with args.file.open("w") as file:

        def say(text: str) -> None:
            for stream in (sys.stdout, file):
                print(text, file=stream, flush=True)

        say(f"# GPU check: {card}\n")
        say(f"{processor_name()}; torch {torch.__version__}; evalkit {library.__version__}\n")
        passed, outcome = parity_tests("test_launches" if args.rehearse else "cuda")
        say(f"Parity tests:\n\n```\n{outcome}\n```\n")
        say("| Work | CPU | GPU | Same results |\n|---|---|---|---|")
        for title, cpu, gpu, same in chain(
            commands(device), (measure(device) for measure in (accumulator, model_speed))
        ):
            say(f"| {title} | {cpu:.3g} s | {gpu:.3g} s | {'yes' if same else 'NO'} |")
            passed &= same
        say(f"\n{'Passed' if passed else 'FAILED'} in {time.perf_counter() - start:.0f} s.")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
