"""A picture with its marks, as the page's template wants them."""

import base64
import colorsys
import io
from typing import Any

import numpy as np
from PIL import Image, ImageColor

from evalkit.core.explanations import Mark, Panel, Picture
from evalkit.render.grids import printable

TONES = {"right": "#00b886", "wrong": "#ff5a1f", "ignored": "#a0a6b0"}
OPACITY = 0.5
GOLDEN_TURN = 0.381966  # neighbouring classes get hues far apart


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def colour(mark: Mark) -> str:
    if isinstance(mark.tone, str):
        return TONES[mark.tone]
    rgb = colorsys.hsv_to_rgb(mark.tone * GOLDEN_TURN % 1, 0.8, 1 - 0.2 * (mark.tone % 3))
    return "#" + bytes(int(255 * part) for part in rgb).hex()


def card(picture: Picture) -> dict[str, Any]:
    height, width = picture.sketch.size
    marks = [mark for panel in picture.sketch.panels for mark in panel.marks]
    return {
        "caption": printable(picture.caption),
        "height": height,
        "width": width,
        "text_size": width / 26,
        "panels": [_panel(picture.pixels, panel) for panel in picture.sketch.panels],
        "legend": {
            m.tone if isinstance(m.tone, str) else printable(m.label): colour(m) for m in marks
        },
    }


def _panel(pixels: np.ndarray, panel: Panel) -> dict[str, Any]:
    if panel.regions is not None and panel.marks:
        size = pixels.shape[1], pixels.shape[0]
        whole = Image.fromarray(panel.regions.astype(np.int32))
        regions = np.asarray(whole.resize(size, Image.Resampling.NEAREST))
        palette = np.array([ImageColor.getrgb(colour(mark)) for mark in panel.marks])
        tinted = (1 - OPACITY) * pixels + OPACITY * palette[regions]
        pixels = np.where(regions[..., None] >= 0, tinted, pixels).astype(np.uint8)
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "JPEG", quality=80)
    marks = [
        {
            "label": printable(m.label),
            "colour": colour(m),
            "box": m.box,
            "points": m.points,
            "dashed": m.tone == "wrong",
        }
        for m in panel.marks
        if m.box
    ]
    return {"title": panel.title, "source": data_url("jpeg", content.getvalue()), "marks": marks}
