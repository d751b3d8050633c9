"""What a GPU would have to launch and wait for must not grow with the images or the classes."""

from collections import Counter

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import evalkit

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]
WAITING_OPERATORS = ("_local_scalar_dense", "nonzero", "bincount", "repeat_interleave")


class Operators(TorchDispatchMode):
    def __init__(self, counts):
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.counts["operators"] += 1
        self.counts["waits"] += func.overloadpacket.__name__ in WAITING_OPERATORS
        return func(*args, **(kwargs or {}))


class Copies(TorchFunctionMode):
    """On the CPU these dispatch nothing."""

    def __init__(self, counts):
        super().__init__()
        self.counts = counts

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if getattr(func, "__name__", "") in ("numpy", "tolist"):
            self.counts["waits"] += 1
            self.counts["values copied"] += args[0].numel()
        return func(*args, **(kwargs or {}))


def counted(work):
    counts = Counter()
    with Copies(counts), Operators(counts):
        work()
    return counts


def images(count, classes, device):
    corner = torch.arange(3.0, device=device)[:, None] * 50
    boxes = corner + torch.tensor([0, 0, 40, 40], device=device)
    scores = torch.tensor([0.9, 0.8, 0.7], device=device)
    for n in range(count):
        labels = torch.arange(n, n + 3, device=device) % classes
        target = {"boxes": boxes, "labels": labels}
        yield (
            {
                "boxes": boxes + torch.tensor([1, 2, 3, 10], device=device),
                "labels": labels,
                "scores": scores,
            },
            target,
        )


@pytest.mark.parametrize("device", DEVICES)
def test_boxes(device):
    def costs(count, classes):
        accumulator, batches = (
            evalkit.BoxAccumulator(backend="torch"),
            list(images(count, classes, device)),
        )
        updates = counted(lambda: [accumulator.update([p], [t]) for p, t in batches])
        assert updates["waits"] == 0
        assert accumulator.compute()["map_50"] == 1
        return counted(accumulator.compute)

    few, many = costs(10, 3), costs(200, 60)
    assert 0 < many["operators"] <= few["operators"]
    assert 0 < many["waits"] <= few["waits"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_scores(device, dtype):
    def costs(batches, classes):
        torch.manual_seed(0)
        accumulator, host = (
            evalkit.ClassificationAccumulator(backend=b) for b in ("torch", "numpy")
        )
        for _ in range(batches):
            batch = (
                torch.randn(8, classes).to(device, dtype),
                torch.randint(classes, (8,), device=device),
            )
            assert counted(lambda: accumulator.update(*batch))["waits"] == 0  # noqa: B023
            host.update(*batch)
        assert accumulator.compute().metrics == pytest.approx(host.compute().metrics, abs=1e-12)
        return counted(accumulator.compute)

    few, many = costs(4, 6), costs(100, 500)
    assert 0 < many["operators"] <= few["operators"] + 10  # ties take a few more
    assert 0 < many["waits"] <= few["waits"] + 1  # a poor score has the lowest scores tried
    assert many["values copied"] < 100 * 8 * 500 / 10  # the scores stay on the device
