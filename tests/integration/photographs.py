"""The photographs that come with matplotlib and scikit-learn. Their classes are model-labelled."""

from pathlib import Path

from matplotlib.cbook import get_sample_data
from PIL import Image
from sklearn.datasets import load_sample_image


def write_photographs():
    """Write them at half size, in a folder for each of their ImageNet classes. Give the paths."""
    by_class = {
        "daisy": Image.fromarray(load_sample_image("flower.jpg")),
        "military uniform": Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)),
        "palace": Image.fromarray(load_sample_image("china.jpg")),
    }
    paths = []
    for n, (name, photograph) in enumerate(by_class.items()):
        Path("val", name).mkdir(parents=True)
        paths.append(f"val/{name}/{n}.png")
        photograph.reduce(2).save(paths[-1])
    return paths
