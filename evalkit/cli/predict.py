"""The `predict` command, which saves predictions and has no report."""

from collections.abc import Mapping
from typing import Any

from evalkit.cli import console, statuses
from evalkit.cli.arguments import only_value
from evalkit.cli.run import status_on_all_ranks
from evalkit.cli.signature import Argument
from evalkit.compute.devices import device_from_environment
from evalkit.compute.ranks import Ranks
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.inference.options import OPTIONS, OUTPUT, PredictOptions
from evalkit.io.source import Source
from evalkit.options.declaration import build, given_values
from evalkit.render.progress import progress_bar
from evalkit.render.tables.metrics import printable, without_ci_commands

SUMMARY = "Run a model on pictures, and save predictions that every command reads."
ALL_OPTIONS = {OUTPUT.keyword: OUTPUT, **OPTIONS}
ARGUMENTS = [
    Argument(
        "model",
        str,
        "MODEL",
        "A .py, .pt2, TorchScript or .onnx file, Ultralytics' weights, or a Hugging Face or timm "
        "model's folder or name on the hub. evalkit runs its code.",
    ),
    Argument(
        "pictures",
        str,
        "IMAGES",
        "A folder, a folder for each class, or the ground truth's data.yaml or COCO file.",
    ),
]
EXAMPLES = [
    "predict model.py val/ --weights best.pt -o preds.parquet",
    "predict model.onnx val/ --preprocess model.py -o preds.parquet",
    "predict facebook/detr-resnet-50 instances_val.json -o dets.json",
]


def run_predict(model: str, pictures: str, values: Mapping[str, Any]) -> int:
    """Run `evalkit predict`, and return its exit status. Under torchrun each rank takes a share."""

    def work(group: Ranks) -> int:
        with group.together():
            output = only_value(values[OUTPUT.keyword], OUTPUT)
            if not output:
                raise InputError("predict needs -o FILE.", fix=OUTPUT.help)
            keywords = {keyword: values[keyword] for keyword in OPTIONS}
            options = build(PredictOptions, given_values(keywords, OPTIONS))
            _predict(Source(model), Source(pictures), output, options, group)
        return statuses.DONE

    return status_on_all_ranks(work)


def _predict(
    model: Source, pictures: Source, output: str, options: PredictOptions, group: Ranks
) -> None:
    from evalkit.inference.run import predict_and_save

    with progress_bar(shown=group.rank == 0) as progress, console.shielded_from_users_code():
        device = options.device or device_from_environment()
        runtime = Runtime(device, progress=progress, ranks=group)
        summary = predict_and_save(model, pictures, output, options, runtime)
    if summary is None:
        return
    for note in summary.notes:
        console.note(note)
    lines = [*summary.lines, "", "Next, run:", f"  {summary.next_command}"]
    console.write(without_ci_commands("".join(f"{printable(line)}\n" for line in lines)))
