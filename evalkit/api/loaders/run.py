"""The loop over a DataLoader, for any kind of model."""

import itertools
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import DistributedSampler, IterableDataset, SequentialSampler

from evalkit.api.loaders.convention import Convention
from evalkit.errors import InputError, counted
from evalkit.warning_codes import ReportWarning, make_warning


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

    @property
    def is_shared(self) -> bool:
        """Whether a sampler deals the examples out to the ranks."""
        return isinstance(self.sampler, DistributedSampler)

    def predictions(self, convention: Convention) -> Iterator[tuple[Any, Any, Any]]:
        """The predictions, ground truth and ids of each batch."""
        model, sampler = self.model, self.sampler
        device = next(
            (t.device for t in itertools.chain(model.parameters(), model.buffers())), None
        )
        is_shared = self.is_shared
        indices = iter(self.batching or sampler or ()) if is_shared else None
        in_order = is_shared or sampler is None or isinstance(sampler, SequentialSampler)
        in_order = in_order or isinstance(getattr(self.loader, "dataset", None), IterableDataset)
        for batch in self.loader:
            preds, truth = convention.predict(model, batch, device)
            sampled = _sampled_ids(indices and next(indices, None), truth)
            own = convention.ids(batch, truth)
            ids = sampled if own is None else own
            if ids is None and self.needs_order and not in_order:
                problem = (
                    "the slices are matched to the examples by position, but this loader changes "
                    "their order."
                )
                raise InputError(problem, fix="Do not shuffle, or put an 'id' in each batch.")
            yield preds, truth, ids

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

    def warnings(self, ranks: int, is_distributed: bool) -> list[ReportWarning]:
        """What shows, before the first batch, that some examples will go unscored."""
        sampler = self.sampler
        warnings = []
        if dropped := self._dropped():
            message = (
                f"The loader or its sampler would drop the last {counted(dropped, 'example')}. Set "
                "drop_last=False."
            )
            warnings.append(make_warning("drop_last", message))
        if isinstance(sampler, DistributedSampler) and sampler.num_replicas > ranks:
            message = (
                f"The sampler has {sampler.num_replicas} parts, and this report covers {ranks}. "
                "For the figures of this part alone, pass distributed=False."
            )
            warnings.append(make_warning("part_of_the_data", message, suspect=is_distributed))
        return warnings

    def _dropped(self) -> int:
        """How many examples drop_last leaves out; 0 if the loader does not know its length."""
        sampler, dropped = self.sampler, 0
        with suppress(TypeError):
            if isinstance(sampler, DistributedSampler) and sampler.drop_last:
                dropped += len(sampler.dataset) % sampler.num_replicas  # type: ignore[arg-type]
            if self.batching is not None and getattr(self.batching, "drop_last", False):
                examples = (
                    sampler if isinstance(sampler, Sized) else getattr(self.loader, "dataset", None)
                )
                dropped += len(examples) % self.batching.batch_size  # type: ignore[arg-type]
        return dropped


def _sampled_ids(indices: Any, truth: Any) -> Any:
    is_batch = getattr(truth, "ndim", 0) > 0 or isinstance(truth, list | tuple)
    if isinstance(indices, int) and is_batch:  # the data set holds batches
        return [f"{indices:09}/{row:09}" for row in range(len(truth))]
    return indices


def checksum_of(value: Any) -> int:
    """A sum over the rows of a batch's tensors, which no order of the examples changes."""
    if isinstance(value, Mapping):
        return sum(map(checksum_of, value.values()))
    if isinstance(value, list | tuple):
        return sum(map(checksum_of, value))
    if not isinstance(value, torch.Tensor | np.ndarray):
        return zlib.crc32(repr(value).encode())
    # Half precision hides the last bits, in which two devices may differ.
    rows = np.atleast_1d(torch.as_tensor(value).detach().to("cpu", torch.float16).numpy())
    return sum(zlib.crc32(row.tobytes()) for row in rows)
