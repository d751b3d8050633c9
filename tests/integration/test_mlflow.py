"""Real MLflow, with a store in a local folder, takes `report.flat(safe_keys=True)`."""

import numpy as np
import pytest

import evalkit
from commands import SAMPLES

NAMES = ["traffic light", "C++", "C#", "a/b", "a", "..", "猫", "Cat (tabby)", "é" * 300, "50%"]


@pytest.fixture
def client(folder, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    mlflow = pytest.importorskip("mlflow")
    return mlflow.MlflowClient((folder / "store").as_uri())


def logged(client, values):
    """Log the values, and read them back from the store."""
    run = client.create_run(client.create_experiment("evalkit")).info.run_id
    for key, value in values.items():
        client.log_metric(run, key, value)
    return client.get_run(run).data.metrics


def classified():
    rng = np.random.default_rng(0)
    truth = np.arange(200) % len(NAMES)
    slices = {"time of day": rng.choice(["<5", ">5", "n/a"], 200)}
    return evalkit.classify(rng.normal(size=(200, len(NAMES))), truth, names=NAMES, slices=slices)


def detected():
    return evalkit.detect(SAMPLES / "coco.json", SAMPLES / "dets.json")


def segmented():
    return evalkit.segment(SAMPLES / "maps/truth", SAMPLES / "maps/predicted")


@pytest.mark.parametrize("evaluate", [classified, detected, segmented])
def test_every_value_arrives(client, evaluate):
    report = evaluate()
    values = report.flat("val/", safe_keys=True)
    assert len(values) == len(report.flat())
    assert logged(client, values) == values
