"""A gallery image and its overlay, in the form that the page's template takes."""

import base64
import colorsys
import io
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageColor

from evalkit.report.overlays import GalleryImage, OverlayPanel, OverlayShape
from evalkit.report.render.tables.metrics import printable

STATUS_COLOURS = {"right": "#00b886", "wrong": "#ff5a1f", "ignored": "#a0a6b0"}
OPACITY, HEAT_OPACITY = 0.5, 0.7
GOLDEN_TURN = 0.381966  # neighbouring classes get hues far apart


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def colour(shape: OverlayShape) -> str:
    if isinstance(shape.status, str):
        return STATUS_COLOURS[shape.status]
    rgb = colorsys.hsv_to_rgb(shape.status * GOLDEN_TURN % 1, 0.8, 1 - 0.2 * (shape.status % 3))
    return "#" + bytes(int(255 * part) for part in rgb).hex()


def card(image: GalleryImage) -> dict[str, Any]:
    height, width = image.overlay.size
    shapes = [shape for panel in image.overlay.panels for shape in panel.shapes]
    return {
        "caption": printable(image.caption),
        "height": height,
        "width": width,
        "text_size": width / 26,
        "panels": [_panel(image.pixels, panel) for panel in image.overlay.panels],
        "legend": {
            m.status if isinstance(m.status, str) else printable(m.label): colour(m) for m in shapes
        },
    }


def _panel(pixels: np.ndarray, panel: OverlayPanel) -> dict[str, Any]:
    size = pixels.shape[1], pixels.shape[0]
    if panel.heat is not None:
        heat = np.asarray(
            Image.fromarray(panel.heat.astype(np.float32)).resize(size, Image.Resampling.BILINEAR)
        )
        colours = colormaps["inferno"](heat, bytes=True)[..., :3]
        pixels = ((1 - HEAT_OPACITY) * pixels + HEAT_OPACITY * colours).astype(np.uint8)
    if panel.regions is not None and panel.shapes:
        whole = Image.fromarray(panel.regions.astype(np.int32))
        regions = np.asarray(whole.resize(size, Image.Resampling.NEAREST))
        palette = np.array([ImageColor.getrgb(colour(shape)) for shape in panel.shapes])
        tinted = (1 - OPACITY) * pixels + OPACITY * palette[regions]
        pixels = np.where(regions[..., None] >= 0, tinted, pixels).astype(np.uint8)
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "JPEG", quality=80)
    shapes = [
        {
            "label": printable(m.label),
            "colour": colour(m),
            "box": m.box,
            "points": m.points,
            "outline": " ".join(f"{x:g},{y:g}" for x, y in m.outline),
            "dashed": m.status == "wrong",
        }
        for m in panel.shapes
        if m.box
    ]
    return {"title": panel.title, "source": data_url("jpeg", content.getvalue()), "shapes": shapes}
