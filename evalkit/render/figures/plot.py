"""A figure, which is drawn when its image is asked for."""

import io
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evalkit.compute.threads import ignoring_warnings
from evalkit.render.tables.metrics import printable

_DRAWING = threading.Lock()  # matplotlib has one set of settings for all threads
SETTINGS: Any = {
    "text.parse_math": False,  # a class may be called $x$
    "svg.fonttype": "none",
    "svg.hashsalt": "evalkit",  # the same report gives the same bytes
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titleweight": "bold",
    "axes.titlesize": 10,
}


class Plot(NamedTuple):
    """A figure that is not drawn yet."""

    name: str  # of its file; and of the table that it shows, if any
    title: str
    draw: Callable[[Axes], None]

    def image(self, format: str) -> bytes:
        """Draw the figure, and return the content of its PNG or SVG file."""
        content = io.BytesIO()
        # The warnings are about glyphs that the font lacks.
        with _DRAWING, matplotlib.rc_context(), ignoring_warnings(UserWarning):
            matplotlib.rcdefaults()  # a user's own style could turn TeX on
            matplotlib.rcParams.update(SETTINGS)
            figure = Figure(figsize=(6.4, 4), layout="constrained")
            figure.suptitle(printable(self.title), weight="bold", size=10, x=0.01, ha="left")
            self.draw(figure.add_subplot())
            metadata = {"Date": None} if format == "svg" else {}  # so that the bytes stay the same
            figure.savefig(content, format=format, dpi=150, metadata=metadata)
        return content.getvalue()
