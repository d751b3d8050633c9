"""The hashes of a classifier's truth: by ids and class names, wherever the input has them."""

from typing import Any

import numpy as np

from evalkit.analysis.samples import SampleKeys
from evalkit.io.names import class_keys
from evalkit.report.fingerprint import BY_ID, BY_INDEX, BY_NAME, Fingerprint
from evalkit.report.hashing import Spelled, digest
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.options import ClassifyOptions


def fingerprint(
    data: ClassificationData,
    options: ClassifyOptions,
    samples: SampleKeys,
    settings: dict[str, Any],
) -> Fingerprint:
    """Hash the truth, so that another run can tell whether it has the same one.

    Further hashes, the views, stay the same if the rows or the classes come in another order.
    """
    truth = data.truth
    if data.unknown is not None:
        truth = np.where(data.unknown, -1, truth)
    by_number = truth if truth.ndim == 2 else np.array(data.classes.ids)[truth]
    names = class_keys(data.classes.names) if data.classes.are_named else []
    # The ways to write the truth down, each as its class names and its values.
    spellings = {}
    if names:
        spellings[BY_NAME] = _by_name(truth, names)
    spellings[""] = ([], by_number)
    views = _views_in_any_row_order(spellings, samples)
    if names:
        views[BY_NAME] = digest(spellings[BY_NAME])

    # The kind is not compared, since one stray predicted class makes a binary task multi-class.
    compared = ["beta", "thresholds", "ignore_index"]
    if options.positive:
        compared.append("positive")
    name_of_id = dict(zip(map(str, data.classes.ids), names, strict=False))
    by_name = _settings_by_name(settings, name_of_id)
    fixes = {"positive": "Name the positive class with --positive, in the baseline's run too."}
    return Fingerprint.of(
        digest([by_number]), compared, views=views, settings_by_name=by_name, fixes=fixes
    )


def _views_in_any_row_order(
    spellings: dict[str, tuple[list[str], np.ndarray]], samples: SampleKeys
) -> dict[str, str]:
    """Hash each spelling with its rows sorted by id. Rows that share an id stay in their order."""
    identity = samples.identity
    if identity is None:
        return {}
    from evalkit.io.samples.ids import SampleIds

    ids = SampleIds.of(identity)
    sorted_ids = Spelled(ids.sorted_lines())
    kind_of_id = BY_ID if samples.ids else BY_INDEX
    return {
        f"{kind_of_id} {spelling}".strip(): digest([sorted_ids, names, values[ids.order]])
        for spelling, (names, values) in spellings.items()
    }


def _by_name(truth: np.ndarray, names: list[str]) -> tuple[list[str], np.ndarray]:
    """Return the sorted names of the classes that the truth uses, and the truth in that order."""
    if truth.ndim == 2:
        order = sorted(range(len(names)), key=names.__getitem__)
        return sorted(names), truth[:, order]
    order = sorted(np.flatnonzero(np.bincount(truth)).tolist(), key=names.__getitem__)
    place = np.zeros(len(names), np.int64)
    place[order] = np.arange(len(order))
    return [names[n] for n in order], place[truth]


def _settings_by_name(settings: dict[str, Any], name_of_id: dict[str, str]) -> dict[str, Any]:
    """Return the settings that refer to classes, with names in place of the ids."""
    if not name_of_id:
        return {}
    ignored = settings["ignore_index"]
    by_name = {
        "thresholds": {name_of_id[key]: value for key, value in settings["thresholds"].items()},
        "ignore_index": name_of_id.get(str(ignored), ignored),
    }
    # With the score columns swapped, recall would be another class's.
    if settings["positive"] is not None:
        by_name["positive"] = name_of_id[str(settings["positive"])]
    return by_name
