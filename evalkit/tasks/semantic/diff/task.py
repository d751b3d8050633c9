"""Comparing two models' label maps, as a task."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalkit.compute.runtime import Runtime
from evalkit.io.kinds import ARRAY_KINDS
from evalkit.io.source import Source
from evalkit.tasks.diffing import DiffTask
from evalkit.tasks.semantic.diff.options import MapDiffOptions

if TYPE_CHECKING:
    from evalkit.analysis.agreement.outcomes import AgreementOutcomes


class MapDiffTask(DiffTask[MapDiffOptions]):
    """Two models agree on a pixel if they give it the same class."""

    name = "label maps"
    switch = "label_maps"
    options = MapDiffOptions

    def recognises(self, truth: Source) -> bool:
        if truth.kind not in ARRAY_KINDS:
            return truth.kind in ("folder", "image", "nifti")
        from evalkit.tasks.semantic.diff.reading import holds_maps

        return holds_maps(truth)

    def compare(
        self,
        reference: Source,
        others: list[list[Source]],
        options: MapDiffOptions,
        runtime: Runtime,
    ) -> Iterator["AgreementOutcomes"]:
        from evalkit.tasks.semantic.diff.compare import compare_maps
        from evalkit.tasks.semantic.diff.reading import read_map_pairs

        for shards in others:
            yield compare_maps(
                read_map_pairs(reference, shards, options), options, runtime.on_cpu()
            )


TASKS = [MapDiffTask()]
