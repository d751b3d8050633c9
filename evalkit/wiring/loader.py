"""A classifier over a DataLoader, in one call."""

import inspect
import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Unpack

import torch
from torch import nn
from torch.utils._pytree import tree_map_only
from torch.utils.data import DistributedSampler, IterableDataset, SequentialSampler

from evalkit.accumulators import ClassificationAccumulator
from evalkit.errors import InputError, short_list
from evalkit.io.tensors import LABEL_KEYS, pick
from evalkit.report.render.progress import progress_bar
from evalkit.results import Report
from evalkit.warning_codes import ReportWarning, make_warning
from evalkit.wiring import keywords
from evalkit.wiring.argument_types import switch

ID_KEYS = ("id", "filename", "file_name", "path")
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
    process_group, progress = accumulator._process_group(), switch("progress", progress)
    if isinstance(model, nn.parallel.DistributedDataParallel):
        model = model.module  # its forward waits for ranks that may have fewer batches
    tensors = itertools.chain(model.parameters(), model.buffers())
    device = next((tensor.device for tensor in tensors), None)
    batching = getattr(loader, "batch_sampler", None)
    sampler = getattr(batching, "sampler", getattr(loader, "sampler", None))
    accumulator._warnings = _loader_warnings(
        batching, sampler, process_group.size if process_group else 1
    )
    indices = iter(batching or sampler or ()) if isinstance(sampler, DistributedSampler) else None
    in_order = indices or sampler is None or isinstance(sampler, SequentialSampler)
    in_order = in_order or isinstance(getattr(loader, "dataset", None), IterableDataset)
    with (
        _evaluating(model),
        progress_bar(shown=progress and not (process_group and process_group.rank)) as advance,
        accumulator._taking(),
    ):
        total = _length(loader)
        for done, batch in enumerate(loader, 1):
            preds, labels = _predict(model, batch, device)
            ids = _ids(batch, indices and next(indices, None), labels)
            if ids is None and not in_order and options.get("slices") is not None:
                problem = "slices go by position, and this loader has its own order."
                raise InputError(problem, fix="Do not shuffle, or put an 'id' in each batch.")
            accumulator.update(preds, labels, ids)
            advance("Evaluating", done, total or done + 1)
    return accumulator.compute()


def _ids(batch: Any, indices: Any, labels: Any) -> Any:
    """The batch's own, or else its sampler's."""
    if isinstance(batch, Mapping) and (key := next((k for k in ID_KEYS if k in batch), None)):
        return batch[key]
    if isinstance(indices, int) and getattr(labels, "ndim", 0) > 0:  # the data set holds batches
        return [f"{indices:09}/{row:09}" for row in range(len(labels))]
    return indices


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
        len(only := [v for k, v in inputs.items() if torch.is_tensor(v) and k not in ID_KEYS]) == 1
    ):
        output = model(placed(only[0]))
    else:
        raise InputError(f"the model takes none of {short_list(list(inputs))}.", fix=FORM)
    if isinstance(output, Mapping):
        output = pick(output, "the model's output", labels=False, key=None, both=False)
    output = getattr(output, "logits", output)
    return output[0] if isinstance(output, list | tuple) else output, labels


def _arguments(model: nn.Module, inputs: Mapping[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(model.forward).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return {k: v for k, v in inputs.items() if k in parameters or (takes_any and k not in ID_KEYS)}


def _loader_warnings(batching: Any, sampler: Any, ranks: int) -> list[ReportWarning]:
    warnings = []
    if getattr(batching, "drop_last", False) or getattr(sampler, "drop_last", False):
        message = (
            "The loader or its sampler has drop_last set, so the last examples may be unscored."
        )
        warnings.append(make_warning("drop_last", message))
    if isinstance(sampler, DistributedSampler) and sampler.num_replicas > ranks:
        message = f"The sampler has {sampler.num_replicas} parts, and this report covers {ranks}."
        warnings.append(make_warning("part_of_the_data", message))
    if ranks > 1 and not isinstance(sampler, DistributedSampler):
        message = (
            "The loader has no DistributedSampler, so every rank's examples were counted. If each "
            "ran the whole set, pass distributed=False."
        )
        warnings.append(make_warning("ranks_added_up", message))
    return warnings
