"""Decoding and preparing pictures on other cores, a few batches ahead of the model."""

import math
import shutil
import signal
import sys
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, default_collate

from evalkit.compute.threads import ignoring_warnings, map_on_threads
from evalkit.errors import InputError, short_repr
from evalkit.inference.pictures import PictureFile, has_deep_pixels, open_picture
from evalkit.inference.processing import ChosenProcessing
from evalkit.models.runnable import Batch, pixels_of
from evalkit.models.user_code import users_code

LARGEST_BATCH = 32
BATCH_VALUES = LARGEST_BATCH * 3 * 224 * 224  # a batch of larger pictures has fewer of them
BATCHES_AHEAD = 2  # for each worker process, as DataLoader has it
SHARED_MEMORY = "/dev/shm"  # through which worker processes pass batches. Containers have little
SPARE_ROOM = 4  # later pictures may be larger than the first
BATCHED_PICTURE_AXES = 4  # N, channels, height and width
PREPROCESS_FIX = "It must take one PIL image, and return a tensor, an array or a dict of them."


class PictureForm(NamedTuple):
    """What a picture was like before it was prepared."""

    size: tuple[int, int]  # height and width
    mode: str  # Pillow's


class Stack(NamedTuple):
    """Pictures whose inputs have one shape, stacked. None is padded to fit another."""

    positions: list[int]  # among the pictures
    forms: list[PictureForm]
    inputs: Batch


def prepared(image: Image.Image, processing: ChosenProcessing, file: str) -> Batch:
    """The model's input for one picture, without a batch axis."""
    preprocess = processing.preprocess
    with users_code(file, f"preparing {file} by {preprocess.origin}", PREPROCESS_FIX):
        result = preprocess.value(image)
        if isinstance(result, Mapping):
            inputs: Batch = {name: _as_tensor(value) for name, value in result.items()}
        else:
            inputs = _as_tensor(result)
        pixels = pixels_of(inputs)
    if pixels.ndim != BATCHED_PICTURE_AXES or len(pixels) != 1:
        return inputs
    if isinstance(inputs, Mapping):
        return {name: tensor[0] for name, tensor in inputs.items()}
    return inputs[0]


def first_input(picture: PictureFile, processing: ChosenProcessing) -> torch.Tensor:
    """Prepare a picture twice, to refuse a training transform, and return its tensor."""
    first, second = (pixels_of(_load(picture, processing)[1]) for _ in range(2))
    if first.shape != second.shape or not torch.allclose(first, second, equal_nan=True):
        problem = f"{processing.preprocess.origin} gives another result each time for one picture."
        raise InputError(problem, fix="Use the validation transform, which has no random steps.")
    return first


def usual_batch_size(example: torch.Tensor) -> int:
    """How many pictures like this one make a batch of moderate memory."""
    return min(max(BATCH_VALUES // max(example.numel(), 1), 1), LARGEST_BATCH)


def load_batches(
    pictures: Sequence[PictureFile],
    processing: ChosenProcessing,
    batch_size: int,
    workers: int,
    example: torch.Tensor,
) -> Generator[Stack, None, None]:
    """Yield all pictures, batch by batch. `example` is the input of a typical one.

    Processes do the work where they can be forked. Otherwise threads do, which Python's lock slows.
    """
    starts = range(0, len(pictures), batch_size)
    batches = [range(start, min(start + batch_size, len(pictures))) for start in starts]
    load = partial(_load_batch, pictures, processing)
    room = SPARE_ROOM * BATCHES_AHEAD * workers * batch_size * example.nbytes
    loaded: Iterator[list[Stack] | InputError]
    if 0 < workers < len(batches) and _free_shared_memory() > room:
        loaded = _in_processes(load, batches, workers)
    else:
        loaded = map_on_threads(load, batches, workers)
    for stacks in loaded:
        if isinstance(stacks, InputError):
            raise stacks
        yield from stacks


def _load_batch(
    pictures: Sequence[PictureFile], processing: ChosenProcessing, positions: range
) -> list[Stack] | InputError:
    """An error is returned, since a DataLoader would raise it again with its traceback as text."""
    try:
        loaded = {n: _load(pictures[n], processing) for n in positions}
    except InputError as error:
        return error
    by_shape = defaultdict(list)
    for n, (_, inputs) in loaded.items():
        tensors = inputs.values() if isinstance(inputs, Mapping) else [inputs]
        by_shape[tuple(tensor.shape for tensor in tensors)].append(n)
    return [
        Stack(alike, [loaded[n][0] for n in alike], default_collate([loaded[n][1] for n in alike]))
        for alike in by_shape.values()
    ]


def _load(picture: PictureFile, processing: ChosenProcessing) -> tuple[PictureForm, Batch]:
    """The picture's form, and the model's input for it."""
    image = open_picture(picture)
    if has_deep_pixels(image) and not processing.takes_deep_pixels:
        problem = f"its pixels have over 8 bits, which {processing.preprocess.origin} would clip."
        fix = "Scale them in a function preprocess(image), and name its file with --preprocess."
        raise InputError(problem, file=picture.path, fix=fix)
    form = PictureForm((image.height, image.width), image.mode)  # thumbnail() would change it
    return form, prepared(image, processing, picture.path)


def _as_tensor(value: Any) -> torch.Tensor:
    if isinstance(value, torch.Tensor):
        return value.detach()
    if isinstance(value, np.ndarray):
        return torch.from_numpy(np.require(value, requirements=["C", "W"]))
    if isinstance(value, list) and value:  # a Hugging Face processor without return_tensors
        return torch.as_tensor(np.array(value))
    raise TypeError(f"it returned {short_repr(value)}")


def _free_shared_memory() -> float:
    """In bytes. Only Linux forks safely, and a user's function may not survive pickling."""
    if sys.platform != "linux":
        return -math.inf
    try:
        return shutil.disk_usage(SHARED_MEMORY).free
    except OSError:
        return -math.inf


def _in_processes(load: Any, batches: Any, workers: int) -> Iterator[Any]:
    with (
        ignoring_warnings(start="This DataLoader will create"),
        _interrupts_held_back(),
    ):  # the user chose that many
        loader = DataLoader(
            batches,
            batch_size=None,
            collate_fn=load,
            num_workers=workers,
            multiprocessing_context="fork",
        )
        loaded = iter(loader)
    fix = "If memory ran out, pass a smaller --batch-size. --workers 0 needs no other process."
    with users_code("--workers", "a process that decodes pictures", fix):
        yield from loaded


@contextmanager
def _interrupts_held_back() -> Iterator[None]:
    """Processes that are forked in the block never get Ctrl-C. Their parent does, and ends them."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
