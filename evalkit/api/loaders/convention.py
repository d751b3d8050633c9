"""What all kinds of model share: how a batch is taken apart, and how the model is called on it."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import torch
from torch import nn
from torch.utils._pytree import tree_map_only

from evalkit.errors import InputError, short_list
from evalkit.io.keys import ID_KEYS, IMAGE_KEYS, LABEL_KEYS

EXAMPLE_KEYS = tuple(key for key in ID_KEYS if key not in IMAGE_KEYS)


class Convention(ABC):
    """The batches and outputs of one kind of model."""

    form: ClassVar[str]  # a sentence for messages, which says what a batch must look like
    id_keys: ClassVar[tuple[str, ...]] = EXAMPLE_KEYS
    other_truth_keys: ClassVar[tuple[str, ...]] = ()  # tried if a batch has none of LABEL_KEYS

    def __init__(self, postprocess: Callable[[Any, Any], Any] | None = None) -> None:
        if postprocess is not None and not callable(postprocess):
            raise TypeError("'postprocess' must be a function of the model's output and the batch")
        self.postprocess = postprocess

    @abstractmethod
    def predictions(self, output: Any, inputs: Any, truth: Any) -> Any:
        """Return the predictions in the model's output, as the accumulator takes them."""

    def prepared(self, inputs: Any, truth: Any) -> tuple[Any, Any]:
        """Return the inputs and the truth as the model and the accumulator take them."""
        return inputs, truth

    def ids(self, batch: Any, truth: Any) -> Any:
        """Return the ids that the batch itself holds, or None."""
        if isinstance(batch, Mapping):
            for key in self.id_keys:
                if key in batch:
                    return batch[key]
        return None

    def predict(self, model: nn.Module, batch: Any, device: torch.device | None) -> tuple[Any, Any]:
        """Run the model on a batch, and return the predictions and the ground truth."""
        inputs, truth = self.prepared(*self._split(batch))
        output = self._call(model, inputs, device)
        if self.postprocess:
            return self.postprocess(output, batch), truth
        return self.predictions(output, inputs, truth), truth

    def _split(self, batch: Any) -> tuple[Any, Any]:
        """Take a batch apart into the model's inputs and the ground truth."""
        if isinstance(batch, list | tuple) and len(batch) >= 2:
            return batch[0], batch[1]
        if not isinstance(batch, Mapping):
            raise InputError(f"a batch is a {type(batch).__name__} without labels.", fix=self.form)
        keys = [key for key in batch if key.lower() in LABEL_KEYS]
        keys = keys or [key for key in batch if key.lower() in self.other_truth_keys]
        if len(keys) != 1:
            entries = short_list(list(batch), 10)
            problem = f"it is not clear which of its entries ({entries}) holds the labels."
            raise InputError(problem, file="a batch", fix=self.form)
        (truth_key,) = keys
        inputs = {key: value for key, value in batch.items() if key != truth_key}
        return inputs, batch[truth_key]

    def _call(self, model: nn.Module, inputs: Any, device: torch.device | None) -> Any:
        """Call the model. From a dict it gets the entries that it takes, or the only tensor."""

        def placed(values: Any) -> Any:
            return tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), values)

        if not isinstance(inputs, Mapping):
            return model(placed(inputs))
        parameters = inspect.signature(model.forward).parameters
        takes_any = any(
            parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()
        )
        without_ids = {key: value for key, value in inputs.items() if key not in self.id_keys}
        arguments = {
            key: value
            for key, value in inputs.items()
            if key in parameters or (takes_any and key in without_ids)
        }
        if arguments:
            return model(**placed(arguments))
        tensors = [value for value in without_ids.values() if torch.is_tensor(value)]
        if len(tensors) == 1:
            return model(placed(tensors[0]))
        raise InputError(f"the model takes none of {short_list(list(inputs))}.", fix=self.form)
