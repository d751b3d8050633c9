"""python -m benchmarks [NAME...] [--rounds N] [--device cuda]"""

import argparse
import importlib.util
import json
import sys
from functools import partial
from pathlib import Path

from benchmarks.timing import Command, evalkit, python, race, run

DATA = Path(__file__).parent / "data"
PEERS = ["ultrafast_pycocotools", "hotcoco"]
PEER = """
import importlib, sys
peer = importlib.import_module(sys.argv[1])
truth = peer.COCO(sys.argv[2])
run = peer.COCOeval(truth, truth.loadRes(sys.argv[3]), sys.argv[4])
run.evaluate(); run.accumulate(); run.summarize()
print(float(run.stats[0]))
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
    ours = on_devices(args, task, *files)
    peers = {p: python(PEER, p, *files, iou_type) for p in PEERS if importlib.util.find_spec(p)}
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


BENCHMARKS = {
    "boxes": partial(coco, "boxes"),
    "crowd": partial(coco, "crowd"),
    "logits": logits,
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
