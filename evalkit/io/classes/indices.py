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
from evalkit.io.names import CLASS_SPELLINGS, UNKNOWN, positions_by_name
from evalkit.warning_codes import ReportWarning, make_warning


class NumberedClasses(NamedTuple):
    """The steps that bring the truth's and the predictions' indices into one numbering."""

    truth: tuple[Renumbering, ...]  # to be applied in turn
    preds: tuple[Renumbering, ...]
    names: dict[int, str]  # by new index
    unmatched: dict[int, str]  # by new index, the model's classes that the truth lacks

    @classmethod
    def of(
        cls, maps: ClassMaps, names: dict[int, str], pred_names: dict[int, str]
    ) -> "NumberedClasses":
        """Work out the steps. `names` are those of the truth's indices after it has been mapped."""
        truth_step = maps.truth.resolve(Classes.of(names))
        truth_names = truth_step.reported(names)
        preds_step = maps.pred.resolve(Classes.of(pred_names or names), Classes.of(truth_names))
        unmatched: dict[int, str] = {}
        if pred_names:
            if maps.pred.rule:
                problem = f"--pred-names and {FLAG} {maps.pred.rule} both number the classes."
                raise InputError(problem, fix="Pass one.")
            unmapped = {n: name for n, name in pred_names.items() if n not in preds_step.pairs}
            by_name, unmatched = _join_by_name(
                unmapped, truth_names, needs_a_match=not preds_step.pairs
            )
            preds_step = Renumbering({**by_name, **preds_step.pairs}, others=NO_CLASS)
        shared_step = maps.both.resolve(Classes.of(truth_names | unmatched))
        return cls(
            truth=(truth_step, shared_step),
            preds=(preds_step, shared_step),
            names=shared_step.reported(truth_names),
            unmatched=unmatched,
        )

    def unmatched_warnings(self, predicted: Iterable[int]) -> list[ReportWarning]:
        """Warn if any of the `predicted` indices is a class that the truth lacks."""
        strays = [self.unmatched[n] for n in sorted(self.unmatched.keys() & set(predicted))]
        if not strays:
            return []
        message = (
            f"The ground truth has no class named {short_list(strays)}, so those predictions are "
            f"wrong. To count one as a true class, pass {FLAG} '{strays[0]}=CLASS'."
        )
        return [make_warning("stray_predictions", message)]


def _join_by_name(
    pred_names: dict[int, str], truth_names: dict[int, str], needs_a_match: bool
) -> tuple[dict[Id, Id], dict[int, str]]:
    """Return the truth's index for each of the model's, and the names that got a new index.

    A class gets a new index if the truth lacks it.
    """
    if not truth_names:
        problem = "--pred-names joins classes by name, and the true classes have only numbers."
        raise InputError(problem, fix="Name them with --names.")
    declared = list(truth_names.values())
    wanted = list(pred_names.values())
    positions = positions_by_name(declared, wanted, CLASS_SPELLINGS)
    if needs_a_match and max(positions) < 0:
        raise no_common_name(wanted, declared)

    truth_ids = list(truth_names)
    free_ids = (n for n in itertools.count(max(truth_ids) + 1) if n != VOID)
    added: dict[str, int] = {}
    pairs: dict[Id, Id] = {}
    for (old, name), position in zip(pred_names.items(), positions, strict=True):
        if position >= 0:
            pairs[old] = truth_ids[position]
            continue
        if name not in added:
            added[name] = next(free_ids)
        pairs[old] = added[name]
    return pairs, {new: name for name, new in added.items()}


def are_numbered_alike(truth_names: dict[int, str], model_names: dict[int, str]) -> bool:
    """Whether both have the same indices, and no name is at another index on the other side.

    Any other names are then taken for translations, as bg is of background.
    """
    if truth_names.keys() != model_names.keys():
        return False
    indices = list(truth_names)
    wanted = [model_names[n] for n in indices]
    positions = positions_by_name(list(truth_names.values()), wanted, CLASS_SPELLINGS)
    return all(position in (n, UNKNOWN) for n, position in enumerate(positions))


def no_common_name(pred_names: list[str], truth_names: list[str]) -> InputError:
    """Return the error for --pred-names that name none of the true classes."""
    return InputError(
        f"none of its names ({short_list(pred_names, 3)}) is that of a true class "
        f"({short_list(truth_names, 3)}).",
        file="--pred-names",
        fix="Spell them the same way, name the true classes with --names, or pair them with "
        f"{FLAG}.",
    )


def renumbered(
    values: np.ndarray, steps: Iterable[Renumbering], file: str, void: Container[int | None] = ()
) -> np.ndarray:
    """Apply each step to the class indices. The `void` ones stay, unless a pair names them."""
    distinct, codes = np.unique(values, return_inverse=True)
    new_ids: list[Id] = [int(value) for value in distinct.tolist()]
    for step in steps:
        for position, old in enumerate(new_ids):
            if old not in void or old in step.pairs:
                new_ids[position] = step(old)
    if NO_CLASS in new_ids:
        index = distinct[new_ids.index(NO_CLASS)]
        problem = f"--pred-names or {FLAG} has no class for its index {index}."
        raise InputError(problem, file=file, fix="Check that they are for this model and data.")
    return np.array(new_ids, np.int64)[codes].reshape(values.shape)
