"""--class-map and --pred-names for tasks whose two sides are arrays of class indices."""

import itertools
from collections.abc import Container, Iterable
from typing import NamedTuple

import numpy as np

from evalkit.errors import InputError, short_list
from evalkit.io.classes.mapping import FLAG, NO_CLASS, ClassMaps, Renumbering
from evalkit.io.classes.presets import VOID
from evalkit.io.classes.table import Classes
from evalkit.io.fields import Id
from evalkit.io.names import CLASS_SPELLINGS, positions_by_name
from evalkit.warning_codes import ReportWarning, make_warning


class NumberedClasses(NamedTuple):
    truth: tuple[Renumbering, ...]  # to be applied in turn
    predictions: tuple[Renumbering, ...]
    names: dict[int, str]
    unmatched: dict[int, str]  # by new index, the model's classes that the truth lacks

    @classmethod
    def of(
        cls, maps: ClassMaps, names: dict[int, str], pred_names: dict[int, str]
    ) -> "NumberedClasses":
        """`names` are those of the truth's indices after it has been mapped."""
        truth = maps.truth.resolve(Classes.of(names))
        true_names, unmatched = truth.reported(names), dict[int, str]()
        predicted = maps.pred.resolve(Classes.of(pred_names or names), Classes.of(true_names))
        if pred_names:
            if maps.pred.rule:
                raise InputError(
                    f"--pred-names and {FLAG} {maps.pred.rule} both number the classes.",
                    fix="Pass one.",
                )
            rest = {n: name for n, name in pred_names.items() if n not in predicted.pairs}
            by_name, unmatched = _by_name(rest, true_names, is_all=not predicted.pairs)
            predicted = Renumbering({**by_name, **predicted.pairs}, others=NO_CLASS)
        both = maps.both.resolve(Classes.of(true_names | unmatched))
        return cls((truth, both), (predicted, both), both.reported(true_names), unmatched)

    def unmatched_warnings(self, predicted: Iterable[int]) -> list[ReportWarning]:
        if not (
            used := [self.unmatched[n] for n in sorted(self.unmatched.keys() & set(predicted))]
        ):
            return []
        message = (
            f"The ground truth has no class named {short_list(used)}, so those predictions are "
            f"wrong. To count one as a true class, pass {FLAG} '{used[0]}=CLASS'."
        )
        return [make_warning("stray_predictions", message)]


def _by_name(
    pred_names: dict[int, str], names: dict[int, str], is_all: bool
) -> tuple[dict[Id, Id], dict[int, str]]:
    """The truth's index for each of the model's. Classes that the truth lacks get new indices."""
    if not names:
        problem = "--pred-names joins classes by name, and the true classes have only numbers."
        raise InputError(problem, fix="Name them with --names.")
    found = positions_by_name(list(names.values()), list(pred_names.values()), CLASS_SPELLINGS)
    if is_all and max(found) < 0:
        raise no_common_name(list(pred_names.values()), list(names.values()))
    ids, fresh = list(names), dict[str, int]()
    free = (n for n in itertools.count(max(ids) + 1) if n != VOID)
    pairs: dict[Id, Id] = {}
    for (old, name), position in zip(pred_names.items(), found, strict=True):
        if position < 0 and name not in fresh:
            fresh[name] = next(free)
        pairs[old] = ids[position] if position >= 0 else fresh[name]
    return pairs, {new: name for name, new in fresh.items()}


def no_common_name(predicted: list[str], true: list[str]) -> InputError:
    return InputError(
        f"none of its names ({short_list(predicted, 3)}) is that of a true class "
        f"({short_list(true, 3)}).",
        file="--pred-names",
        fix="Spell them the same way, name the true classes with --names, or pair them with "
        f"{FLAG}.",
    )


def renumbered(
    values: np.ndarray, steps: Iterable[Renumbering], file: str, void: Container[int | None] = ()
) -> np.ndarray:
    """Class indices with each step applied. The `void` ones stay, unless a pair names them."""
    distinct, codes = np.unique(values, return_inverse=True)
    new: list[Id] = [int(value) for value in distinct.tolist()]
    for step in steps:
        new = [old if old in void and old not in step.pairs else step(old) for old in new]
    if NO_CLASS in new:
        index = distinct[new.index(NO_CLASS)]
        problem = f"--pred-names or {FLAG} has no class for its index {index}."
        raise InputError(problem, file=file, fix="Check that they are for this model and data.")
    return np.array(new, np.int64)[codes].reshape(values.shape)
