"""A classifier over a DataLoader, in one call."""

import inspect
import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Unpack

import torch
from torch import nn
from torch.utils._pytree import tree_map_only
from torch.utils.data import DistributedSampler, RandomSampler

from evalkit.api import keywords
from evalkit.api.accumulation.accumulators import ClassificationAccumulator
from evalkit.api.report import Report
from evalkit.core.errors import InputError, listing
from evalkit.core.report import Notice
from evalkit.readers.arrays import LABEL_KEYS, pick
from evalkit.readers.sheet_roles import ID_NAMES
from evalkit.render.progress import progress_bar

FORM = "A batch is (inputs, labels), or a dict of the model's arguments and 'labels'."


def evaluate_classifier(
    model: nn.Module,
    loader: Iterable[Any],
    *,
    progress: bool = True,
    distributed: bool = True,
    **options: Unpack[keywords.Classification],
) -> Report:
    """Run `model` where it is, in eval mode and without gradients, and score it as `classify` does.

    Each module's mode is restored. The progress bar shows only on a terminal. With a
    DistributedSampler, every rank gets the report of the whole set, without the padding.
    """
    accumulator = ClassificationAccumulator(distributed=distributed, **options)
    team = accumulator._team()
    if isinstance(model, nn.parallel.DistributedDataParallel):
        model = model.module  # its forward waits for ranks that may have fewer batches
    tensors = itertools.chain(model.parameters(), model.buffers())
    device = next((tensor.device for tensor in tensors), None)
    batching = getattr(loader, "batch_sampler", None)
    sampler = getattr(batching, "sampler", getattr(loader, "sampler", None))
    accumulator._notices = _loader_notices(batching, sampler, team is not None)
    if options.get("slices") is not None and isinstance(sampler, RandomSampler):
        raise InputError(
            "slices go by position, and this loader shuffles.", fix="Set shuffle=False."
        )
    indices = iter(batching or sampler or ()) if isinstance(sampler, DistributedSampler) else None
    with (
        _evaluating(model),
        progress_bar(shown=progress and not (team and team.rank)) as advance,
        accumulator._taking(),
    ):
        total = _length(loader)
        for done, batch in enumerate(loader, 1):
            accumulator.update(*_predict(model, batch, device), indices and next(indices, None))
            advance("Evaluating", done, total or done + 1)
    return accumulator.compute()


@contextmanager
def _evaluating(model: nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    try:
        with suppress(NotImplementedError):  # an exported program has the mode that it was made in
            model.eval()
        with torch.no_grad():  # caches that a model fills in inference mode break later training
            yield
    finally:
        with suppress(NotImplementedError):
            model.train(modes[0][1])  # an overridden train() may do more than set the flag
        for module, training in modes:
            module.training = training


def _length(loader: Any) -> int | None:
    try:
        return len(loader)
    except TypeError:
        return None


def _predict(model: nn.Module, batch: Any, device: torch.device | None) -> tuple[Any, Any]:
    def placed(inputs: Any) -> Any:
        return tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), inputs)

    if isinstance(batch, Mapping):
        labels = pick(batch, "a batch", labels=True, key=None, both=True)
        inputs = {key: value for key, value in batch.items() if key.lower() not in LABEL_KEYS}
    elif isinstance(batch, list | tuple) and len(batch) >= 2:
        inputs, labels = batch[:2]
    else:
        raise InputError(f"a batch is a {type(batch).__name__} without labels.", fix=FORM)
    if not isinstance(inputs, Mapping):
        output = model(placed(inputs))
    elif taken := _arguments(model, inputs):
        output = model(**placed(taken))
    elif (
        len(only := [v for k, v in inputs.items() if torch.is_tensor(v) and k not in ID_NAMES]) == 1
    ):
        output = model(placed(only[0]))
    else:
        raise InputError(f"the model takes none of {listing(list(inputs))}.", fix=FORM)
    if isinstance(output, Mapping):
        output = pick(output, "the model's output", labels=False, key=None, both=False)
    output = getattr(output, "logits", output)
    return output[0] if isinstance(output, list | tuple) else output, labels


def _arguments(model: nn.Module, inputs: Mapping[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(model.forward).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return {k: v for k, v in inputs.items() if k in parameters or (takes_any and k not in ID_NAMES)}


def _loader_notices(batching: Any, sampler: Any, among_ranks: bool) -> list[Notice]:
    notices = []
    if getattr(batching, "drop_last", False) or getattr(sampler, "drop_last", False):
        message = (
            "The loader or its sampler has drop_last set, so the last examples may be unscored."
        )
        notices.append(Notice("drop_last", message, suspect=True))
    if among_ranks and not isinstance(sampler, DistributedSampler):
        message = (
            "The loader has no DistributedSampler, so every rank's examples were counted. If each "
            "ran the whole set, pass distributed=False."
        )
        notices.append(Notice("ranks_added_up", message))
    return notices
