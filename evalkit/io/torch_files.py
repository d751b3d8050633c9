"""Files that torch.save wrote, and telling them from the pickles and archives that look alike."""

import functools
import pickle
import re
import threading
from enum import Enum
from typing import Any

import numpy as np

from evalkit.compute.threads import ignoring_warnings
from evalkit.errors import InputError, short_list
from evalkit.io.source import Source

EXPORT = "Save plain tensors: torch.save(outputs.detach().cpu(), 'preds.pt')."
LEGACY_MARK = 0x1950A86A20F9469CFC6C.to_bytes(10, "little")  # begins torch's format before 1.6
TV_BOX_FORMATS = ("XYXY", "XYWH", "CXCYWH", "XYWHR", "CXCYWHR", "XYXYXYXY")
_LOADING = threading.Lock()  # torch has one list of allowed classes for all threads


def load_torch(source: Source, export: str = EXPORT) -> Any:
    """What torch.save wrote, without running code. `export` says how to save what evalkit reads."""
    _refuse_lookalike(source, export)
    import torch

    try:
        with _LOADING, torch.serialization.safe_globals(_allowed_globals()), ignoring_warnings():
            return torch.load(source.seekable(), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        needed = re.search(r"GLOBAL (\S+)", str(error))
        what = needed[1] if needed else "more than tensors"
        problem = f"loading it needs {what}, and evalkit never runs code from a data file."
        raise InputError(problem, file=source.path, fix=export) from None
    except Exception as error:  # the unpickler fails in many ways on a damaged file
        raise damaged(source.path, error) from None


def damaged(path: str, error: Exception) -> InputError:
    """The refusal of a file on which a library's parser failed."""
    reason = str(error).partition("\n")[0][:120] or type(error).__name__
    return InputError(f"it is damaged or cut short ({reason}).", file=path, fix="Save it again.")


def _refuse_lookalike(source: Source, export: str) -> None:
    if source.kind == "pickle" and LEGACY_MARK not in source.start[:32]:
        problem = "this is a plain pickle, which is not loaded because that can run code."
        raise InputError(problem, file=source.path, fix=f"Load it in Python. {export}")
    members = list(source.members) if source.kind == "zip" else []
    if any(name.endswith(("/constants.pkl", "/archive_format")) for name in members):
        problem = "this is a model, saved by TorchScript or torch.export, not tensors."
        raise InputError(problem, file=source.path, fix=export)
    if members and not any(name.endswith("/data.pkl") for name in members):
        problem = f"this is a zip archive of other files ({short_list(members, 3)})."
        raise InputError(problem, file=source.path, fix="Unpack it, and give the file or folder.")


@functools.cache
def _allowed_globals() -> list[Any]:
    """NumPy's arrays, and stand-ins for torchvision's tensors that keep their attributes."""
    import torch

    rebuilders = [np.empty(0).__reduce__()[0], np.float64(0).__reduce__()[0]]
    allowed: list[Any] = [np.ndarray, np.dtype, *rebuilders]
    allowed += [(f, f"numpy.core.multiarray.{f.__name__}") for f in rebuilders]  # type: ignore[union-attr]
    allowed += {type(np.dtype(code)) for code in "?bhilqBHILQefdU"}
    box_format = Enum("box_format", {name: name for name in TV_BOX_FORMATS})  # type: ignore[misc]
    allowed.append((box_format, "torchvision.tv_tensors._bounding_boxes.BoundingBoxFormat"))
    for name in ("_bounding_boxes.BoundingBoxes", "_mask.Mask", "_keypoints.KeyPoints"):
        allowed.append((type("TVTensor", (torch.Tensor,), {}), f"torchvision.tv_tensors.{name}"))
    return allowed
