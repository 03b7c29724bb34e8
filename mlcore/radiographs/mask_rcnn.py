"""The KUB paper's segmenter for spine and pelvis: torchvision's Mask R-CNN on an ImageNet ResNet-50."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from timm.layers import freeze_batch_norm_2d
from torch import Tensor, nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.ops import masks_to_boxes

from mlcore import devices
from mlcore.examples import TracedFrame
from mlcore.radiographs.classifier import resnet50
from mlcore.radiographs.settings import MASK_RCNN
from mlcore.segmentation.batches import Syllabus
from mlcore.segmentation.pictures import PictureSegmenter, in_32s

_LEVELS = {"layer1": 256, "layer2": 512, "layer3": 1024, "layer4": 2048}
_SMALLEST_SHARE = 0.001


class Network(nn.Module):
    """From pictures to logits, with all instances of a label merged. Given targets too, it gives its own loss."""

    def __init__(self, labels: int, side: int) -> None:
        super().__init__()
        self.labels = labels
        body = freeze_batch_norm_2d(resnet50(0, is_pretrained=True))
        for stage in (body.conv1, body.layer1):
            stage.requires_grad_(False)
        self.model = MaskRCNN(
            BackboneWithFPN(body, {name: str(level) for level, name in enumerate(_LEVELS)}, [*_LEVELS.values()], 256),
            num_classes=labels + 1,
            min_size=side,
            max_size=side,
            # A film has a few large bones, so a tenth of the usual proposals is plenty.
            rpn_post_nms_top_n_train=200,
            rpn_post_nms_top_n_test=100,
            box_batch_size_per_image=32,
            box_score_thresh=0.5,
            box_detections_per_img=20,
        )

    def forward(self, pictures: Tensor, targets: Tensor | None = None) -> tuple[Tensor]:
        images = list(pictures.permute(0, 3, 1, 2) / 255)
        if targets is not None:
            losses = self.model(images, [instances(each) for each in targets])
            return (torch.stack([each.float() for each in losses.values()]).sum(),)
        chances = torch.zeros((len(images), self.labels, *pictures.shape[1:3]), device=pictures.device)
        for layers, found in zip(chances, self.model(images), strict=True):
            for label, mask in zip(found["labels"], found["masks"], strict=True):
                layers[label - 1] = layers[label - 1].maximum(mask[0])
        return (chances.logit(1e-4),)


def instances(targets: Tensor) -> dict[str, Tensor]:
    """Each connected region of (labels, height, width) is one."""
    shapes: list[np.ndarray] = []
    labels: list[int] = []
    for label, layer in enumerate((targets > 0.5).byte().cpu().numpy(), 1):
        count, regions = cv2.connectedComponents(layer)
        large = [shape for number in range(1, count) if (shape := regions == number).mean() >= _SMALLEST_SHARE]
        shapes, labels = shapes + large, labels + [label] * len(large)
    stacked = torch.from_numpy(np.array(shapes, np.uint8).reshape(-1, *targets.shape[1:]))
    boxes = masks_to_boxes(stacked) + torch.tensor([0, 0, 1, 1])
    found = {"masks": stacked, "boxes": boxes, "labels": torch.tensor(labels, dtype=torch.int64)}
    return {name: values.to(targets.device) for name, values in found.items()}


class Bones(PictureSegmenter):
    declared = MASK_RCNN

    @classmethod
    def plan(cls, settings: dict[str, Any], syllabus: Syllabus) -> dict[str, Any]:
        side = settings["side"] or (512 if devices.best().type == "cuda" else 256)
        return {"steps": settings["steps"] or min(400 + 4 * len(syllabus.usable), 4000), "side": in_32s(side)}

    def build(self) -> nn.Module:
        return Network(len(self.settings["labels"]), self.settings["side"])

    @property
    def grid(self) -> tuple[int, int]:
        return self.settings["side"], self.settings["side"]

    def varied(self, inputs: list[Tensor], targets: Tensor) -> tuple[list[Tensor], Tensor]:
        pictures = inputs[0] * torch.empty(len(targets), 1, 1, 1, device=self.device).uniform_(0.8, 1.2)
        if torch.rand(()) < 0.5:
            pictures, targets = pictures.flip(2), targets.flip(3)
        return [pictures.clamp(max=255), targets], targets

    def losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        return logits.expand(targets.shape[:2])


def train(examples: Sequence[TracedFrame], **options: Any) -> Bones:
    """Its loss cannot leave out a label that is unknown, so it learns from the films on which all were traced."""
    labels = {label for each in examples for label in each.masks}
    return Bones.train([each for each in examples if each.masks.keys() == labels], **options)


load = Bones.load
