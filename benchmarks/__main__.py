"""python -m benchmarks [NAME...] [--rounds N] [--device cuda]"""

import argparse
import compileall
import json
import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from benchmarks import ranks
from benchmarks.timing import Command, evalkit, python, race, run

DATA = Path(__file__).parent / "data"
WORKLOADS_VERSION = 2  # raise it when workloads.py changes, so that the files are written again
PEERS = ["ultrafast_pycocotools", "hotcoco"]
INPUTS = [
    ("detect", "boxes", ("gt.json", "dets.json")),
    ("segment", "masks", ("gt.json", "dets.json")),
    ("segment", "maps", ("truth", "predicted")),
    ("classify", "logits", ("preds.npy", "labels.npy")),
]
# The files that formats.py writes. All of `detect`'s hold the same boxes.
FORMAT_ARGUMENTS = {
    "yolo": ("detect", "yolo/data.yaml", "yolo/predicted"),
    "polygons": ("detect", "yolo/data.yaml", "yolo/polygons"),
    "dota": ("detect", "dota/truth", "dota/predicted"),
    "voc": ("detect", "voc/truth", "voc/predicted"),
    "table": ("detect", "truth.csv", "predicted.csv"),
    "parquet": ("detect", "truth.parquet", "predicted.parquet"),
    "jsonl": ("detect", "gt.json", "dets.jsonl"),
    "labels": ("classify", "labels/predicted.csv", "labels/truth.csv"),
    "scores": ("classify", "scores/predicted.csv", "scores/truth.csv"),
}
PEER = """
import importlib, sys
peer = importlib.import_module(sys.argv[1])
truth = peer.COCO(sys.argv[2])
results = truth.loadRes(sys.argv[3])
rules = {"lvis_style": True} if sys.argv[5] == "lvis" else {}
run = peer.COCOeval(truth, results, sys.argv[4], **rules)
run.evaluate(); run.accumulate(); run.summarize()
print(float(run.stats[0]))
"""
PYCOCOTOOLS = """
import sys
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
truth = COCO(sys.argv[1])
run = COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
run.evaluate(); run.accumulate(); run.summarize()
print(float(run.stats[0]))
"""
VERNIER = """
import os, pathlib, sys
from vernier.instance import Boundary, CocoDataset, Evaluator
truth, results = (pathlib.Path(path).read_bytes() for path in sys.argv[1:3])
run = Evaluator(iou=Boundary(), parity_mode="strict")
print(run.evaluate(CocoDataset.from_json(truth), results, num_threads=os.cpu_count()).stats[0])
"""
FASTER_COCO_EVAL = """
import sys, faster_coco_eval as peer
truth = peer.COCO(sys.argv[1])
run = peer.COCOeval_faster(truth, truth.loadRes(sys.argv[2]), "boundary")
run.run()
print(float(run.stats[0]))
"""
TORCHMETRICS = """
import collections, json, sys, time, torch
from torchmetrics.detection import MeanAveragePrecision
truth, results = (json.load(open(path)) for path in sys.argv[1:3])
def by_image(records, **columns):
    own = collections.defaultdict(list)
    for record in records:
        own[record["image_id"]].append(record)
    return [
        {name: torch.tensor([r[key] for r in own[i]]) for name, key in columns.items()}
        for i in sorted(image["id"] for image in truth["images"])
    ]
both = {"boxes": "bbox", "labels": "category_id"}
targets = by_image(truth["annotations"], **both, area="area", iscrowd="iscrowd")
preds = by_image(results, **both, scores="score")
start, metric = time.perf_counter(), MeanAveragePrecision(box_format="xywh")
metric.update(preds, targets)
print(float(metric.compute()["map"]), time.perf_counter() - start)
"""
FUNCTION = """
import evalkit, json, sys
getattr(evalkit, sys.argv[1])(*sys.argv[2:4], device="cpu", **json.loads(sys.argv[4]))
"""
READ_TABLES = "import sys, pyarrow.csv; [pyarrow.csv.read_csv(path) for path in sys.argv[1:]]"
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


def workload(kind: str, scale: float = 1) -> Path:
    """Written once, by another process: a child's peak memory starts from its parent's."""
    folder = DATA / f"{kind}-{scale}-v{WORKLOADS_VERSION}"
    if not (folder / "complete").exists():
        writer = ["benchmarks.formats"] if kind == "formats" else ["benchmarks.workloads", kind]
        run([sys.executable, "-m", *writer, str(folder), str(scale)])
        (folder / "complete").touch()
    return folder


def on_devices(args: argparse.Namespace, *arguments: object) -> dict[str, Command]:
    devices = dict.fromkeys(["cpu", args.device])
    return {f"evalkit on {device}": evalkit(*arguments, "--device", device) for device in devices}


def metric(command: Command, name: str) -> float:
    return json.loads(run([*command, "--format", "json"]).output)["metrics"][name]


def check_agreement(answers: dict[str, float], within: float = 1e-12) -> None:
    if max(answers.values()) - min(answers.values()) > within:
        sys.exit(f"the answers differ: {answers}")


def as_function(task: str, files: list[Path], **options: str) -> dict[str, Command]:
    return {f"evalkit.{task}()": python(FUNCTION, task, *files, json.dumps(options))}


def coco_files(kind: str) -> list[Path]:
    return [workload(kind) / name for name in ("gt.json", "dets.json")]


def coco_scripts(kind: str, libraries: list[str]) -> dict[str, Command]:
    iou_type = "segm" if kind == "masks" else "bbox"
    return {name: python(PEER, name, *coco_files(kind), iou_type, kind) for name in libraries}


def coco_peers(kind: str) -> dict[str, Command]:
    """On `lvis` the other peer takes five times as long."""
    return coco_scripts(kind, ["hotcoco"] if kind == "lvis" else PEERS)


def coco(kind: str, args: argparse.Namespace) -> None:
    files, peers = coco_files(kind), coco_peers(kind)
    task = "segment" if kind == "masks" else "detect"
    protocol = "lvis" if kind == "lvis" else "coco"
    ours = on_devices(args, task, *files, "--protocol", protocol)
    scripts = peers | ({} if kind == "lvis" else coco_scripts(kind, ["evalkit.coco"]))
    check_map_agreement(ours, scripts)
    ours |= as_function(task, files, protocol=protocol)
    race(kind, ours | scripts, args.rounds, list(peers))


def references(args: argparse.Namespace) -> None:
    """One run each, since they are slow. torchmetrics is timed from tensors, in float32."""
    files = coco_files("boxes")
    ours = metric(evalkit("detect", *files), "map")
    theirs = run(python(PYCOCOTOOLS, *files))
    check_agreement({"evalkit": ours, "pycocotools": float(theirs.output.split()[-1])})
    print(
        f"\nboxes: one run each\n  pycocotools  {theirs.seconds:6.1f} s {theirs.mebibytes:6.0f} MiB"
    )
    if not (find_spec("torchmetrics") and find_spec("torchvision")):
        print("  torchmetrics was not timed: it needs an environment with torchvision")
        return
    theirs = run(python(TORCHMETRICS, *files))
    answer, seconds = map(float, theirs.output.split()[-2:])
    check_agreement({"evalkit": ours, "torchmetrics": answer}, 1e-4)
    print(f"  torchmetrics {seconds:6.1f} s {theirs.mebibytes:6.0f} MiB")


def check_map_agreement(commands: dict[str, Command], scripts: dict[str, Command]) -> None:
    check_agreement(
        {name: metric(command, "map") for name, command in commands.items()}
        | {name: float(run(script).output.split()[-1]) for name, script in scripts.items()}
    )


def formats(args: argparse.Namespace, times: float = 1) -> None:
    """No fast evaluator reads these files, so the peer reads the same boxes as COCO JSON."""
    folder = workload("formats", times)
    commands = {
        name: evalkit(task, *(folder / file for file in files), "--device", "cpu")
        for name, (task, *files) in FORMAT_ARGUMENTS.items()
    }
    for name in ("labels", "scores"):
        load = python(READ_TABLES, *(folder / name).iterdir())
        race(name, {name: commands.pop(name), "pyarrow": load}, args.rounds, ["pyarrow"])
    files = folder / "gt.json", folder / "dets.json"
    commands["coco"] = evalkit("detect", *files, "--device", "cpu")
    # YOLO's six digits move a few boxes across a threshold.
    check_agreement({name: metric(command, "map") for name, command in commands.items()}, 1e-4)
    peer = python(PEER, PEERS[0], *files, "bbox", "")
    race(f"formats at scale {times}", commands | {PEERS[0]: peer}, args.rounds, PEERS[:1])


def other_geometry(
    title: str, arguments: list[object], peers: dict[str, Command], args: argparse.Namespace
) -> None:
    ours = on_devices(args, *arguments)
    check_map_agreement(ours, peers)
    race(title, ours | peers, args.rounds, list(peers))


def oriented(args: argparse.Namespace) -> None:
    files = coco_files("oriented")
    peers = {"hotcoco": python(PEER, "hotcoco", *files, "obb", "")}
    other_geometry("oriented", ["detect", *files, "--oriented"], peers, args)


def boundary(args: argparse.Namespace) -> None:
    """faster-coco-eval takes many minutes on all of `masks`, so it gets a tenth."""
    for scale in (1, 0.1):
        files = [workload("masks", scale) / name for name in ("gt.json", "dets.json")]
        peers = {"vernier": python(VERNIER, *files)}
        peers |= {"faster-coco-eval": python(FASTER_COCO_EVAL, *files)} if scale < 1 else {}
        other_geometry(f"boundary at scale {scale}", ["segment", *files, "--boundary"], peers, args)


def logits(args: argparse.Namespace) -> None:
    files = [workload("logits") / name for name in ("preds.npy", "labels.npy")]
    ours = on_devices(args, "classify", *files)
    check_agreement({name: metric(command, "auroc") for name, command in ours.items()})
    load = python("import sys, numpy; [numpy.load(path) for path in sys.argv[1:]]", *files)
    race("logits", ours | {"loading only": load}, args.rounds, ["loading only"])


def maps(kind: str, args: argparse.Namespace) -> None:
    folders = [workload(kind) / side for side in ("truth", "predicted")]
    ours = on_devices(args, "segment", *folders)
    peer = [str(Path(sys.executable).with_name("coco")), "semantic", "eval", "--json"]
    peer += ["--gt", str(folders[0]), "--pred", str(folders[1]), "--classes", "19"]
    check_agreement(
        {name: metric(command, "miou") for name, command in ours.items()}
        | {"hotcoco": json.loads(run(peer).output)["mIoU"]}
    )
    race(kind, ours | as_function("segment", folders) | {"hotcoco": peer}, args.rounds, ["hotcoco"])


def beside_libraries(
    kind: str, arguments: list[object], peers: dict[str, str], args: argparse.Namespace
) -> None:
    """Whole runs of evalkit, against the time inside each peer's calls, for its metric."""
    command = evalkit(*arguments, "--device", args.device)
    runs = [run(command) for _ in range(min(args.rounds, 5))]
    seconds, memory = median(r.seconds for r in runs), max(r.mebibytes for r in runs)
    print(f"\n{kind}: the median of {len(runs)} runs, and its ratio to one run of each peer")
    print(f"  {'evalkit':26} {seconds:6.2f} s {memory:13.0f} MiB", flush=True)
    for peer, name in peers.items():
        result = run(
            [sys.executable, "-m", "benchmarks.inspection_peers", peer, str(workload(kind))]
        )
        answer, theirs = map(float, result.output.split()[-2:])
        # MONAI and pyaupro compute in float32.
        check_agreement(
            {"evalkit": metric(command, name), peer: answer},
            1e-12 if peer == "scikit-learn" else 1e-4,
        )
        print(
            f"  {peer:26} {theirs:6.2f} s {seconds / theirs:5.3f}x {result.mebibytes:6.0f} MiB",
            flush=True,
        )


def anomalies(args: argparse.Namespace) -> None:
    folders = [workload("anomalies") / side for side in ("truth", "maps")]
    peers = {"scikit-learn": "pixel_auroc", "pyaupro": "aupro"}
    beside_libraries("anomalies", ["anomaly", *folders], peers, args)


def volumes(args: argparse.Namespace) -> None:
    folders = [workload("volumes") / side for side in ("truth", "predicted")]
    arguments = ["segment", *folders, "--per-case", "--tolerance", 2]
    beside_libraries("volumes", arguments, {"monai": "hd95"}, args)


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


def options(args: argparse.Namespace) -> None:
    plain, peers = evalkit("detect", *coco_files("boxes"), "--device", "cpu"), coco_peers("boxes")
    baseline = str(coco_files("floats")[1])
    ours = {
        "map not worse": [*plain, "--baseline", baseline, "--gate", "map not worse"],
        "200 slices": [*plain, "--slices", str(workload("boxes") / "slices.csv")],
        "--errors": [*plain, "--errors"],
    }
    race("options on boxes, beside the peers' plain runs", ours | peers, args.rounds, list(peers))


def models(args: argparse.Namespace) -> None:
    truth, detections = coco_files("boxes")
    checkpoints = [f"epoch{n}={detections}" for n in range(20)]
    commands = {
        "20 models": evalkit(
            "detect", truth, *checkpoints, "--models", "--resamples", 0, "--device", "cpu"
        ),
        "one model": evalkit("detect", truth, detections, "--device", "cpu"),
    }
    race("--models on boxes, without resampling", commands, min(args.rounds, 5), ["one model"])


def without_core(args: argparse.Namespace) -> None:
    print("\nwithout the native core: one run each")
    for task, kind, names in INPUTS:
        files = (workload(kind) / name for name in names)
        result = run(["env", "EVALKIT_NATIVE=0", *evalkit(task, *files, "--device", "cpu")])
        print(f"  {kind:26} {result.seconds:6.2f} s {result.mebibytes:6.0f} MiB", flush=True)


def scale(args: argparse.Namespace) -> None:
    for task, kind, names in INPUTS:
        if kind == "masks":
            continue  # writing its workload would take ten minutes
        commands = {
            title: evalkit(
                task, *(workload(kind, times) / name for name in names), "--device", "cpu"
            )
            for title, times in (("ten times", 10), ("usual size", 1))
        }
        race(f"{kind} at ten times the size", commands, min(args.rounds, 5), ["usual size"])
    mapped = (workload("logits", 10) / "preds.npy").stat().st_size >> 20
    print(f"  of which the mapped file is {mapped} MiB")


def across_ranks(args: argparse.Namespace) -> None:
    """A time means something only if each rank has a core."""
    for title, task, kind, times, sizes in (
        ("5 million boxes", "detect", "box-shards", 10, [1, 2]),
        ("3 million boxes", "detect", "box-shards", 6, [1, 4]),
        ("200,000 x 1,000 logits", "classify", "logit-shards", 4, [1, 2, 4]),
    ):
        folders = workload(kind, times), workload(kind, 0.01)
        ranks.compare(f"{title} in four files", task, *folders, sizes, min(args.rounds, 5))


def predict(network: str, args: argparse.Namespace) -> None:
    flags = "--network", network, "--device", args.device
    subprocess.run([sys.executable, "-m", "benchmarks.predict_loop", *flags], check=True)


def simulation(module: str, args: argparse.Namespace) -> None:
    subprocess.run([sys.executable, "-m", f"benchmarks.{module}"], check=True)


BENCHMARKS = {
    "boxes": partial(coco, "boxes"),
    "floats": partial(coco, "floats"),
    "crowd": partial(coco, "crowd"),
    "masks": partial(coco, "masks"),
    "lvis": partial(coco, "lvis"),
    "formats": formats,
    "formats-scale": partial(formats, times=10),
    "references": references,
    "oriented": oriented,
    "boundary": boundary,
    "logits": logits,
    "maps": partial(maps, "maps"),
    "speckled": partial(maps, "speckled"),
    "anomalies": anomalies,
    "volumes": volumes,
    "objects": partial(simulation, "objects"),
    "latency": latency,
    "predict": partial(predict, "resnet18"),
    "predict-small": partial(predict, "small"),
    "options": options,
    "without-core": without_core,
    "scale": scale,
    "ranks": across_ranks,
    "pictures": partial(simulation, "pictures"),
    "labels": partial(simulation, "label_simulation"),
    "gates": partial(simulation, "gate_simulation"),
    "refusals": partial(simulation, "refusal_simulation"),
    "models": models,
    "choice": partial(simulation, "choice_simulation"),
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
    # pip has compiled the peers. An editable install is compiled on use, unless that is turned off.
    compileall.compile_dir(Path(__file__).parent.parent / "evalkit", quiet=1)
    for name in args.names or BENCHMARKS:
        BENCHMARKS[name](args)


if __name__ == "__main__":
    main()
