"""The tables that show which objects were missed."""

from typing import Any

import numpy as np

from evalkit.analysis.explainer import FIRST_SHOWN, ListedRows, example_table, ranked
from evalkit.compute.score_kinds import is_whole
from evalkit.report.data import (
    Column,
    Table,
    Unit,
    count_column,
    text_column,
)
from evalkit.tasks.semantic.measures.objects.counts import SIZES, ObjectCounts

SIZE_ROWS_SHOWN = 12
CASE_AND_CLASS = [text_column("case", "Case"), text_column("class", "Class")]
OBJECTS = count_column("objects", "Objects")
MISSED = Column("missed", "Missed", "count", "lower")


def object_tables(measure: ObjectCounts) -> list[Table]:
    """Recall by size, the counts of each case, and the missed objects."""
    return [_size_table(measure), _case_table(measure), _missed_table(measure)]


def _size_table(measure: ObjectCounts) -> Table:
    structures = measure.structures
    outcomes = structures.outcomes
    low, high = measure.options.size_limits
    ranges = [f"under {low:,g}", f"{low:,g} to {high:,g}", f"from {high:,g}"]
    rows = []
    for label in np.unique(structures.label):
        objects = measure.true_by_size[structures.label == label].sum(0)
        tp = measure.found_by_size[structures.label == label].sum(0)
        for size in np.flatnonzero(objects):
            row = {
                "class": outcomes.classes.names[label],
                "size": SIZES[size],
                "range": f"{ranges[size]} {_unit(measure)}",
                "objects": int(objects[size]),
                "missed": int(objects[size] - tp[size]),
                "recall": float(tp[size] / objects[size]),
            }
            rows.append(row)
    names = [text_column(name, name.capitalize()) for name in ("class", "size", "range")]
    columns = [*names, OBJECTS, MISSED, Column("recall", "Recall")]
    return Table("recall_by_size", "Recall by object size", columns, rows, lead=SIZE_ROWS_SHOWN)


def _case_table(measure: ObjectCounts) -> Table:
    tp, fp, fn = (count.tolist() for count in measure.counts)
    rows: list[dict[str, Any]] = [
        {**measure.structures.names(n), "objects": tp[n] + fn[n], "missed": fn[n], "false": fp[n]}
        for n in range(len(measure.structures))
    ]
    rows.sort(key=lambda row: (-row["missed"], -row["false"]))
    return Table(
        "objects_by_case",
        "Cases with the most missed objects",
        [*CASE_AND_CLASS, OBJECTS, MISSED, Column("false", "False", "count", "lower")],
        rows,
        lead=FIRST_SHOWN,
        role="explanation",
        per_case=True,
        full_only=True,
    )


def _missed_table(measure: ObjectCounts) -> Table:
    results = measure.results
    missed = measure.counts.fn
    structure = np.repeat(np.arange(len(results)), missed)
    first_miss = np.cumsum(missed) - missed
    sizes = np.concatenate([[], *(result.sizes[~result.is_found] for result in results)])
    axes = "xyz" if measure.structures.maps.volumes else "xy"

    def row(miss: int) -> dict[str, Any]:
        result = results[structure[miss]]
        position = miss - first_miss[structure[miss]]
        cells: dict[str, Any] = measure.structures.names(structure[miss])
        if measure.options.instance_ids:
            cells["id"] = int(result.missed_ids[position])
        cells["size"] = float(sizes[miss])
        centre = result.missed_places.centre[position]
        return cells | dict(zip(axes, map(round, centre[::-1].tolist()), strict=True))

    columns = list(CASE_AND_CLASS)
    if measure.options.instance_ids:
        columns.append(count_column("id", "Id"))
    unit: Unit = "count" if is_whole(sizes) else "measure"
    columns.append(Column("size", f"Size in {_unit(measure)}", unit, None))
    columns += [count_column(axis, axis) for axis in axes]
    largest_first = ListedRows.of(ranked(sizes, np.arange(len(sizes))), row)
    note = f"The position is the index of the {measure.structures.maps.pixel_noun} at the centre."
    return example_table("missed_objects", "Missed objects", columns, largest_first, note)


def _unit(measure: ObjectCounts) -> str:
    """The unit of the objects' sizes."""
    maps = measure.structures.maps
    power = "³" if maps.volumes else "²"
    if measure.spacings[0].is_from_nifti:
        return f"mm{power}"
    return f"units{power}" if measure.options.spacing else f"{maps.pixel_noun}s"
