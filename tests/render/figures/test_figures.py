"""The figures that --plots saves."""

from pathlib import Path

from PIL import Image

from commands import SAMPLES, refusal, report
from evalkit.render.figures.labels import shortened

MAPS = SAMPLES / "maps" / "truth", SAMPLES / "maps" / "predicted"


def test_figures_are_png_by_default(folder):
    report("segment", *MAPS, "--plots", "new/plots")
    assert {Image.open(path).format for path in Path("new/plots").iterdir()} == {"PNG"}
    assert "not a folder" in refusal("segment", *MAPS, "--plots", "new/plots/confusion.png")
    assert "--plots" in refusal("segment", *MAPS, "--plot-format", "svg")


def test_long_names_stay_apart_in_figures():
    names = [f"{'prefix_' * 5}{middle}{'_suffix' * 5}" for middle in ("one", "two")]
    labels = shortened([*names, "x" * 50 + "a", "x" * 50 + "b"])
    assert (len(set(labels)), max(map(len, labels))) == (4, 32)
