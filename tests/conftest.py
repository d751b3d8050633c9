import gc
import sys
from contextlib import ExitStack

import numpy as np
import pytest
import torch
import unfused_polygons
from hypothesis import HealthCheck, settings
from torch.overrides import TorchFunctionMode

from evalkit import _native
from evalkit.compute.backend import NumpyBackend
from evalkit.compute.torch_backend import TorchBackend
from evalkit.tasks.speed import contention

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
torch.set_num_threads(1)
NOT_ON_CUDA = {torch.uint16, torch.uint32, torch.uint64}


class AsOnAGpu(TorchFunctionMode):
    """Fails on the CPU where CUDA would: host arrays mixed in, and operations that it lacks."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name = getattr(func, "__name__", "")
        assert name not in ("__array__", "__array_wrap__"), "implicit conversion to NumPy"
        dtypes = set()
        for arg in args:
            for value in arg if isinstance(arg, (tuple, list)) else [arg]:
                assert not isinstance(value, np.ndarray), f"a NumPy array given to {name}"
                if isinstance(value, torch.Tensor):
                    assert not value.is_meta, f"a tensor without a device given to {name}"
                    dtypes.add(value.dtype)
        assert dtypes.isdisjoint(NOT_ON_CUDA)
        if "matmul" in name:
            assert all(dtype.is_floating_point for dtype in dtypes), "CUDA has no integer matmul"
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and result.dtype == torch.float32:
            assert torch.float32 in dtypes, f"{name} fell to float32"
        return result


@pytest.fixture
def native():
    """The kernels, for a test that has no meaning without them."""
    if not _native.enabled():
        pytest.skip(_native.status())
    return _native.kernels


@pytest.fixture(params=["native", "numpy"])
def core(request, monkeypatch):
    """Runs a test with the native core, and without it."""
    _choose_core(request, monkeypatch)
    return request.param


def _choose_core(request, monkeypatch):
    if request.param == "native":
        request.getfixturevalue("native")
    elif request.param == "numpy":
        monkeypatch.setenv(_native.SWITCH, "0")


@pytest.fixture(
    params=["native", "numpy", "torch", *(["cuda"] if torch.cuda.is_available() else [])]
)
def xp(request, monkeypatch):
    _choose_core(request, monkeypatch)
    with ExitStack() as stack:
        if request.param in ("native", "numpy"):
            yield NumpyBackend(threads=2)
        elif request.param == "cuda":
            yield TorchBackend("cuda:0")
        else:
            stack.enter_context(torch.device("meta"))
            stack.enter_context(AsOnAGpu())
            yield TorchBackend("cpu")


@pytest.fixture(autouse=True, scope="session")
def _same_polygons_on_every_processor():
    with unfused_polygons.in_pycocotools():
        yield


@pytest.fixture(autouse=True, scope="module")
def _collect_only_new_garbage():
    """Otherwise every full collection walks all the objects of torch and the other libraries."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _outside_github_actions(monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def fresh_imports(folder, monkeypatch):
    """An empty working directory, whose model files are forgotten after the test."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    for name in ("model", "sibling", "package", "package.model", "package.parts"):
        sys.modules.pop(name, None)


@pytest.fixture(autouse=True)
def _idle_machine(request, monkeypatch):
    """Tests run side by side, and a timing must not get `busy_machine` by chance."""
    if "real_load" not in request.keywords:
        monkeypatch.setattr(contention, "read_waits", lambda: contention.Waits(0, {}, 0, 0))


@pytest.fixture
def missed_class(folder):
    """A repository with run.npz, a classifier that misses most of class 1."""
    (folder / ".git").mkdir()
    np.savez("run.npz", preds=[0] * 18 + [1] * 2, labels=[0] * 15 + [1] * 5)
