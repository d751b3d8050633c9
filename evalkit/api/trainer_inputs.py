"""Finding the outputs of Hugging Face's Trainer among the arguments of `classify`."""

from collections.abc import Mapping
from typing import Any

from evalkit.errors import InputError
from evalkit.options.declaration import given_values
from evalkit.pipeline.job import SEVERAL
from evalkit.tasks.base import options_of, tasks_of


def unwrapped(preds: Any, truth: Any, keywords: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Return `preds` and the keywords, with each of the Trainer's outputs as a dict of arrays."""
    is_list = isinstance(preds, list | tuple) and not _is_output(preds)  # one is a NamedTuple
    are_several = any(keywords.get(keyword) for keyword in SEVERAL)
    if not are_several:
        if is_list and preds and _is_output(preds[0]):
            fix = "Give one. To compare them, pass models=True or runs=True."
            raise InputError("it is a list of the Trainer's outputs.", file="preds", fix=fix)
        models, keywords = _unwrapped_models({"preds": preds}, truth, keywords)
        return models["preds"], keywords
    if is_list or _is_output(preds):
        listed = preds if is_list else [preds]
        models, keywords = _unwrapped_models(dict(enumerate(listed)), truth, keywords)
        return list(models.values()), keywords
    if isinstance(preds, Mapping):
        return _unwrapped_models(preds, truth, keywords)
    return preds, dict(keywords)


def _is_output(value: Any) -> bool:
    is_table = hasattr(value, "columns")  # a data frame has its columns as attributes
    return hasattr(value, "predictions") and hasattr(value, "label_ids") and not is_table


def _unwrapped_models(
    models: Mapping[Any, Any], truth: Any, keywords: Mapping[str, Any]
) -> tuple[Mapping[Any, Any], dict[str, Any]]:
    """Unwrap the outputs among these predictions, which are given by name, and the baseline."""
    baseline = keywords.get("baseline")
    if not any(map(_is_output, [*models.values(), baseline])):
        return models, dict(keywords)
    if truth is not None:
        fix = "Leave the truth out, or give the output's predictions alone."
        raise InputError("the Trainer's output holds its own labels.", fix=fix)
    from evalkit.tasks.classification.trainer_output import PADDING, as_examples

    other_keywords = {key: value for key, value in keywords.items() if key != "baseline"}
    given = given_values(other_keywords, options_of(tasks_of("classify")))
    all_labels = []

    def as_arrays(value: Any, name: object) -> Any:
        if not _is_output(value):
            return value
        examples = as_examples(value, str(name), given)
        all_labels.append(examples["labels"])
        return examples

    models = {name: as_arrays(value, name) for name, value in models.items()}
    given["baseline"] = as_arrays(baseline, "baseline")
    given["pred_key"] = None  # it has been applied
    if any((labels == PADDING).any() for labels in all_labels):
        given["ignore_index"] = PADDING
    return models, given
