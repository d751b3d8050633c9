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

MOST_CLASSES = 40  # in the figure of a confusion matrix


def plot_files(
    report: ReportData, style: RenderOptions, folder: str, format: str
) -> Iterator[tuple[str, bytes]]:
    """The path in this folder, and the content, of each figure's file."""
    for plot in _plots(report, style):
        yield os.path.join(folder, f"{plot.name}.{format}"), plot.image(format)


def _plots(report: ReportData, style: RenderOptions) -> Iterator[Plot]:
    if report.confusion and report.confusion.cells:
        yield _confusion_plot(report.confusion, style)
    for chart in charts(report):
        if isinstance(chart, RowChart):
            yield Plot(chart.name, chart.title, partial(drawing.draw_rows, chart))
        else:
            yield Plot(chart.name, chart.title, partial(drawing.draw_lines, chart))


def _confusion_plot(confusion: Confusion, style: RenderOptions) -> Plot:
    labels = matrices.occurring(confusion)
    title = confusion.title
    if len(labels) > MOST_CLASSES:
        title += f": the {MOST_CLASSES} most confused of {len(labels):,} classes"
        labels = sorted(matrices.most_confused(confusion, MOST_CLASSES))
    whole = "column" if style.confusion == "columns" else "row"
    title += f" (shaded by share of the {whole})"

    names = [matrices.label_name(confusion, label) for label in labels]
    texts, shares = matrices.dense_matrix(confusion, labels, style)
    return Plot("confusion", title, partial(drawing.draw_heat_map, names, np.array(shares), texts))
