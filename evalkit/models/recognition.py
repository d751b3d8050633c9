"""Which kind of model a path names. Nothing is loaded or run, and torch is not imported."""

import os
import re
import zipfile
from pathlib import Path

from evalkit.io.source import Source

# The path has at least two characters, so that a drive letter is not taken for one.
PATH_AND_NAME = re.compile(r"(?P<path>.{2,}):(?P<name>[\w.]+)")
HUB_NAME = re.compile(r"(?P<owner>\w[\w.-]*)/\w[\w.-]*")
# A name on the hub may have a dot, as resnet18.a1_in1k has. These endings are those of files.
FILE_ENDING = re.compile(
    r"\.(py|pt2?|pth|ckpt|bin|onnx|torchscript|safetensors|np[yz]|jsonl?|[ct]sv|txt|xml|xlsx"
    r"|ya?ml|parquet|png|nii|gz)$",
    re.IGNORECASE,
)
MODEL_ENDINGS = (".py", ".onnx", ".pt2")
CONFIG_FILE = "config.json"  # of a Hugging Face or timm model
WEIGHT_PATTERNS = ("*.safetensors", "*.bin")
PICKLE_START_BYTES = 1 << 16  # they name the first layers of a network
LAYER_WEIGHT = re.compile(rb"\w\.weight")


def split_target(target: str) -> tuple[str, str | None]:
    """Split 'model.py:Net' into a path and a name. The name is None if there is only a path."""
    parts = PATH_AND_NAME.fullmatch(target)
    if parts is None or os.path.exists(target):
        return target, None
    return parts["path"], parts["name"]


def is_hub_name(target: str) -> bool:
    """Whether this is OWNER/NAME on Hugging Face's hub, and not a mistyped path."""
    parts = HUB_NAME.fullmatch(target)
    if parts is None or FILE_ENDING.search(target):
        return False
    return not os.path.exists(parts["owner"])


def is_model_folder(path: str) -> bool:
    """Whether Hugging Face or timm saved a model in this folder."""
    has_weights = any(any(Path(path).glob(pattern)) for pattern in WEIGHT_PATTERNS)
    return has_weights and Path(path, CONFIG_FILE).is_file()


def is_torchscript(source: Source) -> bool:
    """Whether torch.jit.save wrote the file."""
    if source.kind != "zip":
        return False
    return any(member.endswith("/constants.pkl") for member in source.members)


def is_ultralytics_checkpoint(source: Source) -> bool:
    """Whether the file holds a pickled network of Ultralytics, as its best.pt does."""
    return b"ultralytics.nn" in _pickle_start(source)


def is_model(source: Source) -> bool:
    """Whether this existing file or folder is a model that can be run as it is."""
    path, _ = split_target(source.path)
    if os.path.isdir(path):
        return is_model_folder(path)
    if not os.path.isfile(path):
        return False
    file = source.at(path)
    if path.lower().endswith(MODEL_ENDINGS):
        return True
    return is_torchscript(file) or is_ultralytics_checkpoint(file)


def is_weights(source: Source) -> bool:
    """Whether this existing file holds the weights of a network's layers."""
    if not os.path.isfile(source.path):
        return False
    start = source.start if source.kind == "safetensors" else _pickle_start(source)
    return bool(LAYER_WEIGHT.search(start))


def archived_bytes(source: Source, ending: str, most: int = -1) -> bytes:
    """The content of the file in a torch archive whose name ends so. Empty if there is none."""
    if source.kind != "zip":
        return b""
    member = next((name for name in source.members if name.endswith(ending)), None)
    if member is None:
        return b""
    try:
        with zipfile.ZipFile(source.seekable()) as archive, archive.open(member) as file:
            return file.read(most)
    except Exception:  # a damaged archive fails in many ways, which its real reader explains
        return b""


def _pickle_start(source: Source) -> bytes:
    return archived_bytes(source, "/data.pkl", PICKLE_START_BYTES)
