"""The hashes of a classifier's truth: by ids and class names, wherever the input has them."""

from typing import Any

import numpy as np

from evalkit.analysis.samples import SampleKeys
from evalkit.io.names import class_keys
from evalkit.report.fingerprint import BY_ID, BY_INDEX, BY_NAME, Fingerprint
from evalkit.report.hashing import digest
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.options import ClassifyOptions


def fingerprint(
    problem: ClassificationData,
    options: ClassifyOptions,
    samples: SampleKeys,
    settings: dict[str, Any],
) -> Fingerprint:
    labels, classes = problem.labels, problem.classes
    if problem.unknown is not None:
        labels = np.where(problem.unknown, -1, labels)
    numbered = labels if labels.ndim == 2 else np.array(classes.ids)[labels]
    names = class_keys(classes.names) if classes.are_named else []
    spellings = {BY_NAME: _by_name(labels, names)} if names else {}
    spellings[""] = ([], numbered)

    views = {}
    if (identity := samples.identity) is not None:
        # Rows that share an id stay in their order.
        order = sorted(range(len(identity)), key=identity.__getitem__)
        keys, kind = "\n".join([identity[row] for row in order]), BY_ID if samples.ids else BY_INDEX
        for spelling, (table, values) in spellings.items():
            views[f"{kind} {spelling}".strip()] = digest([keys, table, values[order]])
    if names:
        views[BY_NAME] = digest(spellings[BY_NAME])
    # One stray predicted class makes a binary task multi-class, which must not count as a different
    # setting.
    compared = ["beta", "thresholds", "ignore_index", *(["positive"] if options.positive else [])]
    by_name = _settings_by_name(settings, dict(zip(map(str, classes.ids), names, strict=False)))
    return Fingerprint.of(digest([numbered]), compared, views=views, settings_by_name=by_name)


def _by_name(labels: np.ndarray, names: list[str]) -> tuple[list[str], np.ndarray]:
    """The names of the classes that the truth uses, sorted, and the labels in that order."""
    used = range(len(names)) if labels.ndim == 2 else np.unique(labels).tolist()
    order = sorted(used, key=names.__getitem__)
    if labels.ndim == 2:
        return sorted(names), labels[:, order]
    place = np.zeros(len(names), np.int64)
    place[order] = np.arange(len(order))
    return [names[n] for n in order], place[labels]


def _settings_by_name(settings: dict[str, Any], name_of: dict[str, str]) -> dict[str, Any]:
    if not name_of:
        return {}
    ignored = settings["ignore_index"]
    by_name = {
        "thresholds": {name_of[key]: value for key, value in settings["thresholds"].items()},
        "ignore_index": name_of.get(str(ignored), ignored),
    }
    # With the score columns swapped, recall would be another class's.
    if settings["positive"] is not None:
        by_name["positive"] = name_of[str(settings["positive"])]
    return by_name
