"""The `compute_metrics` of Hugging Face's Trainer. It does not import transformers."""

from typing import Any

from evalkit.api.functions import classify
from evalkit.api.keywords import with_keywords
from evalkit.api.report import Report
from evalkit.options.declaration import given_values
from evalkit.options.values import checked_type
from evalkit.pipeline.configuration import load_configuration, with_configured
from evalkit.pipeline.evaluation import check_early
from evalkit.pipeline.job import make_job
from evalkit.tasks.base import Inputs, help_terms
from evalkit.tasks.classification.task import CLASSIFICATION

NOT_FOR_A_TRAINER = ("models", "rank_by", "runs", "folds", "label_key", "id_key", "encoding")
KEYWORDS = {
    keyword: option
    for keyword, option in CLASSIFICATION.declared_options().items()
    if keyword not in NOT_FOR_A_TRAINER
}


class TrainerMetrics:
    """A `compute_metrics` for Hugging Face's Trainer. `report` is that of the last evaluation."""

    report: Report | None

    @with_keywords(KEYWORDS, help_terms([CLASSIFICATION]))
    def __init__(
        self, *, per_class: bool = False, safe_keys: bool = False, **keywords: Any
    ) -> None:
        """Each call scores as `classify` does, and returns `report.flat` with these keywords."""
        given = given_values(Report._with_baseline_data(keywords), KEYWORDS)
        config = load_configuration(CLASSIFICATION.command, given)
        given = with_configured(given, config, KEYWORDS)
        job = make_job(CLASSIFICATION, Inputs(None, []), given, config)
        check_early(job)
        self._keywords = given
        self._per_class = checked_type("per_class", per_class, bool, "")
        self._safe_keys = checked_type("safe_keys", safe_keys, bool, "")
        self.report = None
        self.reset()

    def reset(self) -> None:
        """Forget the batches of an evaluation that was interrupted under `batch_eval_metrics`."""
        self._batches: list[Any] = []

    def __call__(self, prediction: Any, compute_result: bool = True) -> dict[str, float]:
        """Under `batch_eval_metrics` it gets each batch, and `compute_result` with the last."""
        from evalkit.tasks.classification.trainer_output import TrainerOutput, batches_of

        batches = self._batches
        self._batches = []  # so that an error leaves none behind
        batches += batches_of(prediction, "the Trainer's output", self._keywords.get("pred_key"))
        if not compute_result:
            self._batches = batches
            return {}
        keywords = self._keywords | {"pred_key": None}  # `batches_of` has applied it
        self.report = None  # an error must not leave the last report in place
        # The Trainer has gathered the ranks' batches already, without their padding.
        self.report = classify(TrainerOutput.of(batches), **keywords)
        return self.report.flat(per_class=self._per_class, safe_keys=self._safe_keys)
