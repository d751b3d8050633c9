"""python -m benchmarks.gpu_check [PART...] [--rounds N] [--output FILE] [--rehearse]

The parity tests on CUDA, and whole commands with `--device cpu` against `auto`, on synthetic data.
It needs no network. `gpu_host.sh` runs it where evalkit is not installed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import TextIO

import numpy as np
import torch
from pyarrow import parquet

import evalkit as library
from benchmarks import predict_loop
from benchmarks.__main__ import workload
from benchmarks.timing import Command, CommandFailed, evalkit, python, run
from evalkit import _native
from evalkit.compute.devices import processor_name
from evalkit.compute.threads import thread_count
from evalkit.report import provenance

ROOT = Path(__file__).parent.parent
PARTS = ("tests", "usual", "tenfold", "models")
TEST_SECONDS = 480
METRIC_TOLERANCE = 1e-12
SCORE_TOLERANCE = 1e-2  # a GPU's convolutions round to TF32
FIELDS = "image=image_id,class=category_id,x=bbox[0],y=bbox[1],w=bbox[2],h=bbox[3],score=score"
# Each workload's scale as usual, and in a rehearsal. Ten times all of the masks, or of the anomaly
# maps, would take many minutes to write.
SCALES = {
    "boxes": (1, 0.004),
    "masks": (0.1, 0.002),
    "logits": (1, 0.004),
    "maps": (1, 0.002),
    "lesions": (1, 0.02),
    "channels": (1, 0.02),
    "anomalies": (0.2, 0.014),
}
# The workload, the command, its two files and its options.
COMMANDS = [
    ("boxes", "detect", "gt.json dets.json", []),
    ("boxes", "detect", "gt.json dets.json", ["--fields", FIELDS]),
    ("boxes", "diff", "dets.json dets.json", []),
    ("masks", "segment", "gt.json dets.json", []),
    ("logits", "classify", "preds.npy labels.npy", []),
    ("logits", "diff", "labels.npy preds.npy", []),
    ("maps", "segment", "truth predicted", []),
    ("maps", "diff", "truth predicted", []),
    ("lesions", "segment", "truth predicted", ["--per-object"]),
    ("channels", "segment", "truth predicted", ["--multilabel"]),
    ("anomalies", "anomaly", "truth maps", []),
]
EXPORT = """
import runpy, sys, torch
network = runpy.run_path(sys.argv[1])["resnet18"]().eval()
options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}, "dynamo": False}
torch.onnx.export(network, torch.zeros(1, 3, 224, 224), sys.argv[2], **options)
"""


@dataclass(frozen=True)
class Comparison:
    cpu_seconds: float
    auto_seconds: float
    device: str  # where `auto` computed
    agrees: bool


def same_metrics(cpu: dict, auto: dict) -> bool:
    """Whether the names are equal, the same ones are null, and the others are close."""
    if list(cpu) != list(auto):
        return False
    values = [np.array(list(side.values()), float) for side in (cpu, auto)]
    return np.allclose(*values, rtol=METRIC_TOLERANCE, atol=METRIC_TOLERANCE, equal_nan=True)


def saved_scores(path: Path) -> np.ndarray:
    return np.column_stack(parquet.read_table(path).columns[1:])


def predicted_on(path: Path) -> str:
    """The device that `predict` recorded in its output."""
    metadata = parquet.read_schema(path).metadata
    return json.loads(metadata[provenance.KEY.encode()])["device"]


class GpuCheck:
    """Runs the parts, and writes each result at once, so that a run cut short leaves them."""

    def __init__(self, file: TextIO, rounds: int, is_rehearsal: bool) -> None:
        self.file = file
        self.rounds = rounds
        self.is_rehearsal = is_rehearsal
        self.device = "cpu" if is_rehearsal else "cuda"
        self.passed = True
        self._notes: list[str] = []

    def say(self, text: str) -> None:
        for stream in (sys.stdout, self.file):
            print(text, file=stream, flush=True)

    def tests(self) -> None:
        """The tests that have a variant for CUDA. A rehearsal runs a few of their CPU variants."""
        command = [sys.executable, "-m", "pytest", "-q", "-rfEs", "--tb=short"]
        command += ["-p", "benchmarks.absent_peers", "--ignore=tests/integration"]
        command += ["-k", "test_launches" if self.is_rehearsal else "cuda"]
        if find_spec("xdist") and not self.is_rehearsal:
            command += ["-n", "4"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        try:
            result = subprocess.run(command, cwd=ROOT, timeout=TEST_SECONDS, check=False, **pipes)
            output = result.stdout.decode()
            self.passed &= result.returncode == 0
        except subprocess.TimeoutExpired as error:
            output = f"{(error.stdout or b'').decode()}\nThey did not finish in {TEST_SECONDS} s."
            self.passed = False
        self.say(f"\n## Parity tests\n\n```\n{output.strip()}\n```")

    def usual(self) -> None:
        self._commands("The usual size", 1)

    def tenfold(self) -> None:
        self._commands("Ten times the size", 10)

    def models(self) -> None:
        self._begin_table("Models and accumulators")
        self._row("`ClassificationAccumulator.compute`", self._accumulator)
        self._row("`speed`: one call at batch size 32", self._speed)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "model.py").write_text(predict_loop.MODEL_FILE)
            counts = [2] if self.is_rehearsal else [200, 2000]
            for count in counts:
                pictures = folder / str(count)
                predict_loop.write_pictures(pictures, count)
                title = f"`predict`: ResNet-18 on {count:,} pictures"
                self._row(title, self._predict, f"{folder}/model.py:resnet18", pictures)
            if problem := self._onnx_problem():
                self._notes.append(f"Skipped `predict` with ONNX: {problem}.")
            else:
                self._row(f"{title}, from ONNX", self._predict_onnx, pictures)
        self._end_table()

    def _begin_table(self, title: str) -> None:
        self.say(f"\n## {title}\n")
        self.say("| Work | `cpu` | `auto` | `auto` ran on | Same results |\n|---|---|---|---|---|")

    def _row(self, title: str, compare: Callable[..., Comparison], *arguments: object) -> None:
        """Add a comparison. One that fails leaves its error output, and the others go on."""
        try:
            row = compare(*arguments)
        except (CommandFailed, RuntimeError, library.InputError) as error:
            self.say(f"| {title} | | | | FAILED |")
            self._notes.append(f"{title} failed:\n\n```\n{error}\n```")
            self.passed = False
            return
        # `auto` falls back to the CPU when a GPU fails, and the results would then agree.
        used_device = row.device.startswith(self.device)
        device = row.device if used_device else f"{row.device}, NOT THE GPU"
        times = f"{row.cpu_seconds:.3g} s | {row.auto_seconds:.3g} s"
        self.say(f"| {title} | {times} | {device} | {'yes' if row.agrees else 'NO'} |")
        self.passed &= row.agrees and used_device

    def _end_table(self) -> None:
        for note in self._notes:
            self.say(f"\n{note}")
        self._notes.clear()

    def _scale(self, kind: str, times: int) -> float:
        usual, rehearsed = SCALES[kind]
        return round((rehearsed if self.is_rehearsal else usual) * times, 6)

    def _commands(self, heading: str, times: int) -> None:
        scales = {kind: self._scale(kind, times) for kind in SCALES}
        with ThreadPoolExecutor(thread_count()) as writers:
            folders = dict(zip(scales, writers.map(workload, scales, scales.values()), strict=True))
        self._begin_table(heading)
        for kind, name, files, options in COMMANDS:
            command = evalkit(name, *(folders[kind] / file for file in files.split()), *options)
            title = f"`{' '.join([name, *options[:1]])}` on `{kind}` at scale {scales[kind]:g}"
            self._row(title, self._evaluate, command)
        self._end_table()

    def _timed(self, command: Command) -> tuple[float, str]:
        """The median time of the whole process, and what it printed."""
        runs = [run(command) for _ in range(self.rounds)]
        return median(each.seconds for each in runs), runs[0].output

    def _evaluate(self, command: Command) -> Comparison:
        command = [*command, "--format", "json"]
        stand_in = ["--backend", "torch"] if self.is_rehearsal else []
        cpu_seconds, cpu_output = self._timed([*command, "--device", "cpu"])
        auto_seconds, auto_output = self._timed([*command, "--device", "auto", *stand_in])
        cpu = json.loads(cpu_output)
        auto = json.loads(auto_output)
        agrees = same_metrics(cpu["metrics"], auto["metrics"])
        return Comparison(cpu_seconds, auto_seconds, auto["settings"]["device"], agrees)

    def _accumulator(self) -> Comparison:
        """`compute()` alone, with the batches on the device already."""
        folder = workload("logits", self._scale("logits", 1))
        sides = [torch.from_numpy(np.load(folder / name)) for name in ("preds.npy", "labels.npy")]
        seconds = []
        reports = []
        for device, backend in (("cpu", "numpy"), (self.device, "torch")):
            accumulator = library.ClassificationAccumulator(device=device, backend=backend)
            for batch in zip(*(side.to(device).split(256) for side in sides), strict=True):
                accumulator.update(*batch)
            reports.append(accumulator.compute().to_dict())
            start = time.perf_counter()
            accumulator.compute()
            seconds.append(time.perf_counter() - start)
        cpu, auto = reports
        agrees = same_metrics(cpu["metrics"], auto["metrics"])
        return Comparison(*seconds, auto["settings"]["device"], agrees)

    def _speed(self) -> Comparison:
        model = ROOT / "sample_data/model.py"
        command = evalkit("speed", model, "--batch-size", 32, "--seconds", 1, "--format", "json")
        cpu, auto = (json.loads(run([*command, "--device", d]).output) for d in ("cpu", "auto"))
        seconds = [report["metrics"]["latency_p50_ms"] / 1000 for report in (cpu, auto)]
        agrees = cpu["metrics"]["macs"] == auto["metrics"]["macs"]
        return Comparison(*seconds, auto["settings"]["device"], agrees)

    def _predict(self, model: object, pictures: Path, *options: object) -> Comparison:
        output = pictures.with_suffix(".parquet")
        command = evalkit("predict", model, pictures, "-o", output, *options)
        cpu_seconds, _ = self._timed([*command, "--device", "cpu"])
        cpu_scores = saved_scores(output)
        auto_seconds, _ = self._timed([*command, "--device", "auto"])
        agrees = np.allclose(cpu_scores, saved_scores(output), rtol=0, atol=SCORE_TOLERANCE)
        return Comparison(cpu_seconds, auto_seconds, predicted_on(output), agrees)

    def _predict_onnx(self, pictures: Path) -> Comparison:
        source = pictures.parent / "model.py"
        export = source.with_suffix(".onnx")
        run(python(EXPORT, source, export))
        return self._predict(export, pictures, "--preprocess", source)

    def _onnx_problem(self) -> str:
        if not (find_spec("onnx") and find_spec("onnxruntime")):
            return "onnx or onnxruntime is not installed"
        import onnxruntime

        if f"{self.device.upper()}ExecutionProvider" not in onnxruntime.get_available_providers():
            return "onnxruntime-gpu is not installed"
        return ""


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
    parser.add_argument("--rounds", type=int, default=3, help="how often each command is timed")
    parser.add_argument("--output", type=Path, default=Path("build/gpu-check.md"))
    parser.add_argument("--rehearse", action="store_true", help="tiny, with torch on the CPU")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    if args.rehearse and torch.cuda.is_available():
        parser.error("a rehearsal is for the CPU. Set CUDA_VISIBLE_DEVICES=-1.")
    if not (args.rehearse or torch.cuda.is_available()):
        parser.error(f"torch {torch.__version__} finds no GPU. Use a CUDA build, or --rehearse.")

    start = time.perf_counter()
    card = "a rehearsal without a GPU" if args.rehearse else torch.cuda.get_device_name()
    args.output.parent.mkdir(parents=True, exist_ok=True)
    with args.output.open("w") as file:
        check = GpuCheck(file, 1 if args.rehearse else args.rounds, args.rehearse)
        check.say(f"# GPU check: {card}\n")
        check.say(f"{processor_name()}, {thread_count()} threads. Python {sys.version.split()[0]},")
        check.say(f"torch {torch.__version__}, evalkit {library.__version__} ({_native.status()}).")
        for part in args.parts or PARTS:
            getattr(check, part)()
        verdict = "Passed" if check.passed else "FAILED"
        check.say(f"\n{verdict} in {time.perf_counter() - start:.0f} s.")
    sys.exit(not check.passed)


if __name__ == "__main__":
    main()
