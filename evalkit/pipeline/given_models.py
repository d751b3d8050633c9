"""The answer to a model that was given in place of its predictions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from evalkit.errors import InputError
from evalkit.options.commands import DIFF
from evalkit.tasks.base import Inputs

OUTPUTS = {"classify": "preds.parquet", "detect": "preds.json", "segment": "preds"}
ANNOTATION_ENDINGS = (".json", ".yaml", ".yml")  # `predict` finds the pictures of such a truth


@contextmanager
def explaining_models(command: str, inputs: Inputs) -> Iterator[None]:
    """If the block refuses its input, and that is a model, say how to run the model instead.

    The input is looked at only after a refusal, so other runs pay nothing for this.
    """
    try:
        yield
    except InputError as error:
        advice = None
        if command in OUTPUTS or command == DIFF:
            with suppress(InputError):  # a file that cannot be read is no model
                advice = _model_error(command, inputs, error)
        if advice is None:
            raise
        raise advice from None


def _model_error(command: str, inputs: Inputs, error: InputError) -> InputError | None:
    import shlex

    from evalkit.models import recognition

    given = [*chain(*inputs.models), inputs.truth]
    sources = [source for source in given if source and source.value is None]
    for source in sources:
        model = shlex.quote(source.path)
        if recognition.is_model(source):
            problem = f"this is a model, and {command} reads predictions."
        elif recognition.is_weights(source):
            problem = f"these are a model's weights, and {command} reads predictions."
            model = f"MODEL.py --weights {model}"
        elif recognition.is_hub_name(source.path) and error.file == source.path:
            problem = (
                f"there is no such file. If it names a model on the hub, {command} cannot run it."
            )
        else:
            continue
        others = [other.path for other in sources if other is not source]
        truth = others[-1] if others and command != DIFF else None
        return InputError(problem, file=source.path, fix=_commands(command, model, truth))
    return None


def _commands(command: str, model: str, truth: str | None) -> str:
    """The lines to run instead. A word in capitals stands for what the arguments do not give."""
    import shlex

    if command == DIFF:
        return (
            f"Save each model's predictions first, as with: evalkit predict {model} IMAGES -o FILE"
        )
    output = OUTPUTS[command]
    images = "IMAGES"
    if truth and command == "classify" and os.path.isdir(truth):
        images = shlex.quote(truth)
    elif truth and command != "classify" and _lists_pictures(truth):
        images = shlex.quote(truth)
        output = OUTPUTS["detect"]  # such a truth has objects, also for `segment`
    arguments = [shlex.quote(truth or "TRUTH"), output]
    if command == "classify":
        arguments.reverse()
    predict = f"evalkit predict {model} {images} -o {output}"
    return f"Run: {predict} && evalkit {command} {' '.join(arguments)}"


def _lists_pictures(truth: str) -> bool:
    return truth.lower().endswith(ANNOTATION_ENDINGS) or Path(truth, "data.yaml").is_file()
