"""A gallery image and its overlay, in the form that the page's template takes."""

import base64
import colorsys
import io
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from PIL import Image, ImageColor

from evalkit.render.tables.metrics import printable
from evalkit.report.overlays import GalleryImage, OverlayPanel, OverlayShape

STYLES = {  # the colour and the dashes of each status's outline
    "right": ("#00c896", ""),
    "missed": ("#ffd23f", "9 5"),
    "false alarm": ("#ff5a3c", "12 3 2 3"),
    "wrong": ("#ff5a3c", ""),
    "ignored": ("#b8bec8", "2 4"),
}
MISTAKES = ("missed", "false alarm")
OPACITY, HEAT_OPACITY, HEAT_COLOURS = 0.5, 0.7, "inferno"
GOLDEN_TURN = 0.381966  # neighbouring classes get hues far apart


def colour(shape: OverlayShape) -> str:
    if isinstance(shape.status, str):
        return STYLES[shape.status][0]
    rgb = colorsys.hsv_to_rgb(shape.status * GOLDEN_TURN % 1, 0.8, 1 - 0.2 * (shape.status % 3))
    return "#" + bytes(int(255 * part) for part in rgb).hex()


def dashes(shape: OverlayShape) -> str:
    return STYLES[shape.status][1] if isinstance(shape.status, str) else ""


def card(image: GalleryImage) -> dict[str, Any]:
    (height, width), panels = image.overlay.size, image.overlay.panels
    shapes = [shape for panel in panels for shape in panel.shapes]
    has_heat = any(panel.heat is not None for panel in panels)
    return {
        "caption": printable(image.caption),
        "height": height,
        "width": width,
        "panels": [_panel(image.pixels, panel) for panel in panels],
        "legend": {
            s.status if isinstance(s.status, str) else printable(s.label): (
                colour(s),
                dashes(s),
                bool(s.box),
            )
            for s in shapes
        },
        "heat": [to_hex(colormaps[HEAT_COLOURS](n / 4)) for n in range(5)] if has_heat else [],
    }


def _panel(pixels: np.ndarray, panel: OverlayPanel) -> dict[str, Any]:
    size = pixels.shape[1], pixels.shape[0]
    if panel.heat is not None:
        heat = np.asarray(
            Image.fromarray(panel.heat.astype(np.float32)).resize(size, Image.Resampling.BILINEAR)
        )
        colours = colormaps[HEAT_COLOURS](heat, bytes=True)[..., :3]
        pixels = ((1 - HEAT_OPACITY) * pixels + HEAT_OPACITY * colours).astype(np.uint8)
    if panel.regions is not None and panel.shapes:
        whole = Image.fromarray(panel.regions.astype(np.int32))
        regions = np.asarray(whole.resize(size, Image.Resampling.NEAREST))
        palette = np.array([ImageColor.getrgb(colour(shape)) for shape in panel.shapes])
        tinted = (1 - OPACITY) * pixels + OPACITY * palette[regions]
        pixels = np.where(regions[..., None] >= 0, tinted, pixels).astype(np.uint8)
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "JPEG", quality=80)
    source = f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
    shapes = [
        {
            "label": printable(f"{m.status}: {m.label}" if m.status in MISTAKES else m.label),
            "is_mistake": m.status in MISTAKES,
            "colour": colour(m),
            "box": m.box,
            "points": m.points,
            "outline": " ".join(f"{x:g},{y:g}" for x, y in m.outline),
            "dashes": dashes(m),
        }
        for m in panel.shapes
        if m.box
    ]
    return {"title": printable(panel.title), "source": source, "shapes": shapes}
