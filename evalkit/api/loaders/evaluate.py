"""The public functions that take a model and a DataLoader. They import torch only when called."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from evalkit.api.accumulators import (
    BOX_TASKS,
    MASK_TASKS,
    Accumulator,
    BoxAccumulator,
    ClassificationAccumulator,
    LabelMapAccumulator,
    MaskAccumulator,
    takes_keywords_of,
)
from evalkit.api.report import Report
from evalkit.compute.ranks import Ranks
from evalkit.errors import InputError
from evalkit.options.declaration import given_values
from evalkit.options.values import Path, checked_type
from evalkit.pipeline.refusals import refuse_doubts
from evalkit.render.progress import progress_bar
from evalkit.tasks.base import options_of
from evalkit.tasks.classification.task import CLASSIFICATION
from evalkit.tasks.semantic.task import LABEL_TENSORS
from evalkit.warning_codes import make_warning

if TYPE_CHECKING:
    from torch import nn

    from evalkit.api.loaders.convention import Convention


@takes_keywords_of(CLASSIFICATION)
def evaluate_classifier(
    model: "nn.Module | Path",
    loader: Iterable[Any],
    *,
    weights: Path | None = None,
    progress: bool = True,
    distributed: bool = True,
    **keywords: Any,
) -> Report:
    """Run `model` where it is, in eval mode and without gradients, and score it as `classify` does.

    Each module's mode is restored. The progress bar shows only on a terminal. With a
    DistributedSampler, every rank gets the report of the whole set, without the padding.

    `model` may also be a path or a name, as `predict` takes it, with `weights` for a Python file.
    It then runs on `device`, and its classes are joined by name to any that the loader names.
    """
    from evalkit.api.loaders.classifier import ClassifierConvention
    from evalkit.api.loaders.given_model import given_model

    network, keywords, postprocess = given_model(model, weights, loader, keywords)
    accumulator = ClassificationAccumulator(distributed=distributed, **keywords)
    return _evaluate(network, loader, ClassifierConvention(postprocess), accumulator, progress)


@takes_keywords_of(*BOX_TASKS, *MASK_TASKS)
def evaluate_detector(
    model: "nn.Module | Path",
    loader: Iterable[Any],
    *,
    weights: Path | None = None,
    postprocess: Callable[[Any, Any], Any] | None = None,
    masks: bool = False,
    progress: bool = True,
    distributed: bool = True,
    **keywords: Any,
) -> Report:
    """Run `model` as `evaluate_classifier` does, and score its boxes; with `masks`, its masks.

    A batch is (images, targets). The targets and the model's output have a dict for each image, as
    a `BoxAccumulator` takes them. For any other output, `postprocess(output, batch)` returns those.
    """
    from evalkit.api.loaders.detector import DetectorConvention
    from evalkit.api.loaders.given_model import given_model

    network, keywords, files_postprocess = given_model(model, weights, loader, keywords)
    masks = checked_type("masks", masks, bool, "")
    given = given_values(Report._with_baseline_data(keywords), options_of(BOX_TASKS + MASK_TASKS))
    applicable = options_of(MASK_TASKS if masks else BOX_TASKS)
    idle = sorted(given.keys() - applicable.keys())
    if idle:
        problem = f"{idle[0]} does not apply {'with' if masks else 'without'} masks=True."
        raise InputError(problem, fix="Leave it out.")
    accumulator_type = MaskAccumulator if masks else BoxAccumulator
    accumulator = accumulator_type(distributed=distributed, **given)
    convention = DetectorConvention(postprocess or files_postprocess)
    return _evaluate(network, loader, convention, accumulator, progress)


@takes_keywords_of(LABEL_TENSORS)
def evaluate_segmenter(
    model: "nn.Module | Path",
    loader: Iterable[Any],
    *,
    weights: Path | None = None,
    postprocess: Callable[[Any, Any], Any] | None = None,
    progress: bool = True,
    distributed: bool = True,
    **keywords: Any,
) -> Report:
    """Run `model` as `evaluate_classifier` does, and score its label maps as `segment` does.

    A batch is (images, label maps). The model returns scores, alone or as `out` or `logits`. For
    any other output, `postprocess(output, batch)` returns the scores or the label maps.
    """
    from evalkit.api.loaders.given_model import given_model
    from evalkit.api.loaders.segmenter import SegmenterConvention

    network, keywords, files_postprocess = given_model(model, weights, loader, keywords)
    accumulator = LabelMapAccumulator(distributed=distributed, **keywords)
    convention = SegmenterConvention(postprocess or files_postprocess)
    return _evaluate(network, loader, convention, accumulator, progress)


def _evaluate(
    model: "nn.Module",
    loader: Iterable[Any],
    convention: "Convention",
    accumulator: ClassificationAccumulator | BoxAccumulator | MaskAccumulator | LabelMapAccumulator,
    progress: bool,
) -> Report:
    from evalkit.api.loaders.run import LoaderRun, checksum_of

    progress = checked_type("progress", progress, bool, "")
    ranks = accumulator._ranks()
    plan = accumulator._job.plan
    run = LoaderRun(model, loader, needs_order=plan.slices is not None)
    accumulator._warnings = run.warnings(ranks.size, accumulator._distributed)
    refuse_doubts(accumulator._warnings, plan, declared={})

    compares_ranks = ranks.size > 1 and not run.is_shared
    checksum = 0
    shown = progress and ranks.rank == 0
    with run.evaluating(), progress_bar(shown) as advance, accumulator._deferring_errors():
        for done, (preds, truth, ids) in enumerate(run.batches(convention), 1):
            accumulator.update(preds, truth, ids)
            if compares_ranks:
                checksum += checksum_of([preds, truth])
            advance("Evaluating", done, run.length() or done + 1)
    if compares_ranks:
        _count_alike_ranks_once(accumulator, ranks, checksum)
    return accumulator.compute()


def _count_alike_ranks_once(accumulator: Accumulator, ranks: Ranks, checksum: int) -> None:
    """Without a DistributedSampler, each rank may have run the whole set, or a different part."""
    are_alike = len(set(ranks.gather("checksum", checksum))) == 1
    if are_alike:
        message = "Every rank had the same examples, so they count once."
        if ranks.rank > 0:
            accumulator._parts = []
    else:
        message = "The loader has no DistributedSampler, so the ranks' examples were added up."
    accumulator._warnings.append(make_warning("ranks_added_up", message))
