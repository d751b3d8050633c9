"""The image files of a report's charts."""

import os
from collections.abc import Iterator
from functools import partial

import numpy as np

from evalkit.render.charts.catalog import charts
from evalkit.render.charts.kinds import RowChart
from evalkit.render.figures import drawing
from evalkit.render.figures.plot import Plot
from evalkit.render.options import RenderOptions
from evalkit.render.tables import confusion as matrices
from evalkit.report.data import Confusion, ReportData


def plot_files(
    report: ReportData, style: RenderOptions, folder: str, format: str
) -> Iterator[tuple[str, bytes]]:
    for plot in plots(report, style):
        yield os.path.join(folder, f"{plot.name}.{format}"), plot.image(format)


def plots(report: ReportData, style: RenderOptions) -> Iterator[Plot]:
    if report.confusion and report.confusion.cells:
        yield _confusion(report.confusion, style)
    for chart in charts(report):
        if isinstance(chart, RowChart):
            yield Plot(chart.name, chart.title, partial(drawing.draw_rows, chart))
        else:
            yield Plot(chart.name, chart.title, partial(drawing.draw_lines, chart))


def _confusion(confusion: Confusion, style: RenderOptions) -> Plot:
    used, title = matrices.occurring(confusion), confusion.title
    axis = int(style.confusion == "columns")
    totals = matrices.totals(confusion, axis)
    if len(used) > drawing.MOST_TICKS:
        title += f": the {drawing.MOST_TICKS} most confused of {len(used):,} classes"
        used = sorted(matrices.most_confused(confusion, drawing.MOST_TICKS))
    position = {n: place for place, n in enumerate(used)}
    shares, texts = np.zeros((len(used), len(used))), [[""] * len(used) for _ in used]
    for entry in confusion.cells:
        if entry[0] in position and entry[1] in position:
            row, column = position[entry[0]], position[entry[1]]
            shares[row, column] = entry[2] / totals[entry[axis]]
            texts[row][column] = matrices.cell_text(entry[2], shares[row, column], style)
    labels = [matrices.name(confusion, n) for n in used]
    title += f" (shaded by share of the {'column' if axis else 'row'})"
    return Plot("confusion", title, lambda axes: drawing.heat_map(axes, labels, shares, texts))
