"""The options of `predict`. This module imports neither NumPy nor torch."""

from typing import Annotated, Any

from msgspec import Struct

from evalkit.errors import InputError
from evalkit.io.arguments import GivenNames
from evalkit.models.options import ARGS, DTYPE, MODEL, WEIGHTS
from evalkit.options.declaration import COMMON, DEVICE, Option, borrowed_option, declared_options
from evalkit.options.run import RunOptions
from evalkit.options.shared import NAMES
from evalkit.options.values import Path

TERMS = {"devices": "cpu, mps, cuda or cuda:N"}
OUTPUT = Option(
    "Where to save: a .parquet file for a classifier, a .json file for objects, or a folder for "
    "label maps.",
    "FILE",
    COMMON,
    accepts=Path,
    flags=("-o", "--output"),
    only_once=True,
    keyword="output",
)


class PredictOptions(Struct, frozen=True, kw_only=True):
    """The options of `predict`."""

    preprocess: Annotated[
        Any,
        Option(
            "How to prepare a picture, if the model does not say. Give steps such as "
            "resize=256,crop=224,normalize=imagenet. Or give a Python file, or a Hugging Face or "
            "timm model, whose preprocessing, postprocessing and class names to use.",
            "STEPS",
            COMMON,
            accepts=Any,
        ),
    ] = None
    names: Annotated[GivenNames | None, NAMES] = None
    postprocess: Annotated[
        Any,
        Option(
            "A Python file whose function postprocess turns an unusual output into a usual one.",
            "FILE",
            MODEL,
            accepts=Any,
        ),
    ] = None
    weights: Annotated[str | None, WEIGHTS] = None
    args: Annotated[dict[str, Any], ARGS] = {}
    dtype: Annotated[str | None, DTYPE] = None
    images: Annotated[
        str | None, Option("The folder of a COCO file's pictures.", "FOLDER", accepts=Path)
    ] = None
    split: Annotated[str | None, Option("The split of a data.yaml. Default: val.", "NAME")] = None
    device: Annotated[str | None, borrowed_option(RunOptions, "device")] = None
    batch_size: Annotated[
        int | None,
        Option("Pictures in a batch. Default: up to 32, and fewer if they are large.", "N", DEVICE),
    ] = None
    workers: Annotated[
        int | None,
        Option("How many cores decode pictures beside the model. Default: up to 8.", "N", DEVICE),
    ] = None

    def __post_init__(self) -> None:
        if self.batch_size is not None and self.batch_size < 1:
            raise InputError("--batch-size takes a positive number.")
        if self.workers is not None and self.workers < 0:
            raise InputError("--workers is negative.", fix="Give a number of cores, or 0.")


OPTIONS = declared_options([PredictOptions], ())
