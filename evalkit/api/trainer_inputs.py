"""Finding the outputs of Hugging Face's Trainer among the arguments of `classify`."""

from collections.abc import Mapping
from typing import Any

from evalkit.errors import InputError
from evalkit.options.declaration import given_values
from evalkit.pipeline.job import SEVERAL
from evalkit.tasks.base import options_of, tasks_of


def _is_output(value: Any) -> bool:
    is_table = hasattr(value, "columns")  # a data frame has its columns as attributes
    return hasattr(value, "predictions") and hasattr(value, "label_ids") and not is_table


def unwrapped(preds: Any, truth: Any, keywords: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """`preds` and the keywords, with each of the Trainer's outputs as a dict of arrays."""
    are_several = any(map(keywords.get, SEVERAL))
    preds = [preds] if are_several and _is_output(preds) else preds
    listed = isinstance(preds, list | tuple) and not _is_output(preds)
    if listed and not are_several and any(map(_is_output, preds[:1])):
        fix = "Give one. To compare them, pass models=True or runs=True."
        raise InputError("it is a list of the Trainer's outputs.", file="preds", fix=fix)
    listed = listed and are_several
    models = dict(enumerate(preds)) if listed else preds if are_several else {"preds": preds}
    baseline = keywords.get("baseline")
    if not isinstance(models, Mapping) or not any(map(_is_output, [*models.values(), baseline])):
        return preds, dict(keywords)
    if truth is not None:
        fix = "Leave the truth out, or give the output's predictions alone."
        raise InputError("the Trainer's output holds its own labels.", fix=fix)
    from evalkit.tasks.classification.trainer_output import PADDING, as_examples

    own = {key: value for key, value in keywords.items() if key != "baseline"}
    given, read = given_values(own, options_of(tasks_of("classify"))), []

    def arrays(value: Any, name: object) -> Any:
        if not _is_output(value):
            return value
        read.append(as_examples(value, str(name), given))
        return read[-1]

    models = {name: arrays(value, name) for name, value in models.items()}
    given |= {"baseline": arrays(baseline, "baseline"), "pred_key": None}
    if any((examples["labels"] == PADDING).any() for examples in read):
        given["ignore_index"] = PADDING
    return [*models.values()] if listed else models if are_several else models["preds"], given
