"""The batches and outputs of a classifier."""

from collections.abc import Mapping
from typing import Any

from evalkit.api.loaders.convention import Convention
from evalkit.io.tensors import pick


class ClassifierConvention(Convention):
    """The output is a tensor, a dict, an object with `logits`, or a tuple with them first."""

    form = "A batch is (inputs, labels), or a dict of the model's arguments and 'labels'."

    def predictions(self, output: Any, inputs: Any, truth: Any) -> Any:
        if isinstance(output, Mapping):
            output = pick(output, "the model's output", labels=False, key=None, both=False)
        output = getattr(output, "logits", output)
        return output[0] if isinstance(output, list | tuple) else output
