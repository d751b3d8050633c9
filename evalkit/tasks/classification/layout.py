"""Which metrics a classifier's report shows, and the notes above them."""

from evalkit.errors import counted
from evalkit.report.data import Display, MetricView
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.load.classes.positive import POSITIVE_METRICS
from evalkit.tasks.classification.metrics import USUAL_TOP_K
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.scoring.thresholds import DEFAULT_THRESHOLD, class_thresholds

MOST_RERANKED = 200_000  # scores; each resample sorts them again, so more is done only for a gate
TITLES = {"binary": "Binary", "multiclass": "Multi-class", "multilabel": "Multi-label"}
RANKED = ("auroc", "average_precision")
COMPARED = {
    "binary": ("accuracy", "precision", "recall", "f1", "mcc"),
    "multiclass": ("accuracy", "balanced_accuracy", "macro_f1", "mcc"),
    "multilabel": ("subset_accuracy", "hamming_loss", "macro_f1", "micro_f1"),
}


def display(data: ClassificationData, options: ClassifyOptions, listed_classes: int) -> Display:
    """Lay out the report. `listed_classes` is the number of its rows by class."""
    title = f"{TITLES[data.kind]} classification"
    notes = [_size_note(data, options, listed_classes), *data.notes, _reading_note(data, options)]
    if not data.decides:
        return Display(
            title=title,
            notes=notes,
            summary=[MetricView("", list(RANKED))],
            class_views=[MetricView("By class", ["support", *RANKED])],
            weakest_by="average_precision",
            compared=list(RANKED),
        )
    return Display(
        title=title,
        notes=notes,
        summary=_summary(data, options, listed_classes),
        class_views=[_class_view(data, options)],
        weakest_by="f1",
        compared=_compared(data),
        compared_by_class=["recall", "precision"],
    )


def _summary(
    data: ClassificationData, options: ClassifyOptions, listed_classes: int
) -> list[MetricView]:
    has_scores = data.score_kind != "indices"
    of_scores = list(RANKED)
    if _has_probabilities(data):
        of_scores += ["log_loss", "brier"]
    if data.kind == "multilabel":
        return [MetricView("", ["subset_accuracy", "hamming_loss", *of_scores])]
    if _has_probabilities(data):
        of_scores.append("ece")

    top_k = options.top_k
    if not top_k and has_scores and listed_classes > USUAL_TOP_K:
        top_k = (USUAL_TOP_K,)
    tops = [f"top_{k}_accuracy" for k in top_k]
    views = [MetricView("", ["accuracy", "balanced_accuracy", *tops, "mcc", "cohen_kappa"])]
    if has_scores:
        views.append(MetricView("", _defined(data, of_scores)))
    if data.kind == "binary" and data.positive is not None:
        title = f"Positive class: {data.classes.names[data.positive]}"
        views.append(MetricView(title, [*_rates(options), "specificity"]))
    return views


def _class_view(data: ClassificationData, options: ClassifyOptions) -> MetricView:
    columns = ["support", *_rates(options)]
    if data.kind == "multilabel":
        columns += ["fp", "fn"]
    else:
        columns.append("specificity")
    if data.score_kind != "indices":
        columns += RANKED
    return MetricView("By class", columns, ["macro", "weighted", "micro"])


def _compared(data: ClassificationData) -> list[str]:
    """Return the metrics that get intervals and comparisons without being asked for."""
    names = list(COMPARED[data.kind])
    if data.score_kind != "indices" and data.preds.size <= MOST_RERANKED:
        names += RANKED
    if _has_probabilities(data):
        names.append("log_loss")
    return _defined(data, names)


def _rates(options: ClassifyOptions) -> list[str]:
    names = ["precision", "recall", "f1"]
    if options.beta != 1:
        names.append("fbeta")
    return names


def _has_probabilities(data: ClassificationData) -> bool:
    return data.score_kind in ("logits", "probabilities")


def _defined(data: ClassificationData, names: list[str]) -> list[str]:
    """Drop the overall metrics that need a positive class, if none is known."""
    if data.positive is None:
        return [name for name in names if name not in POSITIVE_METRICS]
    return names


def _size_note(data: ClassificationData, options: ClassifyOptions, listed_classes: int) -> str:
    note = f"{counted(len(data.truth), 'example')}, {counted(listed_classes, 'class')}"
    if data.ignored_rows:
        note += f" ({counted(data.ignored_rows, 'row')} labelled {options.ignore_index} left out)"
    if data.unknown is not None:
        note += f"; {counted(int(data.unknown.sum()), 'unknown label')} left out"
    return note


def _reading_note(data: ClassificationData, options: ClassifyOptions) -> str:
    """Say what the predictions were read as, and how they decide."""
    if data.score_kind == "indices":
        return "Read as class indices; AUROC, AP and calibration need scores"
    if not data.decides:
        return (
            "Read as raw scores. Accuracy, precision and recall need --threshold, which "
            "--target-recall or --thresholds finds"
        )
    kind = "raw scores" if data.score_kind == "raw" else data.score_kind
    return f"Read as {kind}; {', '.join(_decision_rules(data, options))}"


def _decision_rules(data: ClassificationData, options: ClassifyOptions) -> list[str]:
    is_raw = data.score_kind == "raw"
    is_single_score = data.preds.ndim == 1
    if is_raw and is_single_score:
        label, threshold = max(class_thresholds(data, options).items())
        direction = "from" if label == 1 else "up to"
        return [f"{data.classes.names[label]} {direction} score {threshold:g}"]

    unit = "score" if is_raw else "probability"
    rules = [f"{name} from {unit} {value:g}" for name, value in options.threshold.classes.items()]
    if options.threshold.overall is not None:
        rules.append(f"positive from {unit} {options.threshold.overall:g}")
    elif data.kind != "multilabel" and rules:
        rules.append("else the top score decides")
    elif data.kind != "multilabel" and not is_single_score:
        rules.append("the top score decides")
    elif not is_raw:
        rules.append(f"positive from probability {DEFAULT_THRESHOLD}")
    return rules
