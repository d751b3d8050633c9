"""A picture cut to the boxes of its overlay, so that a small object can be judged."""

import numpy as np
from PIL import Image

from evalkit.report.overlays import Overlay, OverlayShape

LONGEST_SIDE = 320
SURROUNDINGS = 0.35  # on each side, as a share of the boxes' longer side
LEAST_SHARE = 0.08  # of the picture's longer side, which a crop always shows


def cropped(picture: Image.Image, overlay: Overlay) -> tuple[np.ndarray, Overlay]:
    """Return the pixels around the boxes, and the overlay for them. Without boxes, all are kept."""
    height, width = overlay.size
    frame = np.array([width, height] if height and width else picture.size, float)
    boxes = [shape.box for panel in overlay.panels for shape in panel.shapes if shape.box]
    corner, extent = _region(np.array(boxes), frame) if boxes else (np.zeros(2), frame)

    scale = LONGEST_SIDE / extent.max()
    crop_width, crop_height = np.maximum(np.rint(extent * scale), 1).astype(int).tolist()
    in_picture = np.minimum([corner / frame, (corner + extent) / frame], 1) * picture.size
    left, top, right, bottom = in_picture.ravel().tolist()
    crop = picture.resize((crop_width, crop_height), box=(left, top, right, bottom))

    def moved(shape: OverlayShape) -> OverlayShape:
        box = (np.array(shape.box) - [*corner, 0, 0]) * scale
        return shape._replace(box=box.tolist())

    panels = [panel._replace(shapes=list(map(moved, panel.shapes))) for panel in overlay.panels]
    return np.asarray(crop), overlay._replace(panels=panels, size=(crop_height, crop_width))


def _region(boxes: np.ndarray, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corner and the extent of a square around xywh boxes, as far as the frame allows."""
    low = boxes[:, :2].min(axis=0)
    high = (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
    side = max((high - low).max() * (1 + 2 * SURROUNDINGS), LEAST_SHARE * frame.max())
    extent = np.minimum(side, frame)
    corner = np.clip((low + high - extent) / 2, 0, frame - extent)
    return corner, extent
