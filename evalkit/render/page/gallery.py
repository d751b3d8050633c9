"""A gallery image and its overlay, in the form that the page's template takes."""

import base64
import colorsys
import io
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from PIL import Image, ImageColor

from evalkit.render.tables.metrics import printable
from evalkit.report.overlays import GalleryImage, OverlayPanel, OverlayShape


class Stroke(NamedTuple):
    """How the outline of a shape is drawn."""

    colour: str
    dashes: str = ""  # SVG's stroke-dasharray


class LegendEntry(NamedTuple):
    """The swatch beside a name in a card's legend."""

    colour: str
    dashes: str
    is_outline: bool  # or else a filled region


STROKES = {  # by a shape's status
    "right": Stroke("#00c896"),
    "missed": Stroke("#ffd23f", "9 5"),
    "false alarm": Stroke("#ff5a3c", "12 3 2 3"),
    "wrong": Stroke("#ff5a3c"),
    "ignored": Stroke("#b8bec8", "2 4"),
    "label": Stroke("#ffd23f"),
    "model": Stroke("#3cc8ff", "9 5"),
    "agrees": Stroke("#00c896"),
    "differs": Stroke("#ff5a3c", "9 5"),
}
MISTAKES = ("missed", "false alarm", "differs")
REGION_OPACITY = 0.5
HEAT_OPACITY = 0.7
HEAT_COLOURS = "inferno"
HEAT_LEGEND_STOPS = (0.0, 0.25, 0.5, 0.75, 1.0)
GOLDEN_ANGLE = 0.381966  # as a share of the circle; neighbouring classes get hues far apart
JPEG_QUALITY = 80


def card(image: GalleryImage) -> dict[str, Any]:
    """What the template needs to show one image: its caption, panels and legend."""
    panels = image.overlay.panels
    heat_legend = []
    if any(panel.heat is not None for panel in panels):
        heat_legend = [to_hex(colormaps[HEAT_COLOURS](stop)) for stop in HEAT_LEGEND_STOPS]
    return {
        "caption": printable(image.caption),
        "sample": printable(image.sample),
        "panels": [_panel(image, panel) for panel in panels],
        "legend": _legend(panels),
        "heat": heat_legend,
    }


def _stroke(shape: OverlayShape) -> Stroke:
    if isinstance(shape.status, str):
        return STROKES[shape.status]
    class_position = shape.status
    hue = class_position * GOLDEN_ANGLE % 1
    brightness = 1 - 0.2 * (class_position % 3)
    rgb = colorsys.hsv_to_rgb(hue, 0.8, brightness)
    return Stroke("#" + bytes(int(255 * channel) for channel in rgb).hex())


def _legend(panels: list[OverlayPanel]) -> dict[str, LegendEntry]:
    """An entry for each status, or for each class where shapes are coloured by class."""
    legend = {}
    for panel in panels:
        for shape in panel.shapes:
            name = shape.status if isinstance(shape.status, str) else printable(shape.label)
            stroke = _stroke(shape)
            legend[name] = LegendEntry(stroke.colour, stroke.dashes, is_outline=bool(shape.box))
    return legend


def _panel(image: GalleryImage, panel: OverlayPanel) -> dict[str, Any]:
    """Heat and regions are painted into the picture. The template draws the boxes over it."""
    pixels = image.pixels
    height, width = image.overlay.size
    if panel.pixels is not None:
        pixels = panel.pixels
        height, width = pixels.shape[:2]
    if panel.heat is not None:
        pixels = _with_heat(pixels, panel.heat)
    if panel.regions is not None and panel.shapes:
        pixels = _with_regions(pixels, panel.regions, panel.shapes)
    return {
        "title": printable(panel.title),
        "height": height,
        "width": width,
        "source": _data_url(pixels),
        "shapes": [_drawn_shape(shape) for shape in panel.shapes if shape.box],
    }


def _resized(values: np.ndarray, pixels: np.ndarray, method: Image.Resampling) -> np.ndarray:
    """A map of values, at the size of the picture."""
    height, width = pixels.shape[:2]
    return np.asarray(Image.fromarray(values).resize((width, height), method))


def _with_heat(pixels: np.ndarray, heat: np.ndarray) -> np.ndarray:
    heat = _resized(heat.astype(np.float32), pixels, Image.Resampling.BILINEAR)
    colours = colormaps[HEAT_COLOURS](heat, bytes=True)[..., :3]
    return ((1 - HEAT_OPACITY) * pixels + HEAT_OPACITY * colours).astype(np.uint8)


def _with_regions(
    pixels: np.ndarray, regions: np.ndarray, shapes: list[OverlayShape]
) -> np.ndarray:
    regions = _resized(regions.astype(np.int32), pixels, Image.Resampling.NEAREST)
    palette = np.array([ImageColor.getrgb(_stroke(shape).colour) for shape in shapes])
    tinted = (1 - REGION_OPACITY) * pixels + REGION_OPACITY * palette[regions]
    return np.where(regions[..., None] >= 0, tinted, pixels).astype(np.uint8)


def _data_url(pixels: np.ndarray) -> str:
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "JPEG", quality=JPEG_QUALITY)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"


def _drawn_shape(shape: OverlayShape) -> dict[str, Any]:
    is_mistake = shape.status in MISTAKES
    label = shape.label
    if is_mistake and label:
        label = f"{shape.status}: {label}"
    stroke = _stroke(shape)
    return {
        "label": printable(label),
        "is_mistake": is_mistake,
        "colour": stroke.colour,
        "dashes": stroke.dashes,
        "box": shape.box,
        "points": shape.points,
        "outline": " ".join(f"{x:g},{y:g}" for x, y in shape.outline),
    }
