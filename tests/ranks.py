"""Run by each rank of test_distributed.py: it prints what it got, as JSON."""

import json

import torch
from torch import distributed, nn
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, TensorDataset

import evalkit
from scenes import per_image, random_scenes


def outcome(accumulator):
    try:
        return accumulator.compute().metrics
    except evalkit.InputError as error:
        return str(error)


def results(rank, size):
    """With a size of 1, the single process's."""
    torch.manual_seed(0)
    x, y = torch.randn(23, 4).round(), torch.randint(4, (23,))
    maps = torch.randn(7, 3, 5, 5), torch.randint(3, (7, 5, 5))
    scenes = per_image(*random_scenes(4, images=9))

    def own(count):
        return list(DistributedSampler(range(count), size, rank))

    padded, lonely, bad = (evalkit.ClassificationAccumulator() for _ in range(3))
    padded.update(x[own(23)], y[own(23)], ids=own(23))
    if rank == size - 1:
        lonely.update(x, y)
    if size > 1:
        bad.update(x, y[: 23 - (rank == 1)])
    boxes, pixels = evalkit.BoxAccumulator(box_format="xywh"), evalkit.LabelMapAccumulator()
    for n in own(len(scenes[0])):
        boxes.update([scenes[0][n]], [scenes[1][n]])
    pixels.update(maps[0][own(7)], maps[1][own(7)], ids=own(7))
    model, data = nn.Linear(4, 4), TensorDataset(x, y)
    model = nn.parallel.DistributedDataParallel(model) if size > 1 else model
    loader = DataLoader(
        data, batch_sampler=BatchSampler(DistributedSampler(data, size, rank), 1, False)
    )
    pairs = list(zip(*scenes, strict=True))
    detected = DataLoader(
        [(guess, {k: v for k, v in target.items() if k != "image_id"}) for guess, target in pairs],
        sampler=DistributedSampler(pairs, size, rank),
        collate_fn=lambda batch: tuple(zip(*batch, strict=True)),
    )
    labelled = TensorDataset(*maps)
    segmented = DataLoader(labelled, 2, sampler=DistributedSampler(labelled, size, rank))
    unsampled = evalkit.evaluate_classifier(model, DataLoader(data, 8)).to_dict()
    return {
        "detector": evalkit.evaluate_detector(nn.Identity(), detected, box_format="xywh").metrics,
        "segmenter": evalkit.evaluate_segmenter(nn.Identity(), segmented).metrics,
        "bad": outcome(bad),
        **{
            name: outcome(a)
            for name, a in (
                ("padded", padded),
                ("lonely", lonely),
                ("boxes", boxes),
                ("pixels", pixels),
            )
        },
        "unsampled": unsampled["counts"],
        "unsampled_codes": [warning["code"] for warning in unsampled["warnings"]],
        "loader": evalkit.evaluate_classifier(model, loader).metrics,
    }


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    if distributed.get_world_size() == 3:  # as under NCCL, which gets a group on gloo beside it
        distributed.get_backend = lambda: "nccl"
    print(json.dumps(results(distributed.get_rank(), distributed.get_world_size())))
    distributed.destroy_process_group()
