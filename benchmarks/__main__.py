"""python -m benchmarks [NAME...] [--rounds N] [--device cuda]"""

import argparse
import importlib.util
import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.timing import Command, evalkit, python, race, run

DATA = Path(__file__).parent / "data"
PEERS = ["ultrafast_pycocotools", "hotcoco"]
PEER = """
import importlib, sys
peer = importlib.import_module(sys.argv[1])
truth = peer.COCO(sys.argv[2])
results = truth.loadRes(sys.argv[3])
run = peer.COCOeval(truth, results, sys.argv[4], lvis_style=sys.argv[5] == "lvis")
run.evaluate(); run.accumulate(); run.summarize()
print(float(run.stats[0]))
"""
DECODE = """
import concurrent.futures, os, pathlib, sys, numpy, PIL.Image
paths = [path for folder in sys.argv[1:] for path in pathlib.Path(folder).iterdir()]
with concurrent.futures.ThreadPoolExecutor(min(os.cpu_count(), 16)) as pool:
    list(pool.map(lambda path: numpy.asarray(PIL.Image.open(path)).shape, paths))
"""
TORCH_TIMER = """
import runpy, sys, torch
from torch.utils.benchmark import Timer
model = runpy.run_path(sys.argv[1])["DefectNet"]().eval().to(sys.argv[2])
x = torch.randn(8, 3, 224, 224, device=sys.argv[2])
wait = "; torch.cuda.synchronize()" if x.is_cuda else ""
timer = Timer("model(x)" + wait, globals={"model": model, "x": x, "torch": torch}, num_threads=2)
with torch.inference_mode():
    timer.blocked_autorange(min_run_time=0.5)
    print(timer.blocked_autorange(min_run_time=2).median * 1000)
"""


def workload(kind: str, scale: int = 1) -> Path:
    """Written once, by another process: a child's peak memory starts from its parent's."""
    folder = DATA / f"{kind}-{scale}"
    if not (folder / "complete").exists():
        run([sys.executable, "-m", "benchmarks.workloads", kind, str(folder), str(scale)])
        (folder / "complete").touch()
    return folder


def on_devices(args: argparse.Namespace, *arguments: object) -> dict[str, Command]:
    devices = dict.fromkeys(["cpu", args.device])
    return {f"evalkit on {device}": evalkit(*arguments, "--device", device) for device in devices}


def metric(command: Command, name: str) -> float:
    return json.loads(run([*command, "--format", "json"]).output)["metrics"][name]


def check_agreement(answers: dict[str, float]) -> None:
    if max(answers.values()) - min(answers.values()) > 1e-12:
        sys.exit(f"the answers differ: {answers}")


def coco(kind: str, args: argparse.Namespace) -> None:
    files = [workload(kind) / name for name in ("gt.json", "dets.json")]
    task, iou_type = ("segment", "segm") if kind == "masks" else ("detect", "bbox")
    protocol = "lvis" if kind == "lvis" else "coco"
    ours = on_devices(args, task, *files, "--protocol", protocol)
    peers = {
        p: python(PEER, p, *files, iou_type, protocol) for p in PEERS if importlib.util.find_spec(p)
    }
    check_agreement(
        {name: metric(command, "map") for name, command in ours.items()}
        | {name: float(run(command).output.split()[-1]) for name, command in peers.items()}
    )
    race(kind, ours | peers, args.rounds, list(peers or ours))


def logits(args: argparse.Namespace) -> None:
    files = [workload("logits") / name for name in ("preds.npy", "labels.npy")]
    ours = on_devices(args, "classify", *files)
    check_agreement({name: metric(command, "auroc") for name, command in ours.items()})
    load = python("import sys, numpy; [numpy.load(path) for path in sys.argv[1:]]", *files)
    race("logits", ours | {"loading only": load}, args.rounds, ["loading only"])


def maps(args: argparse.Namespace) -> None:
    folders = [workload("maps") / side for side in ("truth", "predicted")]
    ours = on_devices(args, "segment", *folders)
    answers = {name: metric(command, "miou") for name, command in ours.items()}
    others = {"decoding only": python(DECODE, *folders)}
    if importlib.util.find_spec("hotcoco"):
        flags = [
            "--gt",
            str(folders[0]),
            "--pred",
            str(folders[1]),
            "--classes",
            "19",
            "--json",
        ]
        others["hotcoco"] = [
            str(Path(sys.executable).with_name("coco")),
            "semantic",
            "eval",
            *flags,
        ]
        answers["hotcoco"] = json.loads(run(others["hotcoco"]).output)["mIoU"]
    check_agreement(answers)
    race("500 label maps", ours | others, args.rounds, ["decoding only"])
    larger = run(
        evalkit("segment", *(workload("maps", 10) / f.name for f in folders), "--device", "cpu")
    )
    print(
        f"  {'evalkit, 5,000 maps':26} {larger.seconds:6.2f} s        {larger.mebibytes:6.0f} MiB"
    )


def latency(args: argparse.Namespace) -> None:
    model = Path(__file__).parent.parent / "sample_data" / "model.py"
    flags = "--batch-size", 8, "--threads", 2, "--seconds", 2, "--device", args.device
    ours, theirs = [], []
    for _ in range(args.rounds):
        ours.append(metric(evalkit("speed", model, *flags), "latency_p50_ms"))
        theirs.append(float(run(python(TORCH_TIMER, model, args.device)).output))
    ratio = median(a / b for a, b in zip(ours, theirs, strict=True))
    print(f"\nlatency on {args.device}: medians of {args.rounds} runs at batch size 8, 2 threads")
    print(f"  {'evalkit speed':26} {median(ours):6.3f} ms {ratio:5.3f}x")
    print(f"  {'torch.utils.benchmark':26} {median(theirs):6.3f} ms")
    in_turns = run([sys.executable, "-m", "benchmarks.latency_in_process", str(model)]).output
    print(f"  {'in one process, on the CPU':36} {float(in_turns):5.3f}x")


def bootstrap(args: argparse.Namespace) -> None:
    files = [workload("boxes") / name for name in ("gt.json", "dets.json")]
    plain = evalkit("detect", *files, "--device", "cpu")
    gated = [*plain, "--baseline", str(files[1]), "--gate", "map not worse"]
    race(
        "1,000 resamples of two models on boxes",
        {"map not worse": gated, "plain": plain},
        min(args.rounds, 3),
        ["plain"],
    )


def errors(args: argparse.Namespace) -> None:
    plain = evalkit(
        "detect", *(workload("boxes") / n for n in ("gt.json", "dets.json")), "--device", "cpu"
    )
    race(
        "--errors on boxes",
        {"--errors": [*plain, "--errors"], "plain": plain},
        args.rounds,
        ["plain"],
    )


def scale(args: argparse.Namespace) -> None:
    for kind, task, names in (
        ("boxes", "detect", ("gt.json", "dets.json")),
        ("logits", "classify", ("preds.npy", "labels.npy")),
    ):
        commands = {
            title: evalkit(
                task, *(workload(kind, times) / name for name in names), "--device", "cpu"
            )
            for title, times in (("ten times", 10), ("usual size", 1))
        }
        race(f"{kind} at ten times the size", commands, min(args.rounds, 5), ["usual size"])
    mapped = (workload("logits", 10) / "preds.npy").stat().st_size >> 20
    print(f"  of which the mapped file is {mapped} MiB")


def simulation(module: str, args: argparse.Namespace) -> None:
    subprocess.run([sys.executable, "-m", f"benchmarks.{module}"], check=True)


BENCHMARKS = {
    "boxes": partial(coco, "boxes"),
    "crowd": partial(coco, "crowd"),
    "masks": partial(coco, "masks"),
    "lvis": partial(coco, "lvis"),
    "logits": logits,
    "maps": maps,
    "latency": latency,
    "bootstrap": bootstrap,
    "errors": errors,
    "scale": scale,
    "gates": partial(simulation, "gate_simulation"),
    "thresholds": partial(simulation, "threshold_simulation"),
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(BENCHMARKS))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--device", default="cpu", help="a device to time beside the CPU")
    args = parser.parse_args()
    if unknown := set(args.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    for name in args.names or BENCHMARKS:
        BENCHMARKS[name](args)


if __name__ == "__main__":
    main()
