"""A classifier over a DataLoader, in one call."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Unpack

import torch
from torch import nn
from torch.utils._pytree import tree_map_only
from torch.utils.data import DistributedSampler

from evalkit.api import keywords
from evalkit.api.accumulators import ClassificationAccumulator
from evalkit.api.report import Report
from evalkit.core.errors import InputError
from evalkit.core.report import Notice
from evalkit.readers.arrays import LABEL_KEYS, pick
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
    accumulator._notices = _loader_notices(loader)
    team = accumulator._team()
    if isinstance(model, nn.parallel.DistributedDataParallel):
        model = model.module  # its forward waits for ranks that may have fewer batches
    tensors = itertools.chain(model.parameters(), model.buffers())
    device = next((tensor.device for tensor in tensors), None)
    sampler = getattr(loader, "sampler", None)
    indices = iter(sampler) if isinstance(sampler, DistributedSampler) else None
    with (
        _evaluating(model),
        progress_bar(shown=progress and not (team and team.rank)) as advance,
        accumulator._taking(),
    ):
        total = _length(loader)
        for done, batch in enumerate(loader, 1):
            preds, labels = _predict(model, batch, device)
            ids = None if indices is None else list(itertools.islice(indices, len(labels)))
            accumulator.update(preds, labels, ids)
            advance("Evaluating", done, total or done + 1)
    return accumulator.compute()


@contextmanager
def _evaluating(model: nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    try:
        model.eval()
        with torch.no_grad():  # caches that a model fills in inference mode break later training
            yield
    finally:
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
    elif len(inputs) == 1 and not hasattr(model, "config"):  # one input, by any name
        output = model(*placed(list(inputs.values())))
    else:
        output = model(**placed(dict(inputs)))
    if isinstance(output, Mapping):
        output = pick(output, "the model's output", labels=False, key=None, both=False)
    output = getattr(output, "logits", output)
    return output[0] if isinstance(output, list | tuple) else output, labels


def _loader_notices(loader: Any) -> list[Notice]:
    sampler = getattr(loader, "sampler", None)
    if not (getattr(loader, "drop_last", False) or getattr(sampler, "drop_last", False)):
        return []
    message = "The loader or its sampler has drop_last set, so the last examples may be unscored."
    return [Notice("drop_last", message, suspect=True)]
