"""Running a classifier over a DataLoader."""

import inspect
import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_map_only
from torch.utils.data import DistributedSampler, IterableDataset, SequentialSampler

from evalkit.errors import InputError, short_list
from evalkit.io.keys import ID_KEYS, IMAGE_KEYS, LABEL_KEYS
from evalkit.io.tensors import pick
from evalkit.warning_codes import ReportWarning, make_warning

EXAMPLE_KEYS = [key for key in ID_KEYS if key not in IMAGE_KEYS]
FORM = "A batch is (inputs, labels), or a dict of the model's arguments and 'labels'."


class LoaderRun:
    def __init__(self, model: nn.Module, loader: Iterable[Any], needs_order: bool) -> None:
        """`needs_order`: examples without ids must come in the order of the data set."""
        if isinstance(model, nn.parallel.DistributedDataParallel):
            model = model.module  # its forward waits for ranks that may have fewer batches
        self.model, self.loader, self.needs_order = model, loader, needs_order
        self.batching = getattr(loader, "batch_sampler", None)
        self.sampler = getattr(self.batching, "sampler", getattr(loader, "sampler", None))

    def length(self) -> int | None:
        with suppress(TypeError):
            return len(self.loader)  # type: ignore[arg-type]
        return None

    def predictions(self) -> Iterator[tuple[Any, Any, Any]]:
        """The outputs, labels and ids of each batch."""
        model, sampler = self.model, self.sampler
        device = next(
            (t.device for t in itertools.chain(model.parameters(), model.buffers())), None
        )
        is_shared = isinstance(sampler, DistributedSampler)
        indices = iter(self.batching or sampler or ()) if is_shared else None
        in_order = is_shared or sampler is None or isinstance(sampler, SequentialSampler)
        in_order = in_order or isinstance(getattr(self.loader, "dataset", None), IterableDataset)
        for batch in self.loader:
            preds, labels = _predict(model, batch, device)
            ids = _ids(batch, indices and next(indices, None), labels)
            if ids is None and self.needs_order and not in_order:
                problem = "slices go by position, and this loader has its own order."
                raise InputError(problem, fix="Do not shuffle, or put an 'id' in each batch.")
            yield preds, labels, ids

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        model = self.model
        modes = [(module, module.training) for module in model.modules()]
        try:
            with suppress(NotImplementedError):  # an exported program's mode is fixed
                model.eval()
            with torch.no_grad():  # caches filled in inference mode would break later training
                yield
        finally:
            with suppress(NotImplementedError):
                model.train(modes[0][1])  # an overridden train() may do more than set the flag
            for module, training in modes:
                module.training = training

    def warnings(self, ranks: int) -> list[ReportWarning]:
        batching, sampler = self.batching, self.sampler
        warnings = []
        if getattr(batching, "drop_last", False) or getattr(sampler, "drop_last", False):
            message = (
                "The loader or its sampler has drop_last set, so the last examples may be unscored."
            )
            warnings.append(make_warning("drop_last", message))
        if isinstance(sampler, DistributedSampler) and sampler.num_replicas > ranks:
            message = (
                f"The sampler has {sampler.num_replicas} parts, and this report covers {ranks}."
            )
            warnings.append(make_warning("part_of_the_data", message))
        if ranks > 1 and not isinstance(sampler, DistributedSampler):
            message = (
                "The loader has no DistributedSampler, so every rank's examples were counted. If "
                "each ran the whole set, pass distributed=False."
            )
            warnings.append(make_warning("ranks_added_up", message))
        return warnings


def _ids(batch: Any, indices: Any, labels: Any) -> Any:
    """The batch's own, or else its sampler's."""
    if isinstance(batch, Mapping) and (key := next((k for k in EXAMPLE_KEYS if k in batch), None)):
        return batch[key]
    if isinstance(indices, int) and getattr(labels, "ndim", 0) > 0:  # the data set holds batches
        return [f"{indices:09}/{row:09}" for row in range(len(labels))]
    return indices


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
        len(only := [v for k, v in inputs.items() if torch.is_tensor(v) and k not in EXAMPLE_KEYS])
        == 1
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
    return {
        k: v for k, v in inputs.items() if k in parameters or (takes_any and k not in EXAMPLE_KEYS)
    }
