"""The kind of defect on which an anomaly detector loses most."""

from typing import Any

from evalkit.errors import class_phrase

LEAST_LOSS = 0.001  # a smaller one would be shown as 0


def advice(rows: list[dict[str, Any]]) -> str:
    """One sentence on what to mend: first telling the images apart, and then finding the place.

    `rows` are by kind of defect. The image AUROC is their mean, weighted by their images.
    """
    ranked = [row for row in rows if row["image_auroc"] is not None]
    images = sum(row["support"] for row in ranked)

    def loss(row: dict[str, Any]) -> float:
        return (1 - row["image_auroc"]) * row["support"] / images

    worst = max(ranked, key=loss, default=None)
    if worst and loss(worst) >= LEAST_LOSS:
        return (
            f"The largest loss of image AUROC, {loss(worst):.3f}, comes from images of "
            f"{class_phrase(worst['name'])} that score below good ones: "
            "look at both with --errors."
        )

    located = [row for row in rows if row["aupro"] is not None]
    worst = min(located, key=lambda row: row["aupro"], default=None)
    if worst is None or 1 - worst["aupro"] < LEAST_LOSS:
        return ""
    return (
        f"The maps locate {class_phrase(worst['name'])} least well (AUPRO {worst['aupro']:.3f}): "
        "check its masks, or raise the maps' resolution."
    )
