"""torchvision's own models, untrained, on synthetic data. `make test-torchvision` runs these."""

import pytest
import torch
from PIL import Image
from pycocotools import mask as codec
from sklearn.metrics import jaccard_score
from torch.utils.data import DataLoader

import evalkit
from commands import write_json
from scenes import HEIGHT, WIDTH, coco_numbers, compressed, loose_scenes, oracle

torchvision = pytest.importorskip("torchvision")
UNTRAINED = {"weights": None, "weights_backbone": None}


@torch.no_grad()
def coco_results(model, dataset):
    for image, target in dataset:
        (found,) = model([image])
        boxes = torchvision.ops.box_convert(found["boxes"].double(), "xyxy", "xywh").tolist()
        for n, box in enumerate(boxes):
            mask = codec.encode(found["masks"][n, 0].gt(0.5).byte().numpy().copy("F"))
            yield {
                "image_id": target["image_id"],
                "category_id": int(found["labels"][n]),
                "score": float(found["scores"][n]),
                "bbox": box,
                "segmentation": compressed(mask),
            }


def test_mask_rcnn_over_coco_detection(folder):
    torch.manual_seed(0)
    truth = loose_scenes(0, images=3, masks=True)[0] | {"annotations": []}
    for image in truth["images"]:
        pixels = torch.randint(256, (HEIGHT, WIDTH, 3), dtype=torch.uint8)
        Image.fromarray(pixels.numpy()).save(image["file_name"])
    sizes = {"min_size": 128, "rpn_post_nms_top_n_test": 30, "box_detections_per_img": 12}
    model = torchvision.models.detection.maskrcnn_resnet50_fpn(num_classes=5, **UNTRAINED, **sizes)

    def dataset():
        path, to_tensor = write_json("truth.json", truth), torchvision.transforms.ToTensor()
        keys = {"image_id", "boxes", "labels", "masks", "area", "iscrowd"}
        images = torchvision.datasets.CocoDetection(folder, path, transform=to_tensor)
        return torchvision.datasets.wrap_dataset_for_transforms_v2(images, keys)

    results = list(coco_results(model.eval(), dataset()))
    # Some of its own detections are the ground truth, and the first image has none.
    truth["annotations"] = [
        record | {"id": n, "area": record["bbox"][2] * record["bbox"][3], "iscrowd": int(n == 3)}
        for n, record in enumerate(results[12::2], 1)
    ]
    loader = DataLoader(dataset(), collate_fn=lambda batch: tuple(zip(*batch, strict=True)))
    for kind, left_out in (("bbox", "segmentation"), ("segm", "bbox")):
        own = [{k: v for k, v in record.items() if k != left_out} for record in results]
        due = coco_numbers(oracle(truth, own, kind))
        report = evalkit.evaluate_detector(model, loader, masks=kind == "segm")
        assert {name: report[name] for name in due} == pytest.approx(due, abs=1e-9)
        assert 0 < report["map"] < 1


def test_fcn():
    torch.manual_seed(0)
    model = torchvision.models.segmentation.fcn_resnet50(num_classes=3, aux_loss=True, **UNTRAINED)
    images, maps = torch.randn(2, 3, 48, 64), torch.randint(3, (2, 48, 64))
    report = evalkit.evaluate_segmenter(model, [(images, maps)])
    predicted = model.eval()(images)["out"].argmax(1)
    due = jaccard_score(maps.ravel(), predicted.ravel(), average="macro")
    assert report["miou"] == pytest.approx(due)
