"""The loop over a DataLoader, for any kind of model."""

import itertools
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.utils.data import DistributedSampler, IterableDataset, SequentialSampler

from evalkit.api.loaders.convention import Convention
from evalkit.errors import InputError, counted
from evalkit.warning_codes import ReportWarning, make_warning


class PredictedBatch(NamedTuple):
    """The arguments of an accumulator's `update`."""

    preds: Any
    truth: Any
    ids: Any


class LoaderRun:
    """One pass of a model over a DataLoader, or over any iterable of batches."""

    def __init__(self, model: nn.Module, loader: Iterable[Any], needs_order: bool) -> None:
        """With `needs_order`, examples without ids must come in the order of the data set."""
        if isinstance(model, nn.parallel.DistributedDataParallel):
            model = model.module  # its forward waits for ranks that may have fewer batches
        self.model = model
        self.loader = loader
        self.needs_order = needs_order
        self.dataset = getattr(loader, "dataset", None)
        self.batch_sampler = getattr(loader, "batch_sampler", None)
        self.sampler = getattr(self.batch_sampler, "sampler", getattr(loader, "sampler", None))

    def length(self) -> int | None:
        """Return the number of batches, or None if the loader does not know it."""
        with suppress(TypeError):
            return len(self.loader)  # type: ignore[arg-type]
        return None

    @property
    def is_shared(self) -> bool:
        """Whether a sampler deals the examples out to the ranks."""
        return isinstance(self.sampler, DistributedSampler)

    @property
    def _keeps_order(self) -> bool:
        """Whether each example's position in the data set is known."""
        return (
            self.is_shared
            or self.sampler is None
            or isinstance(self.sampler, SequentialSampler)
            or isinstance(self.dataset, IterableDataset)
        )

    def batches(self, convention: Convention) -> Iterator[PredictedBatch]:
        """Run the model on each batch in turn."""
        device = _device_of(self.model)
        # A DistributedSampler gives the same indices on a second pass, so they can serve as ids.
        indices_by_batch: Iterator[Any] = iter(())
        if self.is_shared:
            indices_by_batch = iter(self.batch_sampler or self.sampler or ())
        for batch in self.loader:
            preds, truth = convention.predict(self.model, batch, device)
            indices = next(indices_by_batch, None)
            ids = convention.ids(batch, truth)
            if ids is None:
                ids = _sampled_ids(indices, truth)
            if ids is None and self.needs_order and not self._keeps_order:
                problem = (
                    "the slices are matched to the examples by position, but this loader changes "
                    "their order."
                )
                raise InputError(problem, fix="Do not shuffle, or put an 'id' in each batch.")
            yield PredictedBatch(preds, truth, ids)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Put the model in eval mode without gradients, and then restore each module's mode."""
        model = self.model
        was_training = model.training
        modes = [(module, module.training) for module in model.modules()]
        try:
            with suppress(NotImplementedError):  # an exported program's mode is fixed
                model.eval()
            with torch.no_grad():  # caches filled in inference mode would break later training
                yield
        finally:
            with suppress(NotImplementedError):
                model.train(was_training)  # an overridden train() may do more than set the flag
            for module, training in modes:
                module.training = training

    def warnings(self, ranks: int, is_distributed: bool) -> list[ReportWarning]:
        """Warn, before the first batch, if some examples will go unscored."""
        sampler = self.sampler
        warnings = []
        dropped = self._dropped()
        if dropped:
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
        """Count the examples that drop_last leaves out, or 0 if the length is unknown."""
        sampler = self.sampler
        dropped = 0
        with suppress(TypeError):
            if isinstance(sampler, DistributedSampler) and sampler.drop_last:
                dropped += len(sampler.dataset) % sampler.num_replicas  # type: ignore[arg-type]
            if self.batch_sampler is not None and getattr(self.batch_sampler, "drop_last", False):
                examples = sampler if isinstance(sampler, Sized) else self.dataset
                dropped += len(examples) % self.batch_sampler.batch_size  # type: ignore[arg-type]
        return dropped


def _device_of(model: nn.Module) -> torch.device | None:
    for tensor in itertools.chain(model.parameters(), model.buffers()):
        return tensor.device
    return None


def _sampled_ids(indices: Any, truth: Any) -> Any:
    """Make ids from the sampler's indices for one batch."""
    is_batch = getattr(truth, "ndim", 0) > 0 or isinstance(truth, list | tuple)
    if isinstance(indices, int) and is_batch:  # each item of the data set is a whole batch
        return [f"{indices:09}/{row:09}" for row in range(len(truth))]
    return indices


def checksum_of(value: Any) -> int:
    """Sum a checksum of each row of a batch, so that the order of the examples does not matter."""
    if isinstance(value, Mapping):
        return sum(map(checksum_of, value.values()))
    if isinstance(value, list | tuple):
        return sum(map(checksum_of, value))
    if not isinstance(value, torch.Tensor | np.ndarray):
        return zlib.crc32(repr(value).encode())
    # Half precision hides the last bits, in which two devices may differ.
    rows = np.atleast_1d(torch.as_tensor(value).detach().to("cpu", torch.float16).numpy())
    return sum(zlib.crc32(row.tobytes()) for row in rows)
