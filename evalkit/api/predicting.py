"""The function of `evalkit predict`. It imports torch only when it is called."""

import os
import warnings
from typing import Any

from evalkit.api.keywords import with_keywords
from evalkit.compute.devices import device_from_environment
from evalkit.compute.ranks import ALONE, ProcessGroup
from evalkit.compute.runtime import Runtime
from evalkit.inference.options import OPTIONS, TERMS, PredictOptions
from evalkit.io.arguments import as_source
from evalkit.io.source import Source
from evalkit.options.declaration import build, given_values
from evalkit.options.values import Path, checked_type
from evalkit.render.progress import progress_bar


@with_keywords(OPTIONS, TERMS)
def predict(
    model: Any,
    pictures: Path,
    output: Path,
    *,
    progress: bool = True,
    distributed: bool = True,
    **keywords: Any,
) -> str:
    """Run a model on pictures, save its predictions at `output`, and return that path.

    `model` is whatever the command takes, or a `torch.nn.Module`, of which a copy is run.
    `preprocess` and `postprocess` may be functions. In a process group every rank must call this,
    and each takes a share, unless `distributed=False`.
    """
    from evalkit.inference.run import predict_and_save

    options = build(PredictOptions, given_values(keywords, OPTIONS))
    path = os.fspath(output)
    ranks = ProcessGroup.current() if checked_type("distributed", distributed, bool, "") else ALONE
    shown = checked_type("progress", progress, bool, "") and ranks.rank == 0
    with ranks.together(), progress_bar(shown) as advance:
        runtime = Runtime(
            options.device or device_from_environment(), progress=advance, ranks=ranks
        )
        source = Source(os.fspath(pictures))
        summary = predict_and_save(as_source(model, "model"), source, path, options, runtime)
    if summary:
        for note in summary.notes:
            warnings.warn(note, stacklevel=2)
    return path
